#include "git/ignore.h"

#include <string.h>

#include "base/bom.h"
#include "base/path.h"
#include "base/units.h"
#include "git/glob.h"

/*
 * A generated file has a pattern for each of 100,000 paths. So each rule is filed under some text
 * that all its matches hold, and a path meets only the rules that are filed under its own pieces.
 */
enum {
    FEW = 128, /* rules, which are quicker to try than to file */
    LONGEST_PIECE = 8,
    LONGEST_CHAIN = 32,
};

/* Rules are numbered from 1. A chain is known by its latest, and leads to earlier ones. */
typedef struct {
    const char *pattern;
    uint32_t length;
    uint32_t earlier;
    uint8_t crowd; /* how long a bucket's chain is from here */
    bool negated;
    bool only_dirs;
    bool anchored; /* matches the whole path, not its last name */
    char ending;   /* the byte that every match ends with, or NUL; it rules out most at a glance */
} rule;

struct fp_ignore {
    GArray *rules;
    GStringChunk *text;
    uint32_t unfiled; /* the chain that every path meets */
    uint32_t *buckets;
    size_t bucket_count;
};

fp_ignore *fp_ignore_new(void)
{
    fp_ignore *rules = g_new(fp_ignore, 1);
    *rules = (fp_ignore){ g_array_new(FALSE, FALSE, sizeof(rule)), g_string_chunk_new(256) };
    return rules;
}

void fp_ignore_free(fp_ignore *rules)
{
    if (!rules)
        return;
    g_array_unref(rules->rules);
    g_string_chunk_free(rules->text);
    g_free(rules->buckets);
    g_free(rules);
}

static rule *rule_at(const fp_ignore *rules, uint32_t number)
{
    return &g_array_index(rules->rules, rule, number - 1);
}

/* By FNV-1a. */
static uint32_t *bucket_of(const fp_ignore *rules, const char *text, size_t length)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 16777619U;
    return &rules->buckets[hash % rules->bucket_count];
}

static unsigned crowd_in(const fp_ignore *rules, const uint32_t *bucket)
{
    return !bucket ? LONGEST_CHAIN : *bucket ? rule_at(rules, *bucket)->crowd : 0;
}

/* Passes over a wildcard or a quote; over too much rather than too little. */
static const char *after_special(const char *at)
{
    if (*at == '[')
        return strchr(at, ']') ? strrchr(at, ']') + 1 : strchr(at, '\0');
    return at + 1 + (at[0] == '*' && at[1] == '/');
}

/* That of the whole pattern if it is plain, or else the emptiest of its pieces'. Or NULL. */
static uint32_t *choose_bucket(const fp_ignore *rules, const char *pattern)
{
    uint32_t *best = NULL;
    for (const char *at = pattern; *at;) {
        size_t plain = strcspn(at, "*?[\\"), size = MIN(plain, LONGEST_PIECE);
        if (at == pattern && !at[plain])
            return bucket_of(rules, at, plain);
        for (size_t start = 0; size && start + size <= plain && crowd_in(rules, best); start++) {
            uint32_t *bucket = bucket_of(rules, at + start, size);
            best = crowd_in(rules, bucket) < crowd_in(rules, best) ? bucket : best;
        }
        at = at[plain] ? after_special(at + plain) : at + plain;
    }
    return best;
}

static void file_rules(fp_ignore *rules, uint32_t first)
{
    if (rules->rules->len > MAX(FEW, rules->bucket_count)) {
        g_free(rules->buckets);
        rules->bucket_count = 2 * (size_t)rules->rules->len + 1;
        rules->buckets = g_new0(uint32_t, rules->bucket_count);
        rules->unfiled = 0;
        first = 1;
    }
    for (uint32_t number = first; number <= rules->rules->len; number++) {
        rule *filed = rule_at(rules, number);
        uint32_t *bucket = rules->buckets ? choose_bucket(rules, filed->pattern) : NULL;
        filed->crowd = (uint8_t)(crowd_in(rules, bucket) + 1);
        uint32_t *chain = bucket && filed->crowd <= LONGEST_CHAIN ? bucket : &rules->unfiled;
        filed->earlier = *chain;
        *chain = number;
    }
}

/* The line's length without a carriage return and unquoted spaces at its end. */
static size_t trimmed_length(const char *line)
{
    size_t length = strlen(line), kept = 0;
    if (length > 0 && line[length - 1] == '\r')
        length--;
    for (size_t i = 0; i < length; i++) {
        if (line[i] == ' ')
            continue;
        i += line[i] == '\\' && i + 1 < length;
        kept = i + 1;
    }
    return kept;
}

