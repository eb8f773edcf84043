/* Code that runs in a context of a sandbox. */
#include "code/contexts.h"
#include "code/interpreter.h"
#include "live/away.h"
#include "shell/turn.h"
#include "tools/code/evaluation.h"

static int adopt_language(fp_evaluation *run, const json_t *record, fp_error *err)
{
    const char *name = json_string_value(json_object_get(record, "language"));
    const fp_language *its = fp_language_named(name);
    if (!its || (run->language ? its != run->language : its == &fp_lua_alone))
        return fp_fail(err, FP_CONFLICT, "that context is for %s; use another name", name);
    run->language = its;
    return 0;
}

/* `*is_known` says whether the context had a record. */
static fp_visit *visit_context(fp_evaluation *run, bool *is_known, fp_error *err)
{
    const char *name = fp_arg_string(run->call, "context");
    g_autoptr(fp_sandbox) held = fp_evaluation_hold(run, err);
    g_autoptr(json_t) record = held ? fp_contexts_find(&held->id, name, err) : NULL;
    const char *start = json_string_value(json_object_get(record, "cwd"));
    *is_known = record != NULL;
    if (!held || (record && adopt_language(run, record, err) < 0) ||
        fp_evaluation_prepare(run, held->settings, start, err) < 0 ||
        (!record && fp_contexts_add(held, name, run->language, run->program.folder, err) < 0))
        return NULL;
    return fp_visit_begin_held(held, run->call->tool->name, run->shown, err);
}

/* The call's variables are for its own code, and so the interpreter starts without them. */
static fp_interpreter *start_interpreter(const fp_evaluation *run, const fp_id *key, fp_live *live,
                                         fp_error *err)
{
    fp_program program = { g_strdupv(run->program.argv), g_strdupv(live->settings->environment),
                           g_strdup(run->program.folder), .umask = run->program.umask,
                           .limits = run->program.limits };
    return fp_interpreter_start(key, live, run->language, &program, err);
}

static int run_cell(fp_evaluation *run, fp_interpreter *interpreter, const fp_live *live,
                    fp_error *err)
{
    const char *usual = run->program.folder;
    g_autofree char *folder = live->away ? fp_site_path(live->away->site, usual) : g_strdup(usual);
    fp_call *call = run->call;
    g_autoptr(json_t) request = fp_evaluation_request(run);
    json_object_set(request, "env", json_object_get(call->args, "env"));
    if (fp_arg_string(call, "cwd"))
        json_object_set_new(request, "folder", fp_json_bytes(folder));
    fp_call_mark_started(call);
    fp_cell cell = { request, &run->program.limits, call->caller->connection, &run->transcript };
    int lives = fp_interpreter_run(interpreter, &cell, &run->outcome, err);
    if (lives == 0)
        fp_outcome_add_message(&run->outcome, "the interpreter ended, so the context's next call "
                                              "starts without its variables");
    json_object_update_new(call->result, json_pack("{si sb}", "execution_count",
                                                   fp_interpreter_look(interpreter).count,
                                                   "context_ended", !lives));
    return lives;
}

int fp_evaluate_in_context(fp_evaluation *run, fp_error *err)
{
    fp_call *call = run->call;
    if (json_object_get(call->args, "stdin"))
        return fp_fail(err, FP_INVALID_ARGS, "a context takes no stdin; leave out either");
    bool is_known;
    fp_id key = fp_context_key(&call->sandbox, fp_arg_string(call, "context"));
    g_autoptr(fp_turn) turn = fp_turn_await(&key, call->caller->connection, 0, err);
    g_autoptr(fp_visit) visit = turn ? visit_context(run, &is_known, err) : NULL;
    if (!visit)
        return -1;
    g_autoptr(fp_interpreter) interpreter = fp_interpreter_find(&key);
    bool is_new = !interpreter || !fp_interpreter_runs_in(interpreter, visit->live);
    if (is_new) {
        g_clear_pointer(&interpreter, fp_interpreter_unref);
        interpreter = start_interpreter(run, &key, visit->live, err);
    }
    if (!interpreter || run_cell(run, interpreter, visit->live, err) < 0)
        return -1;
    if (is_new && is_known)
        fp_outcome_add_message(&run->outcome, "this ran in a new interpreter, without the "
                                              "variables of earlier calls");
    json_object_set_new(call->result, "new_context", json_boolean(is_new));
    return fp_evaluation_record(run, visit, err);
}
