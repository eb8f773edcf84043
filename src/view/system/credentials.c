/* The credentials that package managers keep inside their installations. */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "view/git_credentials.h"
#include "view/secrets.h"
#include "view/system/plan.h"

/* At the top of an installation, or in one of the folders after these. */
// clang-format off
static const char *const credential_names[] = {
    ".condarc", "condarc", "condarc.d", ".mambarc", ".git-credentials", ".netrc", ".npmrc", "npmrc",
    ".yarnrc", ".yarnrc.yml", "bunfig.toml", "pip.conf", ".pypirc", "uv.toml", "uv-receipt.toml",
    "pipx_metadata.json", "credentials", "credentials.toml", "auth.json", "gemrc", "gitconfig",
    "settings-security.xml", "gradle.properties", "init.d", "NuGet.Config", NULL
};
// clang-format on
static const char *const settings_folders[] = { "etc", "conf", "lib/node_modules/npm", NULL };

/* Where version managers keep further installations, and how many folders down. */
static const struct {
    const char *folder;
    int depth;
} nests[] = {
    { "versions", 1 },   { "versions/node", 1 }, { "envs", 1 },  { "installs", 2 },
    { "candidates", 2 }, { "plugins", 1 },       { "tools", 1 }, { "venvs", 1 },
};

enum {
    DEEPEST_NESTING = 3,
    LARGEST_SETTINGS = 64 << 10,
};

static void conceal(fp_system_view *view, const char *found)
{
    /* A link's target is what a mount would cover, and what has the content. */
    g_autofree char *real = realpath(found, NULL);
    if (!real || (!g_str_equal(real, found) && !g_file_test(real, G_FILE_TEST_IS_REGULAR)))
        return;
    /* Linux drops a mount whose file the host replaces. */
    fp_plan_depend(view, real, FP_DEPENDS_ON_CONTENT);
    fp_plan_add(view, FP_VIEW_CONCEAL, real, NULL);
}

/* Maven refuses to start on an empty file, and the one that it ships has logins only in comments.
 */
static bool maven_settings_are_harmless(const char *path)
{
    g_autoptr(GString) text = fp_read_file(AT_FDCWD, path, LARGEST_SETTINGS);
    for (char *open; text && (open = strstr(text->str, "<!--")) && strstr(open, "-->");)
        g_string_erase(text, open - text->str, strstr(open, "-->") + strlen("-->") - open);
    return text && !strstr(text->str, "<server>") && !strstr(text->str, "<proxy>") &&
           !strstr(text->str, "<profile>") && !strchr(text->str, '@');
}

static bool git_settings_are_harmless(const char *path)
{
    g_autoptr(GString) cleaned = g_string_new(NULL);
    return fp_git_remove_credentials(AT_FDCWD, path, cleaned) == FP_SETTINGS_HARMLESS;
}

static void conceal_unless(fp_system_view *view, const char *path,
                           bool (*is_harmless)(const char *))
{
    fp_plan_depend(view, path, FP_DEPENDS_ON_CONTENT);
    if (!is_harmless(path))
        conceal(view, path);
}

static void conceal_in(fp_system_view *view, const char *folder, fp_dependence dependence)
{
    fp_plan_depend(view, folder, dependence);
    g_auto(GStrv) names = fp_plan_list(folder);
    for (char **name = names; *name; name++) {
        bool is_checkout = g_str_equal(*name, ".git");
        g_autofree char *found =
            g_build_filename(folder, *name, is_checkout ? "config" : NULL, NULL);
        if (is_checkout)
            conceal_unless(view, found, git_settings_are_harmless);
        else if (g_str_equal(*name, "settings.xml"))
            conceal_unless(view, found, maven_settings_are_harmless);
        else if (g_strv_contains(credential_names, *name) ||
                 (fp_is_dotenv_name(*name) && g_file_test(found, G_FILE_TEST_IS_REGULAR)))
            conceal(view, found);
    }
}

static bool is_real_folder(const char *path)
{
    struct stat st;
    return lstat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

static void search_installation(fp_system_view *view, const char *prefix, int nesting);

static void search_nest(fp_system_view *view, const char *folder, int depth, int nesting)
{
    if (!is_real_folder(folder))
        return;
    if (depth == 0) {
        search_installation(view, folder, nesting + 1);
        return;
    }
    fp_plan_depend(view, folder, FP_DEPENDS_LOOSELY);
    g_auto(GStrv) names = fp_plan_list(folder);
    for (char **name = names; *name; name++) {
        g_autofree char *child = g_build_filename(folder, *name, NULL);
        search_nest(view, child, depth - 1, nesting);
    }
}

static void search_installation(fp_system_view *view, const char *prefix, int nesting)
{
    fp_dependence dependence = nesting == 0 ? FP_DEPENDS_ON_CONTENT : FP_DEPENDS_LOOSELY;
    conceal_in(view, prefix, dependence);
    for (const char *const *name = settings_folders; *name; name++) {
        g_autofree char *folder = g_build_filename(prefix, *name, NULL);
        if (is_real_folder(folder))
            conceal_in(view, folder, dependence);
    }
    for (size_t i = 0; nesting < DEEPEST_NESTING && i < G_N_ELEMENTS(nests); i++) {
        g_autofree char *folder = g_build_filename(prefix, nests[i].folder, NULL);
        search_nest(view, folder, nests[i].depth, nesting);
    }
}

void fp_plan_conceal_credentials(fp_system_view *view, const char *root)
{
    search_installation(view, root, 0);
}
