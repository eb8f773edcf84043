#include "policy/file/keys.h"

#include <stddef.h>

#include "base/text.h"
#include "base/units.h"
#include "policy/file/document.h"
#include "policy/file/entries.h"

typedef enum {
    SECTION,
    CHOICE,
    DURATION,
    SIZE,
    COUNT,
    NUMBER,
    LIST,
} value_type;

typedef struct key key;
struct key {
    const char *name;
    value_type type;
    fp_setting setting;         /* for a choice or a list */
    size_t offset;              /* of the field in fp_policy, for a quantity */
    const char *const *choices; /* these two end with a zeroed entry */
    const key *keys;
};

#define FIELD(name) .offset = offsetof(fp_policy, name)
#define CHOICES(...) .choices = ((const char *const[]){ __VA_ARGS__, NULL })

static const key command_keys[] = {
    { "unmatched", CHOICE, .setting = FP_SET_UNMATCHED, CHOICES("allow", "ask", "deny", "review") },
    { "allow", LIST, .setting = FP_SET_ALLOW },
    { "ask", LIST, .setting = FP_SET_ASK },
    { "ask_every_time", LIST, .setting = FP_SET_ASK_EVERY_TIME },
    { "deny", LIST, .setting = FP_SET_DENY },
    { 0 },
};

static const key tool_keys[] = {
    { "ask", LIST, .setting = FP_SET_TOOLS_ASK },
    { "deny", LIST, .setting = FP_SET_TOOLS_DENY },
    { 0 },
};

static const key path_keys[] = {
    { "hide", LIST, .setting = FP_SET_HIDE },
    { "read_only", LIST, .setting = FP_SET_READ_ONLY },
    { "allow", LIST, .setting = FP_SET_PATHS_ALLOW },
    { 0 },
};

static const key network_keys[] = {
    { "allow", LIST, .setting = FP_SET_NETWORK_ALLOW },
    { "deny", LIST, .setting = FP_SET_NETWORK_DENY },
    { "unlisted", CHOICE, .setting = FP_SET_UNLISTED, CHOICES("deny", "ask") },
    { 0 },
};

static const key limit_keys[] = {
    { "timeout", DURATION, FIELD(limits.timeout_s) },
    { "idle_timeout", DURATION, FIELD(limits.idle_timeout_s) },
    { "cpu_time", DURATION, FIELD(limits.cpu_time_s) },
    { "ttl", DURATION, FIELD(ttl_s) },
    { "cpus", NUMBER, FIELD(limits.cpus) },
    { "memory", SIZE, FIELD(limits.memory) },
    { "pids", COUNT, FIELD(limits.pids) },
    { "open_files", COUNT, FIELD(limits.open_files) },
    { "disk", SIZE, FIELD(limits.disk) },
    { "write_bytes", SIZE, FIELD(write_bytes) },
    { "project_files", COUNT, FIELD(project_files) },
    { "response_bytes", SIZE, FIELD(response_bytes) },
    { 0 },
};

static const key approval_keys[] = {
    { "pending", DURATION, FIELD(approvals.pending_s) },
    { "always", DURATION, FIELD(approvals.always_s) },
    { 0 },
};

/* They are read in this order, whatever the file's, so that the preset comes under the rest. */
static const key top_keys[] = {
    { "preset", CHOICE, .setting = FP_SET_PRESET, CHOICES("default", "strict", "readonly") },
    { "commands", SECTION, .keys = command_keys },
    { "tools", SECTION, .keys = tool_keys },
    { "programs", LIST, .setting = FP_SET_PROGRAMS },
    { "paths", SECTION, .keys = path_keys },
    { "network", SECTION, .keys = network_keys },
    { "limits", SECTION, .keys = limit_keys },
    { "approvals", SECTION, .keys = approval_keys },
    { 0 },
};

typedef struct {
    yaml_document_t *document;
    fp_draft *draft;
    fp_error *err;
} reader;

