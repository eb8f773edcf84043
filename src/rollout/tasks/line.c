/* A task as one line of JSON Lines. */
#include "base/text.h"
#include "core/args.h"
#include "ledger/canonical.h"
#include "rollout/tasks/task.h"

enum {
    LONGEST_ID = 100,
    MOST_PORTS = 16,
    LONGEST_SCRIPT = (128 << 10) - 1, /* it is one argument of sh, and Linux takes no more */
};

static const fp_arg fields[] = {
    { "id", FP_STRING },
    { "prompt", FP_STRING, .required = true },
    { "system", FP_STRING },
    { "files", FP_STRING_MAP },
    { "setup", FP_STRING },
    { "solution", FP_STRING },
    { "tests", FP_STRING_MAP },
    { "verify", FP_STRING },
    { "score", FP_STRING },
    { "expected", FP_STRING },
    { "ports", FP_STRINGS },
    { "protect", FP_STRINGS },
    { "trust", FP_STRINGS },
    { "cpus", FP_NUMBER },
    { "memory", FP_SIZE },
    { "disk", FP_SIZE },
    { "agent_timeout_s", FP_DURATION },
    { "verify_timeout_s", FP_DURATION },
    { 0 },
};

static const fp_tool declaration = { .name = "a task", .args = fields };

static json_t *number_as_text(json_t *value)
{
    g_autofree char *text = json_is_number(value) ? fp_json_text(value, 0) : NULL;
    return text ? json_string(text) : json_incref(value);
}

static bool climbs(const char *path)
{
    g_autofree char *closed = g_strconcat("/", path, "/", NULL);
    return strstr(closed, "/../");
}

static int check_paths(const json_t *task, const char *name, fp_error *err)
{
    const char *path;
    json_t *content;
    json_object_foreach (json_object_get(task, name), path, content)
        if (!*path || strchr("/~", *path) || g_str_has_suffix(path, "/") || climbs(path))
            return fp_fail(err, FP_INVALID_ARGS,
                           "'%.100s' in %s is not a relative path; write it like src/main.c", path,
                           name);
    return 0;
}

static int check_ports(const json_t *ports, fp_error *err)
{
    for (size_t i = 0; i < json_array_size(ports); i++)
        if (i == MOST_PORTS ||
            !g_ascii_string_to_unsigned(json_string_value(json_array_get(ports, i)), 10, 1,
                                        UINT16_MAX, NULL, NULL))
            return fp_fail(err, FP_INVALID_ARGS, "ports takes up to %d numbers from 1 to 65535",
                           MOST_PORTS);
    return 0;
}

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* A verifier that could not run as meant would pass for one that found the work wanting. */
static int settle_scripts(json_t *task, fp_error *err)
{
    static const char *const names[] = { "setup", "solution", "verify", "score" };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *script = fp_text(task, names[i]);
        if (!script)
            continue;
        if (strlen(script) > LONGEST_SCRIPT)
            return fp_fail(
                err, FP_TOO_LARGE,
                "%s must be under 128KiB; put the script in files or tests, and run that",
                names[i]);
        if (g_str_has_prefix(script + strcspn(script, "\r\n"), "\r\n"))
            return fp_fail(err, FP_INVALID_ARGS, "%s has Windows line ends; convert them",
                           names[i]);
        /* A string of several lines is often begun with a line end. */
        if (g_str_has_prefix(skip_space(script), "#!"))
            json_object_set_new(task, names[i], fp_json_bytes(skip_space(script)));
    }
    return 0;
}

static int check_grading(const json_t *task, fp_error *err)
{
    bool has_command = fp_text(task, "verify") || fp_text(task, "score");
    if (!!fp_text(task, "verify") + !!fp_text(task, "score") + !!fp_text(task, "expected") > 1)
        return fp_fail(err, FP_INVALID_ARGS, "give only one of verify, score and expected");
    if (json_object_get(task, "tests") && !has_command)
        return fp_fail(err, FP_INVALID_ARGS, "nothing runs its tests; add verify or score");
    for (const char *const *name =
             (const char *[]){ "prompt", "verify", "score", "expected", "id", NULL };
         *name; name++)
        if (fp_text(task, *name) && !*skip_space(fp_text(task, *name)))
            return fp_fail(err, FP_INVALID_ARGS, "%s is empty", *name);
    return 0;
}

