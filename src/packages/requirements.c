#include "packages/requirements.h"

fp_requirements *fp_requirements_new(void)
{
    fp_requirements empty = { g_string_new(NULL), g_string_new(NULL), json_array(), json_object() };
    return g_memdup2(&empty, sizeof empty);
}

void fp_requirements_free(fp_requirements *requirements)
{
    g_string_free(requirements->python_version, TRUE);
    g_string_free(requirements->node_version, TRUE);
    json_decref(requirements->python);
    json_decref(requirements->npm);
    json_decref(requirements->npm_lock);
    g_free(requirements);
}

bool fp_requirements_need_python(const fp_requirements *requirements)
{
    return requirements->python_version->len || json_array_size(requirements->python);
}

bool fp_requirements_need_node(const fp_requirements *requirements)
{
    return requirements->node_version->len || json_object_size(requirements->npm);
}

char *fp_requirements_txt(const fp_requirements *requirements)
{
    g_auto(GStrv) lines = fp_json_strv(requirements->python);
    return g_strjoinv("\n", lines);
}

char *fp_requirements_package_json(const fp_requirements *requirements)
{
    g_autoptr(json_t) package = json_pack("{sO}", "dependencies", requirements->npm);
    return fp_json_text(package, JSON_COMPACT | JSON_SORT_KEYS);
}

char *fp_requirements_package_lock(const fp_requirements *requirements)
{
    if (!requirements->npm_lock)
        return NULL;
    json_t *packages = json_copy(requirements->npm_lock);
    json_object_set_new(packages, "", json_pack("{sO}", "dependencies", requirements->npm));
    g_autoptr(json_t) lock = json_pack("{si so}", "lockfileVersion", 3, "packages", packages);
    return fp_json_text(lock, JSON_INDENT(1) | JSON_SORT_KEYS);
}

json_t *fp_requirements_describe(const fp_requirements *requirements)
{
    return json_pack("{ss sO ss sO sO* sO*}", "python_version", requirements->python_version->str,
                     "python", requirements->python, "node_version",
                     requirements->node_version->str, "npm", requirements->npm, "npm_lock",
                     requirements->npm_lock, "locked",
                     requirements->is_locked ? json_true() : NULL);
}

char *fp_requirements_encode(const fp_requirements *requirements)
{
    g_autoptr(json_t) description = fp_requirements_describe(requirements);
    return fp_json_text(description, JSON_COMPACT | JSON_SORT_KEYS);
}

fp_requirements *fp_requirements_decode(const char *text)
{
    fp_requirements *requirements = fp_requirements_new();
    g_autoptr(json_t) stored = text ? json_loads(text, 0, NULL) : NULL;
    const char *python = "", *node = "";
    json_unpack(stored, "{ss ss}", "python_version", &python, "node_version", &node);
    g_string_assign(requirements->python_version, python);
    g_string_assign(requirements->node_version, node);
    json_array_extend(requirements->python, json_object_get(stored, "python"));
    json_object_update(requirements->npm, json_object_get(stored, "npm"));
    requirements->npm_lock = json_incref(json_object_get(stored, "npm_lock"));
    requirements->is_locked = json_is_true(json_object_get(stored, "locked"));
    return requirements;
}
