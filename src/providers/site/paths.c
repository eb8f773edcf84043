/* What differs between a native sandbox's paths and variables and a place's. */
#include "base/path.h"
#include "base/programs.h"
#include "providers/site/inner.h"

const char *fp_site_folder(const fp_site *site)
{
    return site->folder;
}

static const char *usual_root(const fp_site *site, int tree)
{
    const fp_settings *settings = site->settings;
    return tree == FP_FAR_PROJECT ? fp_settings_root(settings)
           : tree == FP_FAR_HOME  ? settings->home
                                  : "/tmp";
}

/* NULL where it is the same as the usual one. */
static const char *actual_root(const fp_site *site, int tree)
{
    if (tree == FP_FAR_HOME && !site->trees[tree])
        return g_environ_getenv(site->environment, "HOME");
    /* A /tmp that is shared may hold what a command put there, unless that is out of its reach. */
    return tree == FP_FAR_TMP && !site->place.readable ? NULL : site->trees[tree];
}

static char *translate(const fp_site *site, const char *path, bool back)
{
    for (int tree = 0; tree < FP_FAR_TREE_COUNT; tree++) {
        const char *usual = usual_root(site, tree), *actual = actual_root(site, tree);
        if (actual && *actual == '/' && fp_path_within(path, back ? actual : usual))
            return g_strconcat(back ? usual : actual, path + strlen(back ? actual : usual), NULL);
    }
    return g_strdup(path);
}

char *fp_site_path(const fp_site *site, const char *path)
{
    if (g_str_equal(path, FP_FILES_PROGRAM))
        return g_build_filename(site->folder, FP_FAR_PROGRAM, NULL);
    if (fp_path_within(path, FP_USUAL_SUPPLIES))
        return g_strconcat(site->folder, "/" FP_FAR_SUPPLIES, path + strlen(FP_USUAL_SUPPLIES),
                           NULL);
    return fp_path_within(path, site->folder) ? g_strdup(path) : translate(site, path, false);
}

char *fp_site_usual_path(const fp_site *site, const char *path)
{
    return translate(site, path, true);
}

/* Those that forkpen gives every sandbox to fit this machine and its proxy. */
static bool is_for_native(const fp_settings *settings, const char *name, const char *value)
{
    static const char *const names[] = { "PATH",
                                         "HOME",
                                         "USER",
                                         "http_proxy",
                                         "HTTP_PROXY",
                                         "https_proxy",
                                         "HTTPS_PROXY",
                                         "no_proxy",
                                         "NO_PROXY",
                                         "NODE_USE_ENV_PROXY",
                                         "GIT_CONFIG_SYSTEM",
                                         NULL };
    return g_strv_contains(names, name) &&
           !g_strv_contains((const char *const *)settings->added_names, name) &&
           g_strcmp0(g_environ_getenv(settings->environment, name), value) == 0;
}

GStrv fp_site_environment(const fp_site *site, char **asked)
{
    GStrv all = g_strdupv(site->environment);
    if (site->trees[FP_FAR_HOME])
        all = g_environ_setenv(all, "HOME", site->trees[FP_FAR_HOME], TRUE);
    if (site->trees[FP_FAR_TMP] && !site->place.owns_tmp)
        all = g_environ_setenv(all, "TMPDIR", site->trees[FP_FAR_TMP], TRUE);
    all = g_environ_setenv(all, "USER", site->settings->user, FALSE);
    for (; *asked; asked++) {
        g_autofree char *name = g_strndup(*asked, strcspn(*asked, "="));
        const char *value = *asked + strlen(name) + 1;
        g_autofree char *supply =
            fp_path_within(value, FP_USUAL_SUPPLIES) ? fp_site_path(site, value) : NULL;
        if (!is_for_native(site->settings, name, value))
            all = g_environ_setenv(all, name, supply ? supply : value, TRUE);
    }
    return all;
}