json_t *fp_task_validate(json_t *given, fp_error *err)
{
    json_t *ports = json_object_get(given, "ports");
    g_autoptr(json_t) expected = json_incref(json_object_get(given, "expected"));
    for (size_t i = 0; i < json_array_size(ports); i++)
        json_array_set_new(ports, i, number_as_text(json_array_get(ports, i)));
    for (const char *const *name = (const char *[]){ "id", "expected", NULL }; *name; name++)
        json_object_set_new(given, *name, number_as_text(json_object_get(given, *name)));
    g_autoptr(json_t) task = fp_args_validate(&declaration, FP_OPERATOR, given, err);
    if (!task || check_grading(task, err) < 0 || settle_scripts(task, err) < 0 ||
        check_ports(ports, err) < 0 || check_paths(task, "files", err) < 0 ||
        check_paths(task, "tests", err) < 0)
        return NULL;
    if (json_is_number(expected))
        json_object_set(task, "expected_number", expected);
    /* An attempt's id is the last part of a path, and "+" and "@" have their meanings there. */
    g_autofree char *id = g_strndup(fp_text(task, "id"), LONGEST_ID);
    json_object_set_new(
        task, "id",
        json_string(g_strcanon(id, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-", '_')));
    return g_steal_pointer(&task);
}

/* The member that `name` may be meant for, or NULL. */
static const char *meant_by(const char *name, const char *const *known)
{
    static const char *const synonyms[][2] = { { "verifier", "verify" },
                                               { "system_prompt", "system" } };
    g_autofree char *lower = g_ascii_strdown(name, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++)
        if (g_str_equal(lower, synonyms[i][0]))
            return synonyms[i][1];
    const char *nearest = strlen(lower) > 3 ? fp_nearest(lower, known) : NULL;
    return nearest && *nearest == *lower ? nearest : NULL;
}

/* A data set's other columns are carried along, but a misspelt `verify` must not go unnoticed. */
static json_t *take_other_members(json_t *given, fp_error *err)
{
    const char *known[G_N_ELEMENTS(fields)], *name;
    g_autoptr(json_t) others = json_object();
    json_t *value;
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        known[i] = fields[i].name;
    json_object_foreach (given, name, value) {
        if (fp_tool_arg(&declaration, name))
            continue;
        const char *nearest = meant_by(name, known);
        if (nearest && !json_object_get(given, nearest)) {
            fp_error_set(err, FP_INVALID_ARGS,
                         "'%.64s' is unknown; write '%s', or move it under 'metadata'", name,
                         nearest);
            return NULL;
        }
        if (g_str_equal(name, "metadata") && json_is_object(value))
            json_object_update(others, value);
        else
            json_object_set(others, name, value);
    }
    for (void *at = json_object_iter(given), *next; at; at = next) {
        next = json_object_iter_next(given, at);
        if (!fp_tool_arg(&declaration, json_object_iter_key(at)))
            json_object_del(given, json_object_iter_key(at));
    }
    return g_steal_pointer(&others);
}

json_t *fp_task_from_line(const char *text, size_t size, const char *fallback_id, fp_error *err)
{
    json_error_t fault;
    g_autoptr(json_t) given = json_loadb(text, size, JSON_REJECT_DUPLICATES, &fault);
    if (!json_is_object(given)) {
        fp_error_set(err, FP_INVALID_ARGS, "not a JSON object (%s); write {\"prompt\": \"...\"}",
                     given ? "an array" : fault.text);
        return NULL;
    }
    g_autoptr(GString) canonical = fp_canonical(given);
    g_autoptr(json_t) metadata = take_other_members(given, err);
    if (!json_object_get(given, "id") || json_is_null(json_object_get(given, "id")))
        json_object_set_new(given, "id", json_string(fallback_id));
    json_t *task = metadata ? fp_task_validate(given, err) : NULL;
    if (!task)
        return NULL;
    json_object_set_new(task, "sha256",
                        json_string(fp_sha256(canonical->str, canonical->len).text));
    if (json_object_size(metadata) > 0)
        json_object_set(task, "metadata", metadata);
    return task;
}
