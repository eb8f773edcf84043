#include "fronts/mcp/image.h"

#include <string.h>

#include "base/units.h"

enum {
    /* 4 MiB as base64: models take no more than 5 MB. */
    LARGEST_IMAGE = 3 << 20,
    SIGNATURE_CHARACTERS = 16,
};

static bool has_image_name(const char *path)
{
    static const char *const endings[] = { ".png", ".jpg", ".jpeg", ".gif", ".webp", NULL };
    const char *dot = path ? strrchr(path, '.') : NULL;
    g_autofree char *ending = dot ? g_ascii_strdown(dot, -1) : NULL;
    return ending && g_strv_contains(endings, ending);
}

bool fp_mcp_ask_for_image(const char *tool, const json_t *given, json_t *args)
{
    static const char *const shaping[] = { "start_line", "end_line", "offset", "encoding" };
    if (!g_str_equal(tool, "read_file") ||
        !has_image_name(json_string_value(json_object_get(given, "path"))))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(shaping); i++)
        if (json_object_get(given, shaping[i]) && !json_is_null(json_object_get(given, shaping[i])))
            return false;
    json_object_update_new(args,
                           json_pack("{ss si}", "encoding", "base64", "max_bytes", LARGEST_IMAGE));
    return true;
}

/* From the bytes, since a model's API refuses the whole conversation over a wrong type. */
static const char *type_of(const char *base64)
{
    static const struct {
        const char *type, *signature;
        size_t offset;
    } formats[] = {
        { "image/png", "\x89PNG\r\n\x1a\n" },
        { "image/jpeg", "\xff\xd8\xff" },
        { "image/gif", "GIF8" },
        { "image/webp", "WEBP", 8 },
    };
    guchar head[SIGNATURE_CHARACTERS] = { 0 };
    g_base64_decode_step(base64, strnlen(base64, SIGNATURE_CHARACTERS), head, &(gint){ 0 },
                         &(guint){ 0 });
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (!memcmp(head + formats[i].offset, formats[i].signature, strlen(formats[i].signature)))
            return formats[i].type;
    return NULL;
}

/* It has no structured content, which some clients would show in place of the picture. */
json_t *fp_mcp_image_result(const json_t *read)
{
    json_t *data = json_object_get(read, "content");
    if (!json_is_string(data))
        return NULL;
    const char *type = type_of(json_string_value(data));
    if (type && !json_is_true(json_object_get(read, "truncated")))
        return json_pack("{s[{ss sO ss}] sb}", "content", "type", "image", "data", data, "mimeType",
                         type, "isError", false);
    json_t *refusal =
        type ? json_sprintf("The picture is too large: scale it down to %s at most.",
                            fp_format_size(LARGEST_IMAGE).text)
             : json_string("Despite its name the file is no picture; read it with start_line 1.");
    return json_pack("{s[{ss so}] sb}", "content", "type", "text", "text", refusal, "isError",
                     true);
}

static void take_figure(json_t *forms, const char *name, json_t *blocks, size_t *room)
{
    json_t *data = json_object_get(forms, name);
    const char *text = json_string_value(data);
    if (!text)
        return;
    const char *type = strlen(text) <= *room ? type_of(text) : NULL;
    *room -= type ? strlen(text) : 0;
    if (type)
        json_array_append_new(
            blocks, json_pack("{ss sO ss}", "type", "image", "data", data, "mimeType", type));
    json_object_set_new(forms, name, json_string(type ? "(attached)" : "(left out)"));
}

json_t *fp_mcp_take_figures(json_t *result)
{
    size_t index, room = LARGEST_IMAGE / 3 * 4;
    json_t *forms, *blocks = json_array();
    json_array_foreach (json_object_get(result, "results"), index, forms) {
        take_figure(forms, "png", blocks, &room);
        take_figure(forms, "jpeg", blocks, &room);
    }
    return blocks;
}
