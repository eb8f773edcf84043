/* Tools that pull, list and remove images. */
#include "tools/supplies/images.h"

#include "images/reference.h"
#include "tools/page.h"
#include "tools/tools.h"

enum {
    PAGE = 1000
};

static int read_name(const fp_call *call, fp_image_reference *name, fp_error *err)
{
    const char *text = fp_arg_string(call, "name");
    if (!text)
        return 0;
    if (fp_image_reference_parse(text, name, err) < 0)
        return -1;
    return name->kind == FP_IMAGE_IN_REGISTRY && !fp_image_is_digest(name->version)
               ? 0
               : fp_fail(err, FP_INVALID_ARGS, "a name is neither a path nor a digest; try app:v1");
}

int fp_image_naming_check(const fp_call *call, fp_error *err)
{
    g_auto(fp_image_reference) name = { 0 };
    return read_name(call, &name, err);
}

int fp_image_conclude(fp_call *call, fp_image *image, fp_error *err)
{
    g_auto(fp_image_reference) name = { 0 };
    if (read_name(call, &name, err) < 0 ||
        (name.name && fp_image_set_name(image, &(fp_image_name){ name.name, "", true }, err) < 0) ||
        (fp_arg_boolean(call, "share") && fp_image_share(image, err) < 0))
        return -1;
    g_autoptr(json_t) listed = fp_image_list(image->digest, 0, 1, err);
    if (!listed)
        return -1;
    json_object_update(call->result, json_array_get(listed, 0));
    return json_object_update_new(
        call->result, json_pack("{so so}", "workdir", fp_json_bytes(image->config.workdir), "user",
                                fp_json_bytes(image->config.user)));
}

static int pull(fp_call *call, fp_error *err)
{
    fp_image_puller puller = fp_image_puller_for(call);
    g_autoptr(fp_image) image = fp_image_naming_check(call, err) < 0
                                    ? NULL
                                    : fp_image_pull(&puller, fp_arg_string(call, "image"),
                                                    !fp_arg_boolean(call, "if_missing"), err);
    return image ? fp_image_conclude(call, image, err) : -1;
}

const fp_tool fp_tool_image_pull = {
    .name = "image_pull",
    .help = "Get an image for native sandboxes, checking every digest.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "image", FP_STRING,
              "A registry reference; the path of an OCI layout or `docker save` archive, with "
              ":TAG if it holds several; or the digest of an image that is here",
              .required = true },
            { "if_missing", FP_BOOLEAN, "Ask no registry if an image has that name here" },
            FP_IMAGE_NAME_ARG,
            FP_IMAGE_SHARE_ARG,
            { 0 },
        },
    .run = pull,
};

static int list(fp_call *call, fp_error *err)
{
    int64_t offset = fp_arg_integer(call, "offset", 0), bytes = fp_images_bytes(err);
    json_t *page = bytes < 0 ? NULL : fp_image_list(NULL, offset, PAGE + 1, err);
    if (json_array_remove(page, PAGE) == 0)
        json_object_set_new(call->result, "next_offset", json_integer(offset + PAGE));
    json_object_set_new(call->result, "bytes", json_integer(bytes));
    return json_object_set_new(call->result, "images", page);
}

const fp_tool fp_tool_image_list = {
    .name = "image_list",
    .help = "List the images that are here, newest first, and the disk that all of them take.",
    .role = FP_OPERATOR,
    .args = (const fp_arg[]){ FP_OFFSET_ARG, { 0 } },
    .run = list,
};

static int remove_image(fp_call *call, fp_error *err)
{
    g_autofree char *name = NULL;
    fp_image_puller puller = fp_image_puller_for(call);
    fp_image *image = fp_image_find(&puller, fp_arg_string(call, "image"), &name, err);
    if (!image)
        return -1;
    g_autofree char *digest = g_strdup(image->digest);
    fp_image_release(image);
    int is_gone = fp_image_remove(digest, name, err);
    if (is_gone < 0)
        return -1;
    return json_object_update_new(call->result,
                                  json_pack("{ss sb}", "digest", digest, "removed", is_gone));
}

const fp_tool fp_tool_image_remove = {
    .name = "image_remove",
    .help = "Remove an image's name, and with its last name the image, unless a sandbox or a "
            "snapshot needs that.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_SANDBOX,
    .args = (const fp_arg[]){ { "image", FP_STRING,
                                "A name; or 12 or more digits of its digest, for all its names",
                                .required = true },
                              { 0 } },
    .run = remove_image,
};
