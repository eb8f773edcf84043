#include "base/clock.h"
#include "policy/shell/reader.h"

#define TIME_LIMIT_S 2.0

enum {
    MAX_DEPTH = 32,
    MAX_ACTIONS = 10000,
    LONGEST_EXCERPT = 60
};

static fp_script *new_script(void)
{
    fp_script *script = g_new(fp_script, 1);
    *script = (fp_script){ .actions = g_ptr_array_new_with_free_func(g_free),
                           .deadline = fp_deadline(g_get_monotonic_time(), TIME_LIMIT_S),
                           .strings = g_string_chunk_new(512),
                           .blocks = g_ptr_array_new_with_free_func(g_free) };
    return script;
}

void fp_script_free(fp_script *script)
{
    g_ptr_array_unref(script->actions);
    g_string_chunk_free(script->strings);
    g_ptr_array_unref(script->blocks);
    g_free(script);
}

void *fp_script_keep(fp_script *script, void *block)
{
    g_ptr_array_add(script->blocks, block);
    return block;
}

const char *fp_script_string(fp_script *script, const char *text, size_t size)
{
    return g_string_chunk_insert_len(script->strings, text, (gssize)size);
}

bool fp_words_have(fp_words words, const char *value)
{
    for (size_t i = 0; i < words.count; i++)
        if (g_str_equal(words.at[i].value, value))
            return true;
    return false;
}

fp_action *fp_add_action(const fp_origin *origin, fp_action_kind kind, fp_words words)
{
    fp_action *action = g_new(fp_action, 1);
    *action = (fp_action){ kind, .words = words, .wrapper = origin->wrapper,
                           .is_one_off = origin->in_document };
    g_ptr_array_add(origin->script->actions, action);
    return action;
}

void fp_add_doubt(const fp_origin *origin, const char *text, const char *why)
{
    if (origin->script->gave_up)
        return;
    fp_word *excerpt = fp_script_keep(origin->script, g_new0(fp_word, 1));
    excerpt->value = excerpt->written =
        fp_script_string(origin->script, text, strnlen(text, LONGEST_EXCERPT));
    fp_add_action(origin, FP_ACTION_DOUBT, (fp_words){ excerpt, 1 })->doubt = why;
}

void fp_doubt_here(fp_reader *in, const char *why)
{
    if (!in->has_doubt)
        fp_add_doubt(&in->origin, *in->at ? in->at : in->text, why);
    in->has_doubt = true;
}

bool fp_may_go_on(const fp_origin *origin)
{
    fp_script *script = origin->script;
    const char *why = origin->depth > MAX_DEPTH                   ? "it nests over 32 levels deep"
                      : script->actions->len > MAX_ACTIONS        ? "it has over 10,000 commands"
                      : g_get_monotonic_time() > script->deadline ? "reading it takes over 2 s"
                                                                  : NULL;
    if (why) {
        fp_add_doubt(origin, "the script", why);
        script->gave_up = true;
    }
    return !script->gave_up;
}

fp_script *fp_script_parse(const char *text, size_t size)
{
    fp_origin origin = { new_script() };
    if (size > FP_SCRIPT_MAX_BYTES) {
        fp_add_doubt(&origin, "the script", FP_SCRIPT_TOO_LONG);
        return origin.script;
    }
    if (memchr(text, '\0', size))
        fp_add_doubt(&origin, "the script", "it holds a NUL byte");
    fp_read_script(origin, fp_script_string(origin.script, text, size));
    return origin.script;
}

fp_script *fp_script_of_argv(char *const *argv)
{
    fp_origin origin = { new_script() };
    size_t count = g_strv_length((char **)argv);
    fp_word *words = fp_script_keep(origin.script, g_new0(fp_word, count));
    for (size_t i = 0; i < count; i++)
        words[i].value = words[i].written = g_string_chunk_insert(origin.script->strings, argv[i]);
    if (count)
        fp_add_command(origin, (fp_words){ 0 }, (fp_words){ words, count }, NULL);
    return origin.script;
}
