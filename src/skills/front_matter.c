#include "skills/front_matter.h"

#include "policy/file/document.h"

#define KEY_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"

enum {
    MOST_BYTES = 64 << 10,
    MAX_DEPTH = 16,
};

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

typedef enum {
    TEXT,
    TOOLS,
    REQUIREMENTS,
} value_kind;

typedef struct {
    const char *spelling; /* in lower case, without - and _ */
    const char *name;
    value_kind kind;
} key;

static const key keys[] = {
    { "name", "name", TEXT },
    { "description", "description", TEXT },
    /* Spelt otherwise, as some files have them beside the proper ones. */
    { "name", "Name", TEXT },
    { "description", "Description", TEXT },
    { "tools", "tools", TOOLS },
    { "allowedtools", "allowedtools", TOOLS },
    { "disallowedtools", "disallowedtools", TOOLS },
    { "dependencies", "requirements", REQUIREMENTS },
    { "requirements", "requirements", REQUIREMENTS },
};

static const key *find_key(const char *text, size_t size)
{
    g_autoptr(GString) plain = g_string_new(NULL);
    for (size_t i = 0; i < size; i++)
        if (text[i] != '-' && text[i] != '_')
            g_string_append_c(plain, g_ascii_tolower(text[i]));
    for (const key *each = keys; each < keys + G_N_ELEMENTS(keys); each++)
        if (g_str_equal(each->spelling, plain->str) &&
            (each->kind != TEXT || g_ascii_isupper(*each->name) ||
             !strncmp(text, each->name, size)))
            return each;
    return NULL;
}

/* What follows the key and its colon, or NULL if the line starts with none. */
static const char *after_key(const char *line, const key **found)
{
    size_t quoted = *line == '"' || *line == '\'';
    size_t size = *line == '-' ? 0 : strspn(line + quoted, KEY_CHARACTERS);
    const char *colon = line + quoted + size;
    colon += quoted && *colon == *line;
    colon += strspn(colon, " \t");
    *found = size && *colon == ':' ? find_key(line + quoted, size) : NULL;
    return size && *colon == ':' ? colon + 1 : NULL;
}

gboolean fp_front_matter_starts_key(const char *line)
{
    const key *found;
    return after_key(line, &found) && found;
}

static bool is_separator(const char *at, const char *separators, value_kind kind)
{
    if (kind != REQUIREMENTS || *at != ',')
        return strchr(separators, *at);
    /* As in torch>=2,<3. */
    const char *next = at + 1 + strspn(at + 1, " ");
    return !*next || !strchr("<>=!~", *next);
}

/* Never inside brackets, so that Bash(git log:*) keeps its scope. */
static json_t *split_at(const char *text, const char *separators, value_kind kind)
{
    json_t *items = json_array();
    int depth = 0;
    for (const char *start = text, *at = text;; at++) {
        depth = MAX(depth + (*at == '(' || *at == '[') - (*at == ')' || *at == ']'), 0);
        if (*at && (depth > 0 || !is_separator(at, separators, kind)))
            continue;
        g_autofree char *item = g_strstrip(g_strndup(start, (size_t)(at - start)));
        size_t size = strlen(item),
               quoted = size > 1 && strchr("\"'", *item) && item[size - 1] == *item;
        if (size > 2 * quoted)
            json_array_append_new(items, json_stringn(item + quoted, size - 2 * quoted));
        if (!*at)
            return items;
        start = at + 1;
    }
}

static json_t *value_of(const char *text, value_kind kind, bool is_list)
{
    if (kind == TEXT)
        return json_string(text);
    g_autoptr(json_t) items = split_at(text, ",\n", kind);
    return is_list || kind != TOOLS || json_array_size(items) > 1 ? g_steal_pointer(&items)
                                                                  : split_at(text, ", \t\n", kind);
}

/* Takes over the value. False if the key already has one. */
static bool keep(json_t *fields, const key *which, json_t *value)
{
    json_t *earlier = json_object_get(fields, which->name);
    if (earlier && which->kind == REQUIREMENTS)
        json_array_extend(earlier, value);
    else if (!earlier)
        json_object_set(fields, which->name, value);
    json_decref(value);
    return !earlier || which->kind == REQUIREMENTS;
}

typedef struct {
    json_t *fields;
    int first_line, depth;
    bool expects_key, is_list;
    const key *current;
    GString *value;
    int line; /* of the latest event, or of the fault */
    const char *fault;
} reader;

static void finish_entry(reader *in)
{
    if (in->current &&
        !keep(in->fields, in->current, value_of(in->value->str, in->current->kind, in->is_list)))
        in->fault = "a key is given twice";
    in->current = NULL;
    in->expects_key = true;
    in->is_list = false;
    g_string_truncate(in->value, 0);
}

