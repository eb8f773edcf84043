#include "rollout/backstage.h"

#include "base/later.h"
#include "base/text.h"
#include "core/args.h"
#include "core/dispatch.h"
#include "live/branch.h"
#include "live/lifecycle.h"
#include "live/mounted.h"
#include "rollout/tasks/task.h"

enum {
    SWEPT_AT_ONCE = 100,
    LAST_WORDS = 300,
};

json_t *fp_backstage_call(const fp_caller *caller, const fp_id *sandbox, const char *tool,
                          json_t *args, fp_error *err)
{
    const fp_tool *declared = fp_registry_find(tool);
    g_autoptr(json_t) given = args;
    fp_later_run(); /* or each of a thousand files would leave a mount waiting */
    json_object_set_new(given, "sandbox", json_string(sandbox->text));
    g_autoptr(json_t) valid = fp_args_validate(declared, FP_OPERATOR, given, err);
    g_autoptr(json_t) result = json_object();
    g_autoptr(json_t) details = json_object();
    fp_call call = { .tool = declared,
                     .caller = caller,
                     .args = valid,
                     .result = result,
                     .details = details,
                     .policy = fp_policy_default() };
    return valid && declared->run(&call, err) >= 0 ? g_steal_pointer(&result) : NULL;
}

json_t *fp_backstage_run(const fp_caller *caller, const fp_id *sandbox, const char *script,
                         json_t *env, double timeout_s, fp_error *err)
{
    g_auto(GStrv) argv = fp_script_argv(script);
    json_t *args =
        json_pack("{so sO* sf}", "argv", fp_json_strings(argv), "env", env, "timeout_s", timeout_s);
    return fp_backstage_call(caller, sandbox, "run", args, err);
}

int fp_backstage_write(const fp_caller *caller, const fp_id *sandbox, const char *folder,
                       json_t *files, fp_error *err)
{
    const char *name;
    json_t *content;
    json_object_foreach (files, name, content) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        json_t *args = json_pack("{so sO sb}", "path", fp_json_bytes(path), "content", content,
                                 "executable", g_str_has_prefix(json_string_value(content), "#!"));
        g_autoptr(json_t) result = fp_backstage_call(caller, sandbox, "write_file", args, err);
        if (!result)
            return -1;
    }
    return 0;
}

int fp_backstage_upload(const fp_caller *caller, const fp_id *sandbox, const json_t *task,
                        const char *part, const char *folder, fp_error *err)
{
    g_autofree char *source = g_build_filename(fp_text(task, "folder"), part, NULL);
    json_t *args = json_pack("{so ss}", "src", fp_json_bytes(source), "dest", folder);
    fp_caller copier = *caller;
    copier.copies_from_state = json_is_true(json_object_get(task, "has_moved"));
    g_autoptr(json_t) result = fp_backstage_call(&copier, sandbox, "copy_in", args, err);
    return result ? 0 : -1;
}

static void *sweep(void *labels)
{
    fp_error ignored;
    fp_sandbox_filter filter = { .labels = labels };
    for (bool removed = true; removed;) {
        g_autoptr(GPtrArray) found = fp_sandbox_list(&filter, 0, SWEPT_AT_ONCE, &ignored);
        removed = false;
        for (guint i = 0; found && i < found->len; i++) {
            fp_sandbox *left = found->pdata[i];
            if (!left->settings->owner.tenant)
                removed |= fp_sandbox_remove(left->id.text, &(fp_id){ 0 }, &ignored) == 0;
        }
    }
    return NULL;
}

json_t *fp_scratch_labels(void)
{
    static GOnce swept = G_ONCE_INIT;
    json_t *labels = json_pack("{ss}", "forkpen.rollout", "scratch");
    g_once(&swept, sweep, labels);
    return labels;
}

fp_settings *fp_settings_out_of_reach(const fp_settings *settings)
{
    fp_settings *copy = fp_settings_with_rules(settings, g_strdupv(settings->network.allow));
    copy->on_trial = true;
    return copy;
}

int fp_backstage_halt(const fp_id *sandbox, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_sandbox_hold_started(sandbox->text, err);
    return !held || fp_mounted_close(held, "its episode was over", err) < 0 ? -1 : 0;
}

void fp_backstage_remove(fp_id *sandbox)
{
    fp_error ignored;
    if (*sandbox->text)
        fp_sandbox_remove(sandbox->text, &(fp_id){ 0 }, &ignored);
    *sandbox = (fp_id){ 0 };
}

char *fp_last_words(const json_t *result)
{
    static const char *const sources[] = { "message", "stderr", "stdout" };
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        g_autofree char *text = g_strdup(fp_text(result, sources[i]));
        if (!text || !*g_strstrip(text))
            continue;
        const char *line = strrchr(text, '\n');
        return g_strndup(line ? line + 1 : text, LAST_WORDS);
    }
    return g_strdup("it printed nothing");
}
