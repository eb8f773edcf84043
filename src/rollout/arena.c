#include "rollout/arena.h"

#include "base/path.h"
#include "base/text.h"
#include "core/args.h"
#include "core/dispatch.h"
#include "drive/actor.h"
#include "rollout/grading/guard.h"
#include "rollout/output/record.h"
#include "services/service.h"
#include "skills/skill.h"
#include "view/system.h"

fp_caller fp_quiet_caller(const fp_caller *caller)
{
    return (fp_caller){ .front = caller->front,
                        .role = caller->role,
                        .token = caller->token,
                        .uid = caller->uid,
                        .pid = caller->pid,
                        .cwd = caller->cwd,
                        .environment = caller->environment,
                        .umask = caller->umask,
                        .connection = caller->connection };
}

static int read_options(fp_arena *arena, fp_error *err)
{
    static const char *const unfit[] = { "name",     "publish", "labels", "user",
                                         "provider", "account", NULL };
    const fp_tool *create = fp_registry_find("sandbox_create");
    const char *name;
    json_t *value;
    json_object_foreach (arena->args, name, value) {
        if (g_strv_contains(unfit, name) && g_strcmp0(json_string_value(value), "native") != 0)
            return fp_fail(err, FP_INVALID_ARGS,
                           "'%s' is not for the many native sandboxes of attempts; leave it out",
                           name);
        if (fp_tool_arg(create, name) && !g_str_equal(name, "from") && !g_str_equal(name, "ttl_s"))
            json_object_set(arena->options, name, value);
    }
    /* Naming one puts the sandboxes out of every agent's reach, so only against a default. */
    g_autofree char *usual = NULL;
    if (fp_service_default(NULL, FP_RUNS_SANDBOXES, &usual, err) < 0)
        return -1;
    if (usual)
        json_object_set_new(arena->options, "provider", json_string("native"));
    return json_object_set_new(arena->options, "frozen", json_true());
}

int fp_arena_open(fp_arena *arena, const fp_call *call, fp_stages *stages, fp_error *err)
{
    const json_t *tools = json_object_get(call->args, "tools");
    *arena = (fp_arena){ fp_quiet_caller(call->caller),      call->args, json_object(),
                         tools ? fp_json_strv(tools) : NULL, stages,     call->policy };
    return read_options(arena, err) < 0
               ? -1
               : fp_actor_check_tools(NULL, (const char *const *)arena->tools, err);
}

void fp_arena_clear(fp_arena *arena)
{
    json_decref(arena->options);
    g_strfreev(arena->tools);
}

/* Links are followed as far as the path exists. */
static char *resolve(const char *absolute)
{
    char *real = realpath(absolute, NULL);
    if (real || g_str_equal(absolute, "/"))
        return real;
    g_autofree char *clean = g_canonicalize_filename(absolute, "/");
    g_autofree char *above = g_path_get_dirname(clean), *name = g_path_get_basename(clean);
    g_autofree char *real_above = resolve(above);
    return g_build_filename(real_above, name, NULL);
}

static void add_shown(const fp_arena *arena, GPtrArray *shown, const char *given)
{
    fp_error ignored;
    char *path = given ? fp_caller_real_path(&arena->caller, given, &ignored) : NULL;
    if (path)
        g_ptr_array_add(shown, path);
}

/* Every Harbor task has an image, which takes their place. */
static void add_shown_of_host(const fp_arena *arena, GPtrArray *shown, const fp_project *project)
{
    fp_error ignored;
    const char *given = fp_text(arena->args, "tasks");
    g_autofree char *tasks = given ? fp_caller_path(&arena->caller, given, &ignored) : NULL;
    if (fp_text(arena->options, "image") || (tasks && g_file_test(tasks, G_FILE_TEST_IS_DIR)))
        return;
    const char *home = g_environ_getenv(arena->caller.environment, "HOME");
    g_auto(GStrv) paths = fp_system_host_paths(
        &(fp_system_request){ project, home ? home : g_get_home_dir(), arena->caller.environment });
    for (char **path = paths; *path; path++)
        add_shown(arena, shown, *path);
}

static GPtrArray *list_shown(const fp_arena *arena)
{
    fp_error ignored;
    GPtrArray *shown = g_ptr_array_new_with_free_func(g_free);
    const json_t *shared = json_object_get(arena->options, "ro");
    add_shown(arena, shown, fp_text(arena->options, "project"));
    g_auto(fp_project) project = { 0 };
    if (shown->len > 0 &&
        fp_project_find(shown->pdata[0], g_environ_getenv(arena->caller.environment, "HOME"),
                        &project, &ignored) == 0)
        add_shown(arena, shown, project.path);
    for (size_t i = 0; i < json_array_size(shared); i++)
        add_shown(arena, shown, json_string_value(json_array_get(shared, i)));
    add_shown_of_host(arena, shown, &project);
    return shown;
}

/* A sandbox gets a copy of all that lies beside a SKILL.md. */
static char *skill_folder(const fp_arena *arena)
{
    fp_error ignored;
    const char *given = fp_text(arena->options, "skill");
    g_autofree char *file = given ? fp_caller_path(&arena->caller, given, &ignored) : NULL;
    g_autoptr(fp_skill) skill = file ? fp_skill_load(file, &ignored) : NULL;
    return skill ? g_strdup(skill->folder) : NULL;
}

