/* An environment is made once, forked once for each task's files, and that for each attempt. */
#include "core/dispatch.h"
#include "ledger/canonical.h"
#include "rollout/arena.h"
#include "rollout/backstage.h"
#include "rollout/grading/guard.h"
#include "rollout/room.h"

#define HARBOR_FOLDERS                                          \
    "rm -rf " FP_REWARD_FOLDER " && mkdir -p " FP_REWARD_FOLDER \
    " /logs/agent /logs/artifacts \"${START:-.}\""

enum {
    SETUP_TIMEOUT_S = 600
};

typedef struct {
    const fp_arena *arena;
    const json_t *task;
    json_t *options;
} preparation;

/* As the operator, through the gate. */
static json_t *call(const fp_arena *arena, const char *tool, json_t *args, fp_id *made,
                    fp_error *err)
{
    g_autoptr(json_t) envelope = fp_dispatch(&arena->caller, tool, args);
    json_t *result = json_object_get(envelope, "result"),
           *error = json_object_get(envelope, "error");
    const char *id = fp_text(result ? result : error, "id");
    if (made && id)
        fp_id_parse(id, made);
    if (error)
        fp_error_set(err, fp_code_named(fp_text(error, "code")), "%s", fp_text(error, "message"));
    return json_incref(result);
}

static int build_image(const preparation *work, fp_error *err)
{
    g_autofree char *context = g_build_filename(fp_text(work->task, "folder"), "environment", NULL);
    g_autoptr(json_t) args =
        json_pack("{so sO* sf}", "context", fp_json_bytes(context), "allow_net",
                  json_object_get(work->options, "allow_net"), "timeout_s",
                  fp_number(work->task, "build_timeout_s", SETUP_TIMEOUT_S));
    g_autoptr(json_t) built = call(work->arena, "image_build", args, NULL, err);
    return built ? json_object_set(work->options, "image", json_object_get(built, "digest")) : -1;
}

/* With a lifetime, they outlast every use that the stages allow. */
static json_t *ttl_of(const fp_arena *arena)
{
    double fresh_s = fp_stages_fresh_s(arena->stages);
    return fresh_s > 0 ? json_real(2 * fresh_s + SETUP_TIMEOUT_S) : NULL;
}

static int make_environment(void *context, fp_id *sandbox, fp_settings **settings, fp_error *err)
{
    const preparation *work = context;
    g_autoptr(json_t) args =
        json_pack("{so so*}", "labels", fp_scratch_labels(), "ttl_s", ttl_of(work->arena));
    json_object_update(args, work->options);
    g_autoptr(json_t) result = call(work->arena, "sandbox_create", args, sandbox, err);
    return result && (*settings = fp_sandbox_settings(sandbox->text, &(fp_id){ 0 }, err)) ? 0 : -1;
}

/* Episodes share stages. The caller's folder decides whose agents reach one, and what paths mean.
 */
static fp_stage *take_made_of(json_t *recipe, fp_stage_maker *make, preparation *work,
                              fp_error *err)
{
    const fp_arena *arena = work->arena;
    g_autoptr(json_t) whole =
        json_pack("[O o? s]", recipe, fp_json_bytes(arena->caller.cwd), arena->policy->hash);
    g_autoptr(GString) key = fp_canonical(whole);
    return fp_stage_take(arena->stages, fp_sha256(key->str, key->len).text, make, work, err);
}

static fp_stage *take_environment(preparation *work, fp_error *err)
{
    return take_made_of(work->options, make_environment, work, err);
}

static int set_up(const preparation *work, const fp_id *sandbox, fp_error *err)
{
    const fp_caller *caller = &work->arena->caller;
    const char *script =
        fp_text(work->task, "folder") ? HARBOR_FOLDERS : fp_text(work->task, "setup");
    if (fp_backstage_write(caller, sandbox, ".", json_object_get(work->task, "files"), err) < 0)
        return -1;
    g_autoptr(json_t) variables =
        json_pack("{sO*}", "START", json_object_get(work->task, "workdir"));
    g_autoptr(json_t) result =
        script ? fp_backstage_run(caller, sandbox, script, variables, SETUP_TIMEOUT_S, err) : NULL;
    if (script && !result)
        return -1;
    g_autofree char *words = fp_last_words(result);
    if (fp_number(result, "exit_code", 0) != 0)
        return fp_fail(err, FP_UNAVAILABLE, "its setup exited with %g: %s",
                       fp_number(result, "exit_code", 0), words);
    const char *start = fp_text(work->task, "workdir");
    if (json_object_get(work->task, "copies_environment") &&
        fp_backstage_upload(caller, sandbox, work->task, "environment/.", start ? start : ".",
                            err) < 0)
        return -1;
    return fp_backstage_halt(sandbox, err);
}

static int make_task(void *context, fp_id *sandbox, fp_settings **settings, fp_error *err)
{
    preparation *work = context;
    g_auto(fp_room) room = { 0 };
    if (fp_room_take(&room, fp_share_of_command(work->task), &work->arena->caller, err) < 0 ||
        (fp_text(work->task, "folder") && !fp_text(work->task, "image") &&
         build_image(work, err) < 0))
        return -1;
    g_autoptr(fp_stage) environment = take_environment(work, err);
    if (!environment)
        return -1;
    *settings = fp_settings_ref(fp_stage_settings(environment));
    g_autoptr(fp_settings) hidden = fp_settings_out_of_reach(*settings);
    g_autoptr(json_t) labels = fp_scratch_labels();
    g_autoptr(json_t) ttl = ttl_of(work->arena);
    fp_sandbox_spec spec = { NULL, hidden, labels, json_number_value(ttl) };
    return fp_stage_fork(environment, &spec, sandbox, err) < 0 ? -1 : set_up(work, sandbox, err);
}

static json_t *options_for(const fp_arena *arena, const json_t *task)
{
    static const char *const own[] = { "image", "cpus", "memory", "disk" };
    json_t *options = json_copy(arena->options), *variables = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        json_object_set(options, own[i], json_object_get(task, own[i]));
    json_object_update(variables, json_object_get(task, "agent_env"));
    /* In a Harbor task, `--env` is only for the variables that it asks for. */
    if (!fp_text(task, "folder"))
        json_object_update(variables, json_object_get(options, "env"));
    json_object_set_new(options, "env", variables);
    return options;
}

static fp_stage *take_stage(preparation *work, fp_error *err)
{
    g_autoptr(json_t) recipe = json_pack(
        "{sO sO* sO* sO*}", "options", work->options, "files", json_object_get(work->task, "files"),
        "setup", json_object_get(work->task, "setup"), "harbor",
        fp_text(work->task, "folder") ? json_object_get(work->task, "sha256") : NULL);
    return json_object_size(recipe) == 1 ? take_environment(work, err)
                                         : take_made_of(recipe, make_task, work, err);
}

int fp_arena_enter(const fp_arena *arena, const json_t *task, const fp_sandbox_spec *spec,
                   fp_id *sandbox, fp_error *err)
{
    g_autoptr(json_t) options = options_for(arena, task);
    preparation work = { arena, task, options };
    g_autoptr(fp_stage) stage = take_stage(&work, err);
    if (!stage)
        return -1;
    g_autoptr(fp_settings) settings =
        fp_settings_for_phase(fp_stage_settings(stage), task, "agent");
    fp_sandbox_spec own = *spec;
    own.settings = settings;
    return fp_stage_fork(stage, &own, sandbox, err);
}