static void read_scalar(reader *in, const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;
    bool is_null = event->data.scalar.plain_implicit &&
                   (g_str_equal(text, "~") || g_ascii_strcasecmp(text, "null") == 0);
    if (in->depth == 0 || (in->depth == 1 && in->expects_key && g_str_equal(text, "<<"))) {
        in->fault = "it is not a list of `key: value` lines";
    } else if (in->depth == 1 && in->expects_key) {
        in->current = find_key(text, strlen(text));
        in->expects_key = false;
    } else {
        g_string_append_printf(in->value, "%s%s", in->value->len ? "," : "", is_null ? "" : text);
        if (in->depth == 1)
            finish_entry(in);
    }
}

static void enter(reader *in, bool is_list)
{
    bool is_wanted = in->current && !(is_list && in->depth == 1 && in->current->kind != TEXT);
    if (in->depth == 0 ? is_list : in->expects_key)
        in->fault = "it is not a list of `key: value` lines";
    else if (is_wanted)
        in->fault = "the value is neither text nor a list of texts";
    else if (in->depth == MAX_DEPTH)
        in->fault = "it is nested too deeply";
    in->is_list = in->depth++ > 0;
}

static void read_event(reader *in, const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        read_scalar(in, event);
    else if (event->type == YAML_SEQUENCE_START_EVENT || event->type == YAML_MAPPING_START_EVENT)
        enter(in, event->type == YAML_SEQUENCE_START_EVENT);
    else if (event->type == YAML_ALIAS_EVENT && (in->current || in->expects_key))
        in->fault = "it uses an alias";
    else if (event->type == YAML_ALIAS_EVENT && in->depth == 1)
        finish_entry(in);
    else if (event->type == YAML_SEQUENCE_END_EVENT || event->type == YAML_MAPPING_END_EVENT)
        if (--in->depth == 1)
            finish_entry(in);
}

static json_t *read_yaml(const char *text, int first_line, fp_error *err)
{
    g_autoptr(json_t) fields = json_object();
    g_autoptr(GString) value = g_string_new(NULL);
    reader in = { fields, first_line, .expects_key = true, .value = value };
    g_auto(yaml_parser_t) parser = { 0 };
    if (!yaml_parser_initialize(&parser))
        g_error("out of memory");
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    while (!in.fault) {
        g_auto(yaml_event_t) event = { 0 };
        bool is_parsed = yaml_parser_parse(&parser, &event);
        in.line = first_line + (int)(is_parsed ? event.start_mark : parser.problem_mark).line;
        if (!is_parsed)
            in.fault = parser.problem ? parser.problem : "it is not YAML";
        else if (event.type == YAML_STREAM_END_EVENT)
            return g_steal_pointer(&fields);
        else
            read_event(&in, &event);
    }
    fp_error_set(err, FP_INVALID_ARGS, "line %d: %s", in.line, in.fault);
    return NULL;
}

/* One key with the lines that belong to it, in front matter that YAML refused. */
typedef struct {
    char **lines;
    size_t count;
    int line;
    const key *key;
    const char *rest; /* of the first line */
} entry;

static bool is_idle(const char *line)
{
    line += strspn(line, " \t");
    return !*line || *line == '#';
}

static int check_closed(const entry *at, const char *text, fp_error *err)
{
    static const char openers[] = "[{\"'", closers[] = "]}\"'";
    const char *opener = *text ? strchr(openers, *text) : NULL;
    if (!opener || strchr(text + 1, closers[opener - openers]))
        return 0;
    return fp_fail(err, FP_INVALID_ARGS, "line %d: the %c in %s is never closed; add the %c",
                   at->line, *text, at->key->name, closers[opener - openers]);
}

static int append_line(const entry *at, size_t index, GString *text, fp_error *err)
{
    g_autofree char *line = g_strstrip(g_strdup(at->lines[index]));
    bool is_item = *line && strchr("-*", *line) && g_ascii_isspace(line[1]);
    if (fp_front_matter_starts_key(line))
        return fp_fail(err, FP_INVALID_ARGS, "line %d: a key is indented; remove the indentation",
                       at->line + (int)index);
    if (at->key->kind == TEXT && *line)
        g_string_append_printf(text, "%s%s", text->len ? " " : "", line);
    else if (is_item || (*text->str == '[' && !is_idle(line)))
        g_string_append_printf(text, "%s%s", is_item ? "," : " ", line + is_item);
    else if (!is_idle(line))
        return fp_fail(err, FP_INVALID_ARGS,
                       "line %d: %s must be a list; write [a, b], or `- a` on each line",
                       at->line + (int)index, at->key->name);
    return 0;
}