static int fail_at(const reader *in, const yaml_node_t *node, const char *name, const char *what)
{
    return fp_fail(in->err, FP_INVALID_ARGS, "line %d: %s %s", fp_node_line(node), name, what);
}

static int read_quantity(const key *wanted, const char *text, fp_policy *policy, fp_error *err)
{
    void *field = (char *)policy + wanted->offset;
    double *real = field;
    int64_t *whole = field;
    gint64 count;
    char *end;
    switch (wanted->type) {
    case DURATION:
        if (fp_parse_duration(text, real, err) < 0)
            return -1;
        return *real > 0 ? 0 : fp_fail(err, FP_INVALID_ARGS, "it must be above 0");
    case SIZE:
        if (fp_parse_size(text, whole, err) < 0)
            return -1;
        return *whole > 0 ? 0 : fp_fail(err, FP_INVALID_ARGS, "it must be above 0");
    case COUNT:
        if (!g_ascii_string_to_signed(text, 10, 1, G_MAXINT32, &count, NULL))
            return fp_fail(err, FP_INVALID_ARGS, "'%.40s' is not a whole number above 0", text);
        *whole = count;
        return 0;
    default:
        *real = g_ascii_strtod(text, &end);
        if (*end || !(*real > 0 && *real <= G_MAXINT32))
            return fp_fail(err, FP_INVALID_ARGS, "'%.40s' is not a number above 0", text);
        return 0;
    }
}

static int read_choice(const reader *in, const key *wanted, const char *text, int line)
{
    for (const char *const *choice = wanted->choices; *choice; choice++)
        if (g_str_equal(*choice, text))
            return fp_draft_set(in->draft, wanted->setting, *choice, line, in->err);
    g_autofree char *choices = g_strjoinv(", ", (char **)wanted->choices);
    return fp_fail(in->err, FP_INVALID_ARGS, "'%.40s' is not one of %s", text, choices);
}

static int read_scalar(const reader *in, const key *wanted, const char *name,
                       const yaml_node_t *node)
{
    const char *text = fp_node_text(node);
    int line = fp_node_line(node);
    if (!text)
        return fail_at(in, node, name, "needs a single value; give one or remove the key");
    int result = wanted->type == CHOICE ? read_choice(in, wanted, text, line)
                                        : read_quantity(wanted, text, in->draft->policy, in->err);
    return result < 0 ? fp_fail_prefix(in->err, "line %d: %s", line, name) : 0;
}

static int read_list(const reader *in, const key *wanted, const char *name, const yaml_node_t *node)
{
    if (node->type != YAML_SEQUENCE_NODE)
        return fail_at(in, node, name, "must be a list, such as [\"a\", \"b\"] or []");
    const yaml_node_item_t *item = node->data.sequence.items.start;
    if (wanted->setting == FP_SET_PROGRAMS && item == node->data.sequence.items.top)
        return fail_at(in, node, name, "is empty; to allow none, put `commands` in tools.deny");
    for (; item < node->data.sequence.items.top; item++) {
        const yaml_node_t *entry = yaml_document_get_node(in->document, *item);
        const char *text = fp_node_text(entry);
        if (!text || (entry->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                      !text[strspn(text, G_CSET_DIGITS)]))
            return fail_at(in, entry, name, "has an entry that is not text; put it in quotes");
        if (fp_draft_set(in->draft, wanted->setting, text, fp_node_line(entry), in->err) < 0)
            return fp_fail_prefix(in->err, "line %d: %s", fp_node_line(entry), name);
    }
    return 0;
}

static const key *find_key(const key *keys, const char *name)
{
    while (keys->name && g_strcmp0(keys->name, name) != 0)
        keys++;
    return keys->name ? keys : NULL;
}

