#include "providers/docker/login.h"

#include "base/json.h"
#include "images/credentials.h"

static void add_password(json_t *login, const char *basic)
{
    gsize size;
    g_autofree char *decoded = (char *)g_base64_decode(basic, &size);
    g_autofree char *both = g_strndup(decoded, size);
    const char *colon = strchrnul(both, ':');
    json_object_set_new(login, "username", json_stringn(both, (size_t)(colon - both)));
    json_object_set_new(login, "password", json_string(*colon ? colon + 1 : ""));
}

static char *header_for(const char *host, const fp_image_credentials *found)
{
    g_autoptr(json_t) login =
        json_pack("{ss ss*}", "serveraddress", host, "identitytoken", found->refresh_token);
    if (found->basic)
        add_password(login, found->basic);
    g_autofree char *text = fp_json_text(login, JSON_COMPACT);
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    /* In base64's alphabet for URLs, but padded. */
    return g_strconcat("X-Registry-Auth: ", g_strdelimit(g_strdelimit(encoded, "+", '-'), "/", '_'),
                       NULL);
}

char *fp_docker_login(const char *image, char **environment)
{
    fp_error ignored;
    g_auto(fp_image_reference) reference = { 0 };
    if (fp_image_reference_parse(image, &reference, &ignored) < 0 ||
        reference.kind != FP_IMAGE_IN_REGISTRY)
        return NULL;
    fp_image_credentials found = fp_image_credentials_find(&reference, environment);
    char *header = fp_image_can_log_in(&found) ? header_for(reference.host, &found) : NULL;
    fp_image_credentials_clear(&found);
    return header;
}
