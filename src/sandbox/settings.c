#include "sandbox/settings.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "images/store.h"

#define STAND_IN_USER "forkpen"
#define STAND_IN_HOME "/home/" STAND_IN_USER
#define STAND_IN_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Inside root's sandboxes. Under uid 0, tar and the like would expect powers that nobody has. */
enum {
    STAND_IN_ID = 1000
};

static char *choose_home(const char *home)
{
    if (!home || *home != '/')
        return g_strdup(STAND_IN_HOME);
    g_autofree char *real = realpath(home, NULL);
    g_autofree char *path = real ? g_strdup(real) : g_canonicalize_filename(home, "/");
    bool taken = g_str_equal(path, "/") || g_str_equal(path, "/tmp");
    return taken ? g_strdup(STAND_IN_HOME) : g_steal_pointer(&path);
}

static char *choose_user(const char *user)
{
    bool fits_passwd = user && *user && !strpbrk(user, ":\n") && !g_str_equal(user, "root");
    return g_strdup(fits_passwd && geteuid() != 0 ? user : STAND_IN_USER);
}

static bool sets_character_type(const char *variable)
{
    return (g_str_has_prefix(variable, "LANG=") || g_str_has_prefix(variable, "LC_ALL=") ||
            g_str_has_prefix(variable, "LC_CTYPE=")) &&
           !g_str_has_suffix(variable, "=");
}

static bool is_passed_on(const char *variable)
{
    static const char *const prefixes[] = { "TERM=", "TZ=", "LANG=", "LANGUAGE=" };
    static const char *const categories[] = {
        "ALL",      "ADDRESS", "COLLATE", "CTYPE", "IDENTIFICATION", "MEASUREMENT", "MESSAGES",
        "MONETARY", "NAME",    "NUMERIC", "PAPER", "TELEPHONE",      "TIME",
    };
    /* By name, because people smuggle other things through ssh in LC_ variables. */
    for (size_t i = 0; g_str_has_prefix(variable, "LC_") && i < G_N_ELEMENTS(categories); i++)
        if (g_str_has_prefix(variable + 3, categories[i]) &&
            variable[3 + strlen(categories[i])] == '=')
            return true;
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(variable, prefixes[i]))
            return true;
    return false;
}

static GStrv select_host_variables(char **environment)
{
    GStrv selected = g_new0(char *, 1);
    for (const char *const *name = fp_system_view_variables; *name; name++) {
        const char *value = g_environ_getenv(environment, *name);
        if (value)
            selected = g_environ_setenv(selected, *name, value, TRUE);
    }
    return selected;
}

fp_settings *fp_settings_new(char **creator_environment)
{
    char **environment = creator_environment;
    fp_settings *settings = g_atomic_rc_box_new0(fp_settings);
    settings->policy = fp_policy_default();
    settings->realm = g_strdup("");
    settings->host_environment = select_host_variables(environment);
    const char *path = g_environ_getenv(environment, "PATH");
    settings->home = choose_home(g_environ_getenv(environment, "HOME"));
    settings->user = choose_user(g_environ_getenv(environment, "USER"));

    GPtrArray *variables = g_ptr_array_new();
    g_ptr_array_add(variables, g_strconcat("PATH=", path ? path : STAND_IN_PATH, NULL));
    g_ptr_array_add(variables, g_strconcat("HOME=", settings->home, NULL));
    g_ptr_array_add(variables, g_strconcat("USER=", settings->user, NULL));
    /* A git from conda, Homebrew or /usr/local would look under its own prefix. */
    g_ptr_array_add(variables, g_strdup("GIT_CONFIG_SYSTEM=/etc/gitconfig"));
    bool has_locale = false;
    for (char **variable = environment; *variable; variable++) {
        if (is_passed_on(*variable))
            g_ptr_array_add(variables, g_strdup(*variable));
        has_locale |= sets_character_type(*variable);
    }
    g_ptr_array_add(variables, NULL);
    settings->environment = (GStrv)g_ptr_array_free(variables, FALSE);
    if (!has_locale)
        settings->environment = g_environ_setenv(settings->environment, "LANG", "C.UTF-8", TRUE);
    return settings;
}

