#include "rollout/generate.h"

#include "rollout/tasks/task.h"

#define INSTRUCTIONS                                                                              \
    "You write tasks that train an agent in a skill. The agent works alone in a Linux sandbox "   \
    "with no network. Answer with one JSON array and nothing else. Each element is an object "    \
    "with "                                                                                       \
    "\"prompt\" (what a user asks for), optionally \"files\" (an object from relative path to "   \
    "content, which the agent starts with), and if the result can be checked, either \"verify\" " \
    "(a shell command that runs in the agent's folder afterwards, and exits 0 only if the task "  \
    "is "                                                                                         \
    "done) or \"expected\" (the exact, short final answer)."

enum {
    BATCH = 10,
    MOST_FRUITLESS = 3, /* replies in a row */
    MOST_RECALLED = 30,
    RECALLED_LENGTH = 200,
};

typedef struct {
    const fp_model *model;
    const char *skill;
    int64_t wanted;
    GString *lines;
    json_t *prompts; /* as keys, in order */
} drafting;

static json_t *request_for(const drafting *work)
{
    int64_t have = (int64_t)json_object_size(work->prompts), index = 0;
    g_autoptr(GString) text = g_string_new(NULL);
    const char *prompt;
    json_t *nothing;
    g_string_printf(text, "The skill:\n\n%s\n\nWrite %jd varied tasks.", work->skill,
                    (intmax_t)MIN(BATCH, work->wanted - have));
    if (have > 0)
        g_string_append(text, " Make them unlike these, which exist:\n");
    json_object_foreach (work->prompts, prompt, nothing)
        if (index++ >= have - MOST_RECALLED)
            g_string_append_printf(text, "- %.*s\n", RECALLED_LENGTH, prompt);
    return json_pack("[{ss ss} {ss so}]", "role", "system", "content", INSTRUCTIONS, "role", "user",
                     "content", fp_json_bytes(text->str));
}

/* A model may set nothing that reaches beyond its own task, such as `trust` or a limit. */
static void consider(drafting *work, const json_t *draft)
{
    static const char *const taken[] = { "prompt", "files", "verify", "expected" };
    fp_error ignored;
    g_autoptr(json_t) kept =
        json_pack("{so}", "id", json_sprintf("generated-%zu", json_object_size(work->prompts) + 1));
    for (size_t i = 0; i < G_N_ELEMENTS(taken); i++)
        json_object_set(kept, taken[i], json_object_get(draft, taken[i]));
    g_autofree char *line = fp_json_text(kept, 0);
    g_autoptr(json_t) task = fp_task_from_line(line, strlen(line), "", &ignored);
    if (!task || json_object_get(work->prompts, fp_text(task, "prompt")) ||
        (int64_t)json_object_size(work->prompts) == work->wanted)
        return;
    json_object_set_new(work->prompts, fp_text(task, "prompt"), json_null());
    g_string_append_printf(work->lines, "%s\n", line);
}

/* Models put prose and fences around it, or write JSON Lines: take each object that stands alone.
 */
static void read_drafts(drafting *work, const char *text)
{
    const char *end = text + strlen(text);
    for (const char *at = text; (at = strchr(at, '{'));) {
        json_error_t read;
        g_autoptr(json_t) draft = json_loadb(at, (size_t)(end - at), JSON_DISABLE_EOF_CHECK, &read);
        bool is_task = json_object_get(draft, "prompt");
        if (is_task)
            consider(work, draft);
        at += is_task ? read.position : 1;
    }
}

GString *fp_generate_tasks(const fp_model *model, const char *skill, int64_t count,
                           const fp_caller *caller, fp_error *err)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    g_autoptr(json_t) prompts = json_object();
    drafting work = { model, skill, count, lines, prompts };
    for (int fruitless = 0; (int64_t)json_object_size(prompts) < count;) {
        size_t before = json_object_size(prompts);
        g_autoptr(json_t) messages = request_for(&work);
        g_auto(fp_model_reply) reply = { 0 };
        if (fp_model_ask(model, &(fp_model_question){ messages, .caller = caller }, &reply, err) <
            0)
            return NULL;
        read_drafts(&work,
                    fp_text(reply.message, "content") ? fp_text(reply.message, "content") : "");
        fruitless = json_object_size(prompts) > before ? 0 : fruitless + 1;
        if (fruitless == MOST_FRUITLESS) {
            fp_error_set(err, FP_UNAVAILABLE,
                         "the model drafted only %zu sound tasks of %jd; ask for fewer, or try "
                         "another model",
                         before, (intmax_t)count);
            return NULL;
        }
    }
    return g_steal_pointer(&lines);
}
