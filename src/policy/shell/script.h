/* All that a shell script would do, as far as its text tells. The script is hostile. */
#pragma once

#include <glib.h>

#include "policy/shell/text.h"

#define FP_SCRIPT_MAX_BYTES (256 << 10)

typedef struct {
    const char *value;   /* without quotes and escapes; it may hold FP_UNKNOWN */
    const char *written; /* the same, with each expansion as the script spells it */
    const char *source;  /* quotes and all, if the word expands (a tilde too); else NULL */
    bool splits;         /* it may become several words */
} fp_word;

typedef struct {
    const fp_word *at;
    size_t count;
} fp_words;

typedef enum {
    FP_ACTION_COMMAND,
    FP_ACTION_READ, /* these two are redirections, with one word */
    FP_ACTION_WRITE,
    FP_ACTION_DOUBT, /* something that cannot be judged; its one word shows where */
} fp_action_kind;

typedef struct fp_action fp_action;
struct fp_action {
    fp_action_kind kind;
    fp_words assignments, words;
    const char *doubt;
    const fp_action *wrapper; /* the command that runs this one, such as sudo; or NULL */
    bool is_transparent;      /* a wrapper that adds nothing to what it runs, such as timeout */
    bool needs_exact_rule;    /* no wildcard allows it */
    bool is_one_off;          /* it lies in, or is driven by, text that no rule can name */
};

typedef struct {
    GPtrArray *actions;
    bool changes_folder; /* so a relative path could be anywhere */
    gint64 deadline;
    bool gave_up;
    GStringChunk *strings;
    GPtrArray *blocks;
} fp_script;

fp_script *fp_script_parse(const char *text, size_t size);
fp_script *fp_script_of_argv(char *const *argv);
void fp_script_free(fp_script *script);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_script, fp_script_free)

static inline fp_words fp_words_from(fp_words words, size_t first)
{
    return first < words.count ? (fp_words){ words.at + first, words.count - first }
                               : (fp_words){ 0 };
}

bool fp_words_have(fp_words words, const char *value);
