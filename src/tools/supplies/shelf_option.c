#include "tools/supplies/shelf_option.h"

#include "assets/kit.h"
#include "sandbox/names.h"
#include "tools/page.h"

const fp_arg fp_shelf_args[] = {
    { "app", FP_STRING, "The app whose assets are meant, or to which the skill belongs",
      .for_tenants = true },
    { "skill_name", FP_STRING, "The stored skill that is meant", .for_tenants = true },
    { "tenant", FP_STRING, "Act for this tenant" },
    { 0 },
};

/* The caller's, or the one that the administrator names; "" for none, NULL on failure. */
static const char *choose_tenant(const fp_call *call, fp_error *err)
{
    const char *named = fp_arg_string(call, "tenant");
    g_auto(fp_tenant) tenant = { 0 };
    if (call->caller->tenant || !named)
        return call->caller->tenant ? call->caller->tenant : "";
    return fp_tenant_find(named, &tenant, err) < 0 ? NULL : named;
}

int fp_shelf_place_from_call(const fp_call *call, bool may_be_blank, fp_shelf_place *place,
                             fp_error *err)
{
    const char *app = fp_arg_string(call, "app"), *skill = fp_arg_string(call, "skill_name");
    g_autofree char *slug = skill ? fp_skill_slug(skill) : NULL;
    *place = (fp_shelf_place){ choose_tenant(call, err), app ? app : "", skill ? skill : "",
                               fp_arg_boolean(call, "published") };
    if (!place->tenant || fp_owner_name_check(app, err) < 0)
        return -1;
    if (skill && !g_str_equal(skill, slug))
        return fp_fail(err, FP_INVALID_ARGS,
                       "a stored skill's name has up to 64 of a-z, 0-9, _ and -, as in '%s'", slug);
    return app || skill || may_be_blank
               ? 0
               : fp_fail(err, FP_MISSING_ARGS, "name an app, a stored skill, or both");
}

fp_discretion fp_call_discretion(const fp_call *call)
{
    return (fp_discretion){ .home = g_environ_getenv(call->caller->environment, "HOME") };
}

int fp_report_page(fp_call *call, const char *name, const json_t *all)
{
    int64_t offset = fp_arg_integer(call, "offset", 0), count = (int64_t)json_array_size(all);
    int64_t end = MIN(offset, count) + fp_page_size(call);
    json_t *page = json_array();
    for (int64_t i = offset; i < MIN(end, count); i++)
        json_array_append(page, json_array_get(all, (size_t)i));
    if (end < count)
        json_object_set_new(call->result, "next_offset", json_integer(end));
    return json_object_set_new(call->result, name, page);
}

int fp_fail_not_in_bundle(const char *path, fp_error *err)
{
    return fp_fail(err, FP_NOT_FOUND, "the bundle has no file '%.300s'; asset_list lists them",
                   path);
}
