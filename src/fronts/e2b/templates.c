/* What a template's name stands for: a snapshot, a stored skill, or an image. */
#include "fronts/e2b/control.h"
#include "images/reference.h"
#include "tools/supplies/image_option.h"

#define IMAGE_PREFIX "image:"
#define SKILL_PREFIX "skill:"

/* The templates that the SDKs ask for by default. */
static const char *const plain[] = { "base", "code-interpreter", "code-interpreter-v1", NULL };

/* `option` says what it is made from, and may be NULL. */
static json_t *create(fp_http_request *request, json_t *options, const char *option,
                      const char *value, fp_error *err)
{
    bool is_fresh = g_strcmp0(option, "from") != 0;
    json_t *args =
        is_fresh ? json_pack("{sb ss}", "empty", true, "account", FP_E2B_ACCOUNT) : json_object();
    json_object_update(args, options);
    if (option)
        json_object_set_new(args, option, fp_json_bytes(value));
    return fp_http_create_sandbox(request, args, err);
}

/* A bare name is never pulled: a mistyped template would be some stranger's image. */
static bool is_image_here(const fp_http_request *request, const char *name)
{
    fp_error ignored;
    g_auto(fp_image_reference) reference = { 0 };
    if (fp_image_reference_parse(name, &reference, &ignored) < 0 ||
        reference.kind == FP_IMAGE_AT_PATH)
        return false;
    g_autoptr(fp_image) image = fp_image_hold_named(reference.name, NULL, &ignored);
    return image && (image->is_shared || fp_caller_is_administrator(&request->access.caller));
}

static bool is_skill(fp_http_request *request, const char *name)
{
    return fp_e2b_do(request, "skill_inspect", json_pack("{so}", "skill_name", fp_json_bytes(name)),
                     &(fp_error){ 0 }) == 0;
}

static int fail_unknown(const char *name, fp_error *err)
{
    return fp_fail(err, FP_NOT_FOUND,
                   "the template '%.200s' is no snapshot, published skill or image that is here",
                   name);
}

json_t *fp_e2b_instantiate(fp_http_request *request, const char *template, json_t *options,
                           fp_error *err)
{
    if (g_strv_contains(plain, template))
        return create(request, options, NULL, NULL, err);
    if (g_str_has_prefix(template, IMAGE_PREFIX))
        return create(request, options, "image", template + strlen(IMAGE_PREFIX), err);
    if (g_str_has_prefix(template, SKILL_PREFIX))
        return create(request, options, "skill_name", template + strlen(SKILL_PREFIX), err);
    json_t *sandbox = create(request, options, "from", template, err);
    if (sandbox || err->code != FP_NOT_FOUND)
        return sandbox;
    const char *option = is_skill(request, template)        ? "skill_name"
                         : is_image_here(request, template) ? "image"
                                                            : NULL;
    if (!option)
        fail_unknown(template, err);
    return option ? create(request, options, option, template, err) : NULL;
}

int fp_e2b_find_template(fp_http_request *request, const char *name, G_GNUC_UNUSED json_t *body,
                         fp_error *err)
{
    if (!g_strv_contains(plain, name) && !fp_e2b_is_snapshot(request, name) &&
        !is_skill(request, name) && !is_image_here(request, name))
        return fail_unknown(name, err);
    return fp_e2b_reply(request, 200,
                        json_pack("{so sb}", "templateID", fp_json_bytes(name), "public", false));
}
