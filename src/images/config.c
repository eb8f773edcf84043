#include "images/config.h"

#include <string.h>

char *fp_image_clean_path(const char *path, const char *folder)
{
    g_autofree char *whole = g_build_filename(*path == '/' ? "" : folder, path, NULL);
    return g_canonicalize_filename(whole + strspn(whole, "/"), "/");
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static GStrv read_strings(const json_t *list, bool as_variables)
{
    size_t index;
    const json_t *item;
    g_autoptr(GStrvBuilder) strings = g_strv_builder_new();
    json_array_foreach (list, index, item) {
        const char *text = json_string_value(item);
        if (text && (!as_variables || (*text != '=' && strchr(text, '='))))
            g_strv_builder_add(strings, text);
    }
    return g_strv_builder_end(strings);
}

fp_image_config fp_image_config_read(const json_t *object)
{
    const json_t *triggers = json_object_get(object, "OnBuild");
    fp_image_config config = { read_strings(json_object_get(object, "Env"), true),
                               read_strings(json_object_get(object, "Shell"), false),
                               fp_image_clean_path(text_of(object, "WorkingDir"), "/"),
                               g_strdup(text_of(object, "User")),
                               json_array_size(triggers) > 0 || json_is_true(triggers) };
    if (!g_environ_getenv(config.environment, "PATH"))
        config.environment = g_environ_setenv(config.environment, "PATH", FP_IMAGE_PATH, TRUE);
    if (!*config.shell) {
        g_strfreev(config.shell);
        config.shell = g_strdupv((char *[]){ "/bin/sh", "-c", NULL });
    }
    return config;
}

json_t *fp_image_config_write(const fp_image_config *config)
{
    return json_pack("{so so so so sb}", "Env", fp_json_strings(config->environment), "Shell",
                     fp_json_strings(config->shell), "WorkingDir", fp_json_bytes(config->workdir),
                     "User", fp_json_bytes(config->user), "OnBuild", config->has_triggers);
}

void fp_image_config_clear(fp_image_config *config)
{
    g_strfreev(config->environment);
    g_strfreev(config->shell);
    g_free(config->workdir);
    g_free(config->user);
    *config = (fp_image_config){ 0 };
}