fp_settings *fp_settings_new_guest(const char *account)
{
    fp_settings *settings = fp_settings_new((char *[]){ NULL });
    settings->is_guest = true;
    g_free(settings->user);
    g_free(settings->home);
    settings->user = g_strdup(account);
    settings->home = g_strconcat("/home/", account, NULL);
    settings->environment = g_environ_setenv(settings->environment, "USER", account, TRUE);
    settings->environment = g_environ_setenv(settings->environment, "HOME", settings->home, TRUE);
    return settings;
}

const char *fp_settings_root(const fp_settings *settings)
{
    if (settings->project.path)
        return settings->project.path;
    return settings->image.workdir ? settings->image.workdir : FP_EMPTY_WORKSPACE;
}

char *fp_settings_path(const fp_settings *settings, const char *path)
{
    if (fp_path_within(path, "~"))
        return g_canonicalize_filename(path + 1 + strspn(path + 1, "/"), settings->home);
    return g_canonicalize_filename(path, fp_settings_root(settings));
}

fp_pool_request fp_settings_pool_request(const fp_settings *settings)
{
    bool is_root = geteuid() == 0, has_image = settings->image.digest;
    return (fp_pool_request){ .system = { .project = &settings->project,
                                          .image = settings->image.digest,
                                          .workdir = settings->image.workdir,
                                          .home = settings->home,
                                          .environment = settings->host_environment,
                                          .read_only = settings->read_only,
                                          .cached = settings->furnishing.mounts,
                                          .is_guest = settings->is_guest || settings->owner.tenant,
                                          .user = settings->user,
                                          .uid = has_image ? 0
                                                 : is_root ? STAND_IN_ID
                                                           : geteuid(),
                                          .gid = has_image ? 0
                                                 : is_root ? STAND_IN_ID
                                                           : getegid() },
                              .warm = settings->warm,
                              .hide = settings->hide,
                              .show = settings->show,
                              .read_only = settings->policy->paths.read_only };
}

static void clear(void *data)
{
    fp_settings *settings = data;
    g_strfreev(settings->host_environment);
    g_strfreev(settings->added_names);
    fp_project_clear(&settings->project);
    g_free(settings->image.reference);
    g_free(settings->image.digest);
    g_free(settings->image.workdir);
    g_clear_pointer(&settings->image.held, fp_image_release);
    g_free(settings->provider.name);
    g_free(settings->provider.kind);
    g_free(settings->provider.loan);
    g_strfreev(settings->provider.options);
    g_free(settings->home);
    g_free(settings->user);
    g_free(settings->soft.action);
    g_strfreev(settings->environment);
    g_strfreev(settings->read_only);
    g_strfreev(settings->hide);
    g_strfreev(settings->show);
    g_strfreev(settings->network.allow);
    g_strfreev(settings->network.made_with);
    g_strfreev(settings->network.publish);
    g_strfreev(settings->network.secrets);
    g_strfreev(settings->network.host_variables);
    g_free(settings->network.publisher);
    g_free(settings->skill.name);
    g_free(settings->skill.description);
    g_free(settings->skill.prompt);
    g_strfreev(settings->skill.grant.tools);
    g_strfreev(settings->skill.grant.disallowed);
    fp_policy_cleanup(&settings->policy);
    g_free(settings->realm);
    g_strfreev(settings->furnishing.mounts);
    g_free(settings->furnishing.requirements);
    g_clear_pointer(&settings->furnishing.pins, g_ptr_array_unref);
    g_strfreev(settings->warm.command);
    g_free(settings->warm.key);
    g_free(settings->owner.tenant);
    g_free(settings->owner.user);
    g_free(settings->owner.app);
    g_free(settings->owner.lineage);
}

fp_settings *fp_settings_ref(fp_settings *settings)
{
    return g_atomic_rc_box_acquire(settings);
}

void fp_settings_unref(fp_settings *settings)
{
    g_atomic_rc_box_release_full(settings, clear);
}

json_t *fp_settings_added_values(const fp_settings *settings)
{
    json_t *values = json_array();
    if (!settings->added_names || !*settings->added_names)
        return values;
    g_autoptr(json_t) names = fp_json_strings(settings->added_names);
    g_autoptr(json_t) added = fp_json_set(names);
    for (char **variable = settings->environment; *variable; variable++) {
        size_t length = strcspn(*variable, "=");
        if ((*variable)[length] && json_object_getn(added, *variable, length))
            json_array_append_new(values, fp_json_bytes(*variable + length + 1));
    }
    return values;
}