static void add_line(fp_ignore *rules, char *line)
{
    size_t length = trimmed_length(line);
    if (length == 0 || line[0] == '#')
        return;
    rule added = { .negated = line[0] == '!', .only_dirs = line[length - 1] == '/' };
    line[length - added.only_dirs] = '\0';
    line += added.negated;
    added.anchored = strchr(line, '/') != NULL;
    added.pattern = line + (line[0] == '/');
    added.length = (uint32_t)strlen(added.pattern);
    const char *last = added.length ? added.pattern + added.length - 1 : "";
    added.ending = strchr("*?]/\\", *last) ? '\0' : *last;
    g_array_append_val(rules->rules, added);
}

static const char *advice_on(const char *pattern)
{
    if (!pattern[strspn(pattern, " /")])
        return "write a name, or ** for everything";
    if (strchr("\"'", *pattern) && strchr(pattern + 1, *pattern))
        return "leave out the quotes";
    if (fp_path_within(pattern, "$HOME") || fp_path_within(pattern, "$PWD") ||
        g_str_has_prefix(pattern, "${"))
        return "no variable is expanded there";
    bool in_class = false;
    for (const char *at = pattern; *at; at += 1 + (*at == '\\' && at[1])) {
        if (*at == ',' && !in_class)
            return "give each pattern by itself, with no braces, and write \\, for a comma";
        in_class = *at == '[' || (in_class && *at != ']');
    }
    return NULL;
}

int fp_ignore_check_typed(const char *pattern, fp_error *err)
{
    const char *advice = advice_on(pattern);
    return advice
               ? fp_fail(err, FP_INVALID_ARGS, "'%.60s' would match nothing; %s", pattern, advice)
               : 0;
}

void fp_ignore_add(fp_ignore *rules, const char *text)
{
    uint32_t first = rules->rules->len + 1;
    text += fp_bom_length(text);
    for (char *rest = g_string_chunk_insert(rules->text, text); rest;)
        add_line(rules, strsep(&rest, "\n"));
    file_rules(rules, first);
}

typedef struct {
    const char *path, *name;
    char ending;
    bool is_dir;
    int64_t effort_left;
    uint32_t matched; /* the latest rule so far, or 0 */
} question;

static void try_chain(const fp_ignore *rules, uint32_t number, question *asked)
{
    while (number > asked->matched && asked->effort_left >= 0) {
        const rule *tried = rule_at(rules, number);
        bool may_match = (asked->is_dir || !tried->only_dirs) &&
                         (!tried->ending || tried->ending == asked->ending);
        asked->effort_left -= 1 + (may_match ? (int64_t)tried->length : 0);
        if (may_match && asked->effort_left >= 0 &&
            fp_glob_match(tried->pattern, tried->anchored ? asked->path : asked->name))
            asked->matched = number;
        number = tried->earlier;
    }
}

static void try_buckets(const fp_ignore *rules, question *asked)
{
    size_t length = strlen(asked->path);
    try_chain(rules, *bucket_of(rules, asked->path, length), asked);
    try_chain(rules, *bucket_of(rules, asked->name, strlen(asked->name)), asked);
    for (size_t start = 0; start < length; start++)
        for (size_t size = 1; size <= MIN(LONGEST_PIECE, length - start); size++)
            try_chain(rules, *bucket_of(rules, asked->path + start, size), asked);
}

fp_ignore_verdict fp_ignore_judge_within(const fp_ignore *rules, const char *path, bool is_dir,
                                         int64_t *effort_left)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    question asked = { path, name, *name ? strchr(name, '\0')[-1] : '\0', is_dir, *effort_left };
    if (rules->buckets)
        try_buckets(rules, &asked);
    try_chain(rules, rules->unfiled, &asked);
    if ((*effort_left = asked.effort_left) < 0)
        return FP_IGNORE_GAVE_UP;
    return !asked.matched                           ? FP_IGNORE_SILENT
           : rule_at(rules, asked.matched)->negated ? FP_IGNORE_INCLUDED
                                                    : FP_IGNORE_EXCLUDED;
}

fp_ignore_verdict fp_ignore_judge(const fp_ignore *rules, const char *path, bool is_dir)
{
    return fp_ignore_judge_within(rules, path, is_dir, &(int64_t){ INT64_MAX });
}

bool fp_ignore_covers(const fp_ignore *rules, const char *path, bool is_dir)
{
    g_autofree char *folder = g_strdup(path);
    for (char *slash = folder; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (fp_ignore_judge(rules, folder, true) == FP_IGNORE_EXCLUDED)
            return true;
    }
    return fp_ignore_judge(rules, path, is_dir) == FP_IGNORE_EXCLUDED;
}

char *fp_ignore_too_large(const char *file)
{
    return g_strdup_printf("with %.300s, the ignore files in force are over %s", file,
                           fp_format_size(FP_IGNORE_FILES_SIZE).text);
}

char *fp_ignore_too_slow(const char *path)
{
    return g_strdup_printf("over %s of the ignore files' patterns would have to be tried on %.300s",
                           fp_format_size(FP_IGNORE_EFFORT).text, path);
}
