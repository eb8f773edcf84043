/* The manifests that lie beside their programs in the installation. */
#include "view/shipped.h"
#include "base/files.h"
#include "tools/custom/custom.h"

static json_t *load(const char *path, fp_error *err)
{
    json_error_t fault;
    g_autoptr(json_t) manifest = json_load_file(path, JSON_REJECT_DUPLICATES, &fault);
    if (!manifest)
        fp_error_set(err, FP_CORRUPT, "line %d: %s", fault.line, fault.text);
    return manifest ? fp_manifest_prepare(manifest, err) : NULL;
}

static json_t *load_all(void)
{
    json_t *manifests = json_object();
    g_auto(GStrv) paths = fp_shipped_files();
    for (char **path = paths; *path; path++) {
        fp_error err;
        if (!g_str_has_suffix(*path, FP_MANIFEST_SUFFIX))
            continue;
        g_autoptr(json_t) manifest = load(*path, &err);
        const char *name = json_string_value(json_object_get(manifest, "name"));
        if (name && !fp_registry_find(name))
            json_object_set(manifests, name, manifest);
        else /* The installation is broken, and no caller is there to tell. */
            fprintf(stderr, "%s: %s\n", *path, name ? "a built-in tool has its name" : err.message);
    }
    return manifests;
}

json_t *fp_shipped_manifests(void)
{
    static json_t *manifests;
    if (g_once_init_enter(&manifests))
        g_once_init_leave(&manifests, load_all());
    return manifests;
}
