#include "images/credentials.h"

#include "base/files.h"
#include "base/host_program.h"
#include "base/json.h"
#include "base/stopping.h"

#define HUB "docker.io"
#define HUB_LOGIN "https://index.docker.io/v1/"

enum {
    LARGEST_FILE = 1 << 20
};

void fp_image_credentials_clear(fp_image_credentials *credentials)
{
    g_clear_pointer(&credentials->basic, g_free);
    g_clear_pointer(&credentials->refresh_token, g_free);
    g_clear_pointer(&credentials->failed_helper, g_free);
}

/* NULL for an empty one too. */
static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text ? text : NULL;
}

static void take_from_helper(const json_t *given, fp_image_credentials *found)
{
    const char *user = text_of(given, "Username"), *secret = text_of(given, "Secret");
    if (!user || !secret)
        return;
    g_autofree char *both = g_strconcat(user, ":", secret, NULL);
    if (g_str_equal(user, "<token>"))
        found->refresh_token = g_strdup(secret);
    else
        found->basic = g_base64_encode((const guchar *)both, strlen(both));
}

/* A registry's own helper goes over the one for all, also if it is "" for none. */
static void ask_helper(const json_t *file, const char *host, char **environment,
                       fp_image_credentials *found)
{
    fp_error ignored;
    const char *server = g_str_equal(host, HUB) ? HUB_LOGIN : host;
    const json_t *helpers = json_object_get(file, "credHelpers");
    const char *name =
        json_object_get(helpers, server) ? text_of(helpers, server) : text_of(file, "credsStore");
    if (!name || strchr(name, '/'))
        return;
    g_autofree char *program = g_strconcat("docker-credential-", name, NULL);
    fp_host_program helper = { (char *[]){ program, "get", NULL },
                               environment,
                               .umask = 077,
                               .input = server,
                               .max_output = LARGEST_FILE,
                               .interruptions = { { fp_stopping_fd(), POLLIN } } };
    g_auto(fp_host_answer) answer = { 0 };
    bool has_run = fp_host_program_ask(&helper, &answer, &ignored) == 0;
    g_autoptr(json_t) given =
        has_run && answer.status == 0 ? json_loads(answer.output->str, 0, NULL) : NULL;
    take_from_helper(given, found);
    if (!given && !(has_run && g_str_has_prefix(answer.output->str, "credentials not found")) &&
        !found->failed_helper)
        found->failed_helper = g_steal_pointer(&program);
}

/* A key is a host, or a URL or repository on it. The longest that covers the image counts. */
static void take_from_file(const json_t *file, const fp_image_reference *image,
                           fp_image_credentials *found)
{
    g_autofree char *whole = g_strconcat(image->host, "/", image->repository, NULL);
    const char *key;
    size_t longest = 0;
    json_t *entry, *best = NULL;
    json_object_foreach (json_object_get(file, "auths"), key, entry) {
        const char *scheme_end = strstr(key, "://"), *start = scheme_end ? scheme_end + 3 : key;
        g_autofree char *place = g_strndup(start, strcspn(start, scheme_end ? "/" : ""));
        const char *covered = g_str_equal(place, "index." HUB) ? HUB : place;
        if ((text_of(entry, "auth") || text_of(entry, "identitytoken")) &&
            strlen(covered) > longest && fp_path_within(whole, covered)) {
            best = entry;
            longest = strlen(covered);
        }
    }
    found->basic = g_strdup(text_of(best, "auth"));
    found->refresh_token = g_strdup(text_of(best, "identitytoken"));
}

bool fp_image_can_log_in(const fp_image_credentials *found)
{
    return found->basic || found->refresh_token;
}

fp_image_credentials fp_image_credentials_find(const fp_image_reference *image, char **environment)
{
    static const char *const places[][2] = { { "REGISTRY_AUTH_FILE", NULL },
                                             { "XDG_RUNTIME_DIR", "containers/auth.json" },
                                             { "DOCKER_CONFIG", "config.json" },
                                             { "HOME", ".docker/config.json" } };
    fp_image_credentials found = { 0 };
    for (size_t i = 0; !fp_image_can_log_in(&found) && i < G_N_ELEMENTS(places); i++) {
        const char *start = g_environ_getenv(environment, places[i][0]);
        if (!start || *start != '/')
            continue;
        g_autofree char *path = g_build_filename(start, places[i][1], NULL);
        g_autoptr(GString) text = fp_read_file(AT_FDCWD, path, LARGEST_FILE);
        g_autoptr(json_t) file = text ? json_loadb(text->str, text->len, 0, NULL) : NULL;
        ask_helper(file, image->host, environment, &found);
        if (!fp_image_can_log_in(&found))
            take_from_file(file, image, &found);
        if (g_str_equal(places[i][0], "DOCKER_CONFIG")) /* It replaces the last. */
            break;
    }
    return found;
}