static json_t *read_as_typed(const entry *at, fp_error *err)
{
    g_autoptr(GString) text = g_string_new(at->rest + strspn(at->rest, " \t"));
    g_string_truncate(text, strlen(g_strchomp(text->str)));
    for (size_t i = 1; i < at->count; i++)
        if (append_line(at, i, text, err) < 0)
            return NULL;
    if (check_closed(at, text->str, err) < 0)
        return NULL;
    bool is_flow = at->key->kind != TEXT && *text->str == '[';
    if (is_flow)
        *strrchr(text->str, ']') = '\0';
    if (at->key->kind == TEXT || *text->str != '{')
        return value_of(text->str + is_flow, at->key->kind, is_flow || at->count > 1);
    fp_error_set(err, FP_INVALID_ARGS, "line %d: %s must be a list; write [a, b]", at->line,
                 at->key->name);
    return NULL;
}

static json_t *read_as_yaml(const entry *at, size_t count)
{
    fp_error ignored;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%s\n", at->lines[i]);
    return read_yaml(text->str, at->line, &ignored);
}

static bool starts_with_list_key(const char *line)
{
    const key *found = find_key(line, strspn(line, KEY_CHARACTERS));
    return found && found->kind == TOOLS;
}

/* A description that is no YAML may run on as it likes; any other stray line is a mistake. */
static int check_indentation(const entry *at, fp_error *err)
{
    bool is_prose = at->key && g_str_equal(at->key->spelling, "description");
    g_autoptr(json_t) alone = is_prose ? read_as_yaml(at, 1) : NULL;
    for (size_t i = at->rest ? 1 : 0; i < at->count; i++)
        if ((!is_prose || alone || starts_with_list_key(at->lines[i])) && !is_idle(at->lines[i]) &&
            !(at->rest && strchr(" \t-*]", *at->lines[i])))
            return fp_fail(err, FP_INVALID_ARGS,
                           "line %d: this is not `key: value`; add the colon, or mend the "
                           "indentation",
                           at->line + (int)i);
    return 0;
}

static int read_entry(const entry *at, json_t *fields, fp_error *err)
{
    if (check_indentation(at, err) < 0)
        return -1;
    g_autoptr(json_t) parsed = read_as_yaml(at, at->count);
    for (size_t i = 1; !at->key && !parsed && i < at->count; i++)
        if (fp_front_matter_starts_key(at->lines[i] + strspn(at->lines[i], " \t")))
            return fp_fail(
                err, FP_INVALID_ARGS,
                "line %d: this key is part of one that is not YAML; mend the indentation",
                at->line + (int)i);
    if (!at->key)
        return 0;
    /* In bare text, YAML would take " #12" for a comment. */
    bool is_bare = at->key->kind == TEXT && !strchr("\"'|>", at->rest[strspn(at->rest, " \t")]);
    json_t *value = is_bare ? NULL : json_object_get(parsed, at->key->name);
    if (!(value = value ? json_incref(value) : read_as_typed(at, err)))
        return -1;
    return keep(fields, at->key, value)
               ? 0
               : fp_fail(err, FP_INVALID_ARGS, "line %d: %s is given twice; remove one", at->line,
                         at->key->name);
}

static json_t *read_line_by_line(char **lines, int first_line, fp_error *err)
{
    g_autoptr(json_t) fields = json_object();
    for (entry at = { lines, .line = first_line }; *at.lines;
         at.lines += at.count, at.line += (int)at.count) {
        const key *next;
        at.rest = after_key(*at.lines, &at.key);
        for (at.count = 1; at.lines[at.count] && !after_key(at.lines[at.count], &next);)
            at.count++;
        if (read_entry(&at, fields, err) < 0)
            return NULL;
    }
    return g_steal_pointer(&fields);
}

static int refuse_controls(char **lines, int first_line, fp_error *err)
{
    for (int i = 0; lines[i]; i++)
        for (const char *at = lines[i]; *at; at++)
            if (g_ascii_iscntrl(*at) && *at != '\t')
                return fp_fail(err, FP_INVALID_ARGS,
                               "line %d: it holds a control character; remove it", first_line + i);
    return 0;
}

json_t *fp_front_matter_read(char **lines, int first_line, GStrvBuilder *warnings, fp_error *err)
{
    g_autofree char *text = g_strjoinv("\n", lines);
    if (strlen(text) > MOST_BYTES) {
        fp_error_set(err, FP_TOO_LARGE, "line %d: the front matter is over 64KiB; shorten it",
                     first_line);
        return NULL;
    }
    if (refuse_controls(lines, first_line, err) < 0)
        return NULL;
    json_t *fields = read_yaml(text, first_line, err);
    if (!fields) {
        g_autofree char *warning =
            g_strconcat(err->message, "; the front matter was read line by line instead", NULL);
        g_strv_builder_add(warnings, warning);
        fields = read_line_by_line(lines, first_line, err);
    }
    json_object_update_missing_new(fields, json_pack("{sO* sO*}", "name",
                                                     json_object_get(fields, "Name"), "description",
                                                     json_object_get(fields, "Description")));
    return fields;
}
