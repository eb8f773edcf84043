#include "code/contexts.h"

#include "sandbox/belongings.h"

#define FILE_NAME "contexts"
#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-"

enum {
    FORMAT = 1,
    MOST_CONTEXTS = 32,
    LONGEST_NAME = 64,
    LARGEST_FILE = 1 << 20,
};

json_t *fp_contexts_load(const fp_id *sandbox)
{
    int format = 0;
    json_t *contexts = NULL;
    g_autoptr(GString) text = fp_belongings_read(sandbox, FILE_NAME, LARGEST_FILE);
    g_autoptr(json_t) stored = text ? json_loads(text->str, 0, NULL) : NULL;
    json_unpack(stored, "{si so}", "format", &format, "contexts", &contexts);
    return format == FORMAT && json_is_object(contexts) ? json_incref(contexts) : json_object();
}

json_t *fp_contexts_find(const fp_id *sandbox, const char *name, fp_error *err)
{
    g_autoptr(json_t) contexts = fp_contexts_load(sandbox);
    json_t *record = json_object_get(contexts, name);
    if (!record)
        fp_error_set(err, FP_NOT_FOUND, "the sandbox has no context '%.64s'; see code_context_list",
                     name);
    return json_incref(record);
}

static int save(const fp_sandbox *held, json_t *contexts, fp_error *err)
{
    g_autoptr(json_t) stored = json_pack("{si sO}", "format", FORMAT, "contexts", contexts);
    g_autofree char *text = fp_json_text(stored, JSON_COMPACT);
    if (fp_belongings_write(&held->id, FILE_NAME, text) < 0)
        return fp_fail_errno(err, "save the sandbox's contexts");
    return 0;
}

int fp_contexts_add(const fp_sandbox *held, const char *name, const fp_language *language,
                    const char *folder, fp_error *err)
{
    if (!*name || strlen(name) > LONGEST_NAME || name[strspn(name, NAME_CHARACTERS)])
        return fp_fail(err, FP_INVALID_ARGS,
                       "a context's name is 1 to %d letters, digits, '.', '_' and '-'",
                       LONGEST_NAME);
    if (strlen(folder) >= PATH_MAX)
        return fp_fail(err, FP_TOO_LARGE, "cwd is longer than a path can be");
    g_autoptr(json_t) contexts = fp_contexts_load(&held->id);
    if (json_object_size(contexts) >= MOST_CONTEXTS)
        return fp_fail(err, FP_TOO_LARGE,
                       "a sandbox may have %d contexts; remove one with code_context_remove",
                       MOST_CONTEXTS);
    json_object_set_new(
        contexts, name,
        json_pack("{ss so}", "language", language->name, "cwd", fp_json_bytes(folder)));
    return save(held, contexts, err);
}

int fp_contexts_remove(const fp_sandbox *held, const char *name, fp_error *err)
{
    g_autoptr(json_t) contexts = fp_contexts_load(&held->id);
    return json_object_del(contexts, name) == 0 ? save(held, contexts, err) : 0;
}

fp_id fp_context_key(const fp_id *sandbox, const char *name)
{
    fp_id key;
    g_autofree char *both = g_strconcat(sandbox->text, name, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    g_strlcpy(key.text, digest, sizeof key.text);
    return key;
}
