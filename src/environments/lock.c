#include "environments/lock.h"

#include "environments/sources.h"
#include "packages/syntax.h"

enum {
    FORMAT = 1
};

static fp_requirements *with_pins(const fp_requirements *declared, const json_t *python,
                                  json_t *npm, fp_error *err)
{
    g_autofree char *text = fp_requirements_encode(declared);
    g_autoptr(fp_requirements) locked = fp_requirements_decode(text);
    locked->is_locked = true;
    json_array_clear(locked->python);
    for (size_t i = 0; i < json_array_size(python); i++) {
        const char *line = json_string_value(json_array_get(python, i));
        if (!line || !strstr(line, " --hash=")) {
            fp_error_set(err, FP_INVALID_ARGS, "'%.80s' has no hash", line ? line : "");
            return NULL;
        }
        if (fp_require_python(locked, line, err) < 0)
            return NULL;
    }
    return json_object_size(declared->npm) && fp_require_npm_lock(locked, npm, err) < 0
               ? NULL
               : g_steal_pointer(&locked);
}

static json_t *read_lock(const GString *text, fp_error *err)
{
    json_error_t failure;
    if (fp_json_check_weight(text->str, text->len, err) < 0)
        return NULL;
    g_autoptr(json_t) lock = json_loadb(text->str, text->len, 0, &failure);
    if (!lock)
        fp_error_set(err, FP_INVALID_ARGS, "line %d: it is not JSON", failure.line);
    else if (json_integer_value(json_object_get(lock, "format")) != FORMAT)
        fp_error_set(err, FP_UNSUPPORTED, "its format is not %d", FORMAT);
    else
        return g_steal_pointer(&lock);
    return NULL;
}

static fp_requirements *obey(const json_t *lock, const fp_requirements *declared, fp_error *err)
{
    g_autoptr(json_t) now = fp_requirements_describe(declared);
    if (json_equal(now, json_object_get(lock, "declared")))
        return with_pins(declared, json_object_get(lock, "python"), json_object_get(lock, "npm"),
                         err);
    fp_error_set(err, FP_CONFLICT, "it was made for other requirements");
    return NULL;
}

static fp_requirements *blame_lock(fp_error *err)
{
    fp_error cause = *err;
    fp_error_set(err, cause.code, "the skill's lock: %.900s; run `forkpen skill lock` again",
                 cause.message);
    return NULL;
}

fp_requirements *fp_requirements_of(const fp_kit *kit, bool suggested, json_t *notes, fp_error *err)
{
    const GString *text = fp_bundle_file(kit->files, FP_LOCK_FILE);
    g_autoptr(json_t) lock = text ? read_lock(text, err) : NULL;
    if (text && !lock)
        return blame_lock(err);
    suggested |= json_is_true(json_object_get(lock, "suggested"));
    g_autoptr(fp_requirements) declared = fp_requirements_gather(kit, suggested, notes, err);
    if (!declared || !lock)
        return g_steal_pointer(&declared);
    fp_requirements *locked = obey(lock, declared, err);
    return locked ? locked : blame_lock(err);
}

static json_t *pin_python(const fp_install_job *job, fp_error *err)
{
    if (!json_array_size(job->requirements->python))
        return json_array();
    g_autoptr(GString) text = fp_install_resolve(job, FP_PYTHON, err);
    g_autoptr(fp_requirements) pinned = fp_requirements_new();
    return !text || fp_require_python_file(pinned, text->str, err) < 0
               ? NULL
               : json_incref(pinned->python);
}

static json_t *pin_npm(const fp_install_job *job, fp_error *err)
{
    if (!json_object_size(job->requirements->npm))
        return json_object();
    g_autoptr(GString) text = fp_install_resolve(job, FP_NPM, err);
    g_autoptr(json_t) lock = text ? json_loads(text->str, 0, NULL) : NULL;
    json_t *packages = json_object_get(lock, "packages");
    if (text && !packages)
        fp_error_set(err, FP_UNSUPPORTED, "npm wrote a lock of another form; use npm 9 or later");
    return json_incref(packages);
}

char *fp_lock_make(const fp_install_job *job, bool suggested, fp_requirements **locked,
                   fp_error *err)
{
    g_autoptr(json_t) python = pin_python(job, err);
    g_autoptr(json_t) npm = python ? pin_npm(job, err) : NULL;
    if (!npm || !(*locked = with_pins(job->requirements, python, npm, err)))
        return NULL;
    g_autoptr(json_t) lock =
        json_pack("{si sb so sO sO*}", "format", FORMAT, "suggested", suggested, "declared",
                  fp_requirements_describe(job->requirements), "python", (*locked)->python, "npm",
                  (*locked)->npm_lock);
    g_autofree char *text = fp_json_text(lock, JSON_INDENT(2));
    return g_strconcat(text, "\n", NULL);
}
