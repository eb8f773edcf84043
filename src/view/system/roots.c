#include "view/system/roots.h"

#include <string.h>

#include "base/files.h"

// clang-format off
static const char *const managers_in_home[] = {
    ".asdf", ".bun", ".deno", ".dotnet", ".elan", ".ghcup", ".goenv", ".jenv", ".juliaup",
    ".linuxbrew", ".nodenv", ".nvm", ".opam", ".pixi", ".pyenv", ".rbenv", ".rustup", ".rvm",
    ".sdkman", ".volta", ".config/nvm", ".local/pipx", ".local/share/fnm", ".local/share/mise",
    ".local/share/pipx", ".local/share/pnpm", ".local/share/uv/python", NULL
};
// clang-format on

static const char *const managers_elsewhere[] = {
    "/nix/store", "/gnu/store",   "/home/linuxbrew/.linuxbrew",
    "/opt/pyenv", "/opt/rbenv",   "/opt/nvm",
    "/opt/asdf",  "/opt/flutter", NULL
};

/* Such a prefix can be any folder, with the user's own files beside these. */
static const char *const venv_parts[] = { "bin", "lib", "lib64", "pyvenv.cfg", NULL };
static const char *const prefix_parts[] = { "bin",     "include", "lib", "lib64",
                                            "libexec", "share",   NULL };

/* What the parent of a folder of programs holds if it is an installation. */
static const struct {
    const char *marker;
    const char *const *parts;
} markers[] = {
    { "pyvenv.cfg", venv_parts },
    { "conda-meta" },
    { "libexec/pyenv" },
    { "libexec/rbenv" },
    { "lib/jrt-fs.jar" },
    { "jre/lib/rt.jar" },
    { "bin/m2.conf" },
    { "pkg/tool" },
    { "bin/flutter" },
    { "lib/rustlib", prefix_parts },
    { "lib/node_modules", prefix_parts },
    { "lib/gcc", prefix_parts },
    { "lib/clang", prefix_parts },
    { "lib/ruby", prefix_parts },
    { "lib/perl5", prefix_parts },
    { "bin/python3-config", prefix_parts },
    { "bin/gradle", prefix_parts },
    { "bin/kotlinc", prefix_parts },
    { "bin/cmake", prefix_parts },
    { "bin/julia", prefix_parts },
};

char *fp_root_by_place(const char *folder, const char *home)
{
    for (const char *const *store = managers_elsewhere; *store; store++)
        if (fp_path_within(folder, *store))
            return g_strdup(*store);
    if (!fp_path_within(folder, home) || g_str_equal(folder, home))
        return NULL;
    for (const char *const *name = managers_in_home; *name; name++)
        if (fp_path_within(folder + strlen(home) + 1, *name))
            return g_build_filename(home, *name, NULL);
    return NULL;
}

static bool holds(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return access(path, F_OK) == 0;
}

/* The folder that would be the installation, if `folder` is where one keeps its programs. */
static char *prefix_of(const char *folder)
{
    static const char *const program_folders[] = { "bin",   "sbin",    "condabin",
                                                   "shims", "libexec", NULL };
    const char *modules = strstr(folder, "/lib/node_modules/");
    if (modules)
        return g_strndup(folder, modules - folder);
    return g_strv_contains(program_folders, strrchr(folder, '/') + 1) ? g_path_get_dirname(folder)
                                                                      : NULL;
}

fp_toolchain_root fp_root_by_content(const char *folder, bool planted)
{
    g_autofree char *prefix = prefix_of(folder);
    for (size_t i = 0; prefix && i < G_N_ELEMENTS(markers); i++)
        if ((!planted || markers[i].parts == venv_parts) && holds(prefix, markers[i].marker))
            return (fp_toolchain_root){ g_steal_pointer(&prefix), markers[i].parts };
    if (planted || !g_str_has_prefix(folder, "/opt/"))
        return (fp_toolchain_root){ 0 };
    return (
        fp_toolchain_root){ g_strndup(folder, strchrnul(folder + strlen("/opt/"), '/') - folder) };
}