static void hide(const fp_arena *arena, const char *path)
{
    g_autofree char *escaped = fp_literal_pattern(path);
    g_autofree char *pattern = g_strconcat("**/", escaped, NULL);
    json_t *patterns = json_array();
    json_array_extend(patterns, json_object_get(arena->options, "hide"));
    json_array_append_new(patterns, fp_json_bytes(pattern));
    json_object_set_new(arena->options, "hide", patterns);
}

int fp_arena_conceal(const fp_arena *arena, const char *path, fp_error *err)
{
    g_autoptr(GPtrArray) shown = list_shown(arena);
    g_autofree char *real = resolve(path), *skill = skill_folder(arena);
    if (skill)
        hide(arena, FP_TRAJECTORIES);
    if (g_strcmp0(skill, real) == 0)
        add_shown(arena, shown, skill);
    else if (skill && fp_path_within(real, skill))
        hide(arena, real + strlen(skill) + 1);
    for (guint i = 0; i < shown->len; i++)
        if (fp_path_within(real, shown->pdata[i]))
            return fp_fail(err, FP_DENIED,
                           "the agent could read answers in %.400s, as its sandbox shows %.400s; "
                           "move it out of there",
                           path, (char *)shown->pdata[i]);
    return 0;
}

/* ${NAME} and ${NAME:-DEFAULT} draw on `--env` alone, never on the operator's own variables. */
static int expand(json_t *variables, const json_t *given, fp_error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (variables, name, value) {
        const char *text = json_string_value(value);
        if (!g_str_has_prefix(text, "${") || !g_str_has_suffix(text, "}"))
            continue;
        g_autofree char *inner = g_strndup(text + 2, strlen(text) - 3);
        g_auto(GStrv) parts = g_strsplit(inner, ":-", 2);
        const char *found = !*parts                  ? ""
                            : fp_text(given, *parts) ? fp_text(given, *parts)
                                                     : parts[1];
        if (!found)
            return fp_fail(err, FP_MISSING_ARGS,
                           "the task wants the variable %.100s; pass it with --env", *parts);
        json_string_set_nocheck(value, found);
    }
    return 0;
}

/* Such a glob would match nothing, and so protect nothing. */
static int refuse_braces(const json_t *globs, fp_error *err)
{
    for (size_t i = 0; i < json_array_size(globs); i++) {
        const char *glob = json_string_value(json_array_get(globs, i));
        if (g_pattern_match_simple("*{*,*}*", glob))
            return fp_fail(
                err, FP_INVALID_ARGS,
                "protect and trust take no braces; give a glob for each choice in %.200s", glob);
    }
    return 0;
}

int fp_arena_adopt(const fp_arena *arena, json_t *task, fp_error *err)
{
    static const char *const replaced[] = { "offline",         "system",
                                            "image",           "cpus",
                                            "memory",          "disk",
                                            "agent_timeout_s", "verify_timeout_s" };
    static const char *const joined[] = { "protect", "trust" };
    static const char *const variables[] = { "agent_env", "verifier_env", "solution_env" };
    for (size_t i = 0; i < G_N_ELEMENTS(replaced); i++)
        json_object_set(task, replaced[i], json_object_get(arena->args, replaced[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(joined); i++) {
        json_t *all = json_array();
        json_array_extend(all, json_object_get(task, joined[i]));
        json_array_extend(all, json_object_get(arena->args, joined[i]));
        json_object_set_new(task, joined[i], all);
        if (refuse_braces(all, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        if (expand(json_object_get(task, variables[i]), json_object_get(arena->args, "env"), err) <
            0)
            return -1;
    return 0;
}

json_t *fp_opening_messages(const json_t *task, const fp_settings *settings)
{
    const char *first = settings->skill.prompt, *second = fp_text(task, "system");
    g_autofree char *system =
        first && *first ? g_strjoin("\n\n", first, second, NULL) : g_strdup(second);
    json_t *messages = json_array();
    if (system && *system)
        json_array_append_new(
            messages, json_pack("{ss so}", "role", "system", "content", fp_json_bytes(system)));
    json_array_append_new(
        messages, json_pack("{ss sO}", "role", "user", "content", json_object_get(task, "prompt")));
    return messages;
}

/* A task can only take away from what the operator allows. */
static GStrv rules_among(char **rules, const json_t *hosts)
{
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    g_auto(GStrv) wanted = fp_json_strv(hosts);
    for (char **rule = rules; rule && *rule; rule++) {
        g_autofree char *host = g_strndup(*rule, strcspn(*rule, ":"));
        if (g_strv_contains((const char *const *)wanted, host))
            g_strv_builder_add(kept, *rule);
    }
    return g_strv_builder_end(kept);
}

fp_settings *fp_settings_for_phase(fp_settings *settings, const json_t *task, const char *phase)
{
    if (!fp_text(task, "folder"))
        return fp_settings_ref(settings);
    g_autofree char *name = g_strconcat(phase, "_hosts", NULL);
    const json_t *hosts = json_object_get(task, name);
    char **granted = settings->network.made_with;
    fp_settings *own =
        fp_settings_with_rules(settings, hosts ? rules_among(granted, hosts) : g_strdupv(granted));
    own->offline =
        json_is_true(json_object_get(task, "offline")) || (hosts && json_array_size(hosts) == 0);
    if (!own->project.path && fp_text(task, "workdir")) {
        g_free(own->image.workdir);
        own->image.workdir = g_canonicalize_filename(fp_text(task, "workdir"), "/");
    }
    return own;
}
