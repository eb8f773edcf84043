#include "view/places.h"

#include <fnmatch.h>
#include <string.h>

#include "base/files.h"
#include "base/state.h"

/* Holds an empty file for each project, named by the SHA-256 of its path. */
#define PROJECT_MARKS "projects"

/* Refused themselves; what lies in them is fine. */
static const char *const shared_folders[] = {
    "/",          "/home",      "/media",       "/media/*",
    "/mnt",       "/opt",       "/srv",         "/tmp",
    "/var",       "/var/home",  "/var/lib",     "/var/lib/*",
    "/var/local", "/var/opt",   "/var/tmp",     "/usr/local/src",
    "/usr/src",   "/run/media", "/run/media/*", NULL
};

/* Refused with all that lies in them, but for the folders after these. */
static const char *const system_trees[] = { "/bin",         "/boot",      "/dev",    "/etc",
                                            "/gnu",         "/lib",       "/lib32",  "/lib64",
                                            "/libx32",      "/nix",       "/proc",   "/run",
                                            "/sbin",        "/snap",      "/sys",    "/usr",
                                            "/var/backups", "/var/cache", "/var/db", "/var/log",
                                            "/var/mail",    "/var/spool", NULL };
static const char *const work_areas[] = { "/usr/src", "/usr/local/src", "/run/media", NULL };

/* Relative to a home folder. */
// clang-format off
static const char *const credential_folders[] = {
    ".aws", ".azure", ".config/gcloud", ".config/gh", ".config/google-chrome", ".config/chromium",
    ".config/op", ".config/rclone", ".config/sops", ".docker", ".gnupg", ".kube",
    ".local/share/keyrings", ".mozilla", ".oci", ".password-store", ".pki", ".ssh", ".terraform.d",
    ".thunderbird", NULL
};
// clang-format on
/* These hold credentials at their top, beside things that may be shared. */
static const char *const tool_folders[] = { ".cargo",  ".claude", ".codex", ".gem",
                                            ".gradle", ".m2",     NULL };

static bool within_any(const char *path, const char *const *folders)
{
    for (; *folders; folders++)
        if (fp_path_within(path, *folders))
            return true;
    return false;
}

static bool is_system_folder(const char *folder)
{
    for (const char *const *pattern = shared_folders; *pattern; pattern++)
        if (fnmatch(*pattern, folder, FNM_PATHNAME) == 0)
            return true;
    return within_any(folder, system_trees) && !within_any(folder, work_areas);
}

/* What follows the home folder in `path`, anyone's; NULL if it lies in none. */
static const char *after_home(const char *path, const char *home)
{
    if (home && !g_str_equal(home, "/") && fp_path_within(path, home))
        return path + strlen(home);
    if (fp_path_within(path, "/root"))
        return path + strlen("/root");
    const char *homes = g_str_has_prefix(path, "/var/home/") ? path + strlen("/var") : path;
    return g_str_has_prefix(homes, "/home/") ? strchrnul(homes + strlen("/home/"), '/') : NULL;
}

static bool touches_credentials(const char *in_home)
{
    for (const char *const *folder = credential_folders; *folder; folder++)
        if (fp_path_within(*folder, in_home))
            return true;
    return within_any(in_home, credential_folders) || g_strv_contains(tool_folders, in_home);
}

bool fp_place_overlaps_state(const char *path)
{
    return fp_path_within(path, fp_state.path) || fp_path_within(fp_state.path, path);
}

const char *fp_place_objection(const char *folder, const char *home)
{
    const char *rest = after_home(folder, home);
    if (is_system_folder(folder) && !(rest && *rest))
        return "is a system folder";
    if (rest && !*rest)
        return "is a home folder";
    if (home && fp_path_within(home, folder))
        return "holds the home folder";
    if (rest && touches_credentials(rest + 1))
        return "holds credentials";
    if (fp_place_overlaps_state(folder))
        return "holds forkpen's state";
    return NULL;
}

static char *mark_of(const char *folder)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, folder, -1);
    return g_build_filename(PROJECT_MARKS, digest, NULL);
}

int fp_place_mark_project(const char *folder)
{
    g_autofree char *mark = mark_of(folder);
    if (mkdirat(fp_state.fd, PROJECT_MARKS, 0700) < 0 && errno != EEXIST)
        return -1;
    return mknodat(fp_state.fd, mark, S_IFREG | 0600, 0) < 0 && errno != EEXIST ? -1 : 0;
}

bool fp_place_was_project(const char *folder)
{
    g_autofree char *mark = mark_of(folder);
    return faccessat(fp_state.fd, mark, F_OK, 0) == 0 || errno != ENOENT;
}