/* A key that is right but for its indentation, or else the one that is nearest in spelling. */
static char *advise_on_key(const key *keys, const char *name)
{
    if (find_key(top_keys, name))
        return g_strdup("it belongs at the top level, with no indentation");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const key *each = keys; each->name; each++)
        g_strv_builder_add(builder, each->name);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *lower = g_ascii_strdown(name, -1);
    const char *nearest = fp_nearest(lower, (const char *const *)names);
    if (nearest)
        return g_strdup_printf("did you mean '%s'?", nearest);
    for (const key *section = top_keys; keys == top_keys && section->name; section++)
        if (section->keys && find_key(section->keys, name))
            return g_strdup_printf("indent it under its section, such as '%s'", section->name);
    g_autofree char *all = g_strjoinv(", ", names);
    return g_strdup_printf("the keys there are %s", all);
}

static int read_section(const reader *in, const key *keys, const char *section,
                        const yaml_node_t *node);

static int read_value(const reader *in, const key *wanted, const char *section,
                      const yaml_node_t *node)
{
    g_autofree char *name = g_strconcat(section, *section ? "." : "", wanted->name, NULL);
    if (wanted->type == SECTION)
        return read_section(in, wanted->keys, name, node);
    return (wanted->type == LIST ? read_list : read_scalar)(in, wanted, name, node);
}

static int read_section(const reader *in, const key *keys, const char *section,
                        const yaml_node_t *node)
{
    const char *where = *section ? section : "the policy";
    if (node->type != YAML_MAPPING_NODE)
        return fail_at(in, node, where, "must hold keys, each written `key: value`");
    const yaml_node_pair_t *given[G_N_ELEMENTS(limit_keys)] = { 0 }; /* the longest section */
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *label = yaml_document_get_node(in->document, pair->key);
        const char *name = fp_node_text(label);
        if (!name)
            return fail_at(in, label, where, "has a key that is not a word");
        const key *found = find_key(keys, name);
        if (!found) {
            g_autofree char *advice = advise_on_key(keys, name);
            return fp_fail(in->err, FP_INVALID_ARGS, "line %d: unknown key '%.40s' in %s; %s",
                           fp_node_line(label), name, where, advice);
        }
        if (given[found - keys])
            return fp_fail(
                in->err, FP_INVALID_ARGS,
                "line %d: duplicate key '%s' in %s; merge it with the one on line %d",
                fp_node_line(label), name, where,
                fp_node_line(yaml_document_get_node(in->document, given[found - keys]->key)));
        given[found - keys] = pair;
    }
    for (size_t i = 0; keys[i].name; i++)
        if (given[i] && read_value(in, &keys[i], section,
                                   yaml_document_get_node(in->document, given[i]->value)) < 0)
            return -1;
    return 0;
}

int fp_keys_read(fp_policy *policy, fp_error *err)
{
    g_auto(fp_draft) draft = { policy };
    if (!*policy->text)
        return 0;
    g_auto(yaml_document_t) document = { 0 };
    if (fp_document_parse(policy->text, &document, err) < 0)
        return -1;
    const yaml_node_t *root = yaml_document_get_root_node(&document);
    if (!root)
        return fp_fail(err, FP_INVALID_ARGS, "line 1: " FP_EMPTY_POLICY);
    return read_section(&(reader){ &document, &draft, err }, top_keys, "", root);
}

static json_t *describe_section(const fp_policy *policy, const key *keys)
{
    json_t *section = json_object();
    for (; keys->name; keys++) {
        const void *field = (const char *)policy + keys->offset;
        json_t *value = NULL;
        if (keys->type == SECTION)
            value = describe_section(policy, keys->keys);
        else if (keys->type == CHOICE || keys->type == LIST)
            value = fp_setting_describe(policy, keys->setting);
        else if (keys->type == SIZE || keys->type == COUNT)
            value = *(const int64_t *)field ? json_integer(*(const int64_t *)field) : NULL;
        else if (*(const double *)field > 0)
            value = json_real(*(const double *)field);
        if (json_is_array(value) && json_array_size(value) == 0)
            json_decref(value);
        else if (value)
            json_object_set_new(section, keys->name, value);
    }
    return section;
}

json_t *fp_keys_describe(const fp_policy *policy)
{
    return describe_section(policy, top_keys);
}
