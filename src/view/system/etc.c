/* The sandbox's /etc: generated accounts and host names, and an allowlist of the host's files. */
#include <fnmatch.h>
#include <string.h>

#include "base/files.h"
#include "view/system/plan.h"

enum {
    NOBODY = 65534,
    DEEPEST_COPY = 6,
};

/* Globs, one name at a time. Only what is known to hold no credential belongs here. */
static const char *const copied[] = {
    /* The C library and the system's identity */
    "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld-musl-*", "localtime", "timezone",
    "locale.alias", "locale.conf", "gai.conf", "host.conf", "protocols", "services", "rpc",
    "networks", "netconfig", "os-release", "lsb-release", "debian_version", "fedora-release",
    "redhat-release", "system-release", "arch-release", "alpine-release", "shells",
    /* Terminals and file types */
    "inputrc", "terminfo", "mime.types", "magic", "magic.mime", "manpath.config", "man_db.conf",
    "groff", "papersize", "xml/catalog",
    /* TLS */
    "ssl/openssl.cnf", "ssl/cert.pem", "ssl/ca-bundle.pem", "pki/tls/openssl.cnf",
    "pki/tls/openssl.d", "pki/tls/cert.pem", "pki/tls/certs/ca-bundle*.crt",
    "pki/tls/certs/ca-certificates.crt", "pki/java/cacerts", "crypto-policies/back-ends",
    "crypto-policies/config", "gnutls/config",
    /* Languages */
    "python2*", "python3*", "matplotlibrc", "maven/m2.conf", "maven/logging", "m2.conf", "fpc*.cfg",
    "gnucobol", "R/Renviron", "R/Makeconf", "R/ldpaths", "R/javaconf", "R/repositories", "clang",
    "dotnet", "ocamlfind.conf", "dpkg/origins", NULL
};

/* These hold too many entries to copy before a first run. */
// clang-format off
static const char *const mounted[] = {
    "alternatives", "ssl/certs", "pki/ca-trust/extracted", "ca-certificates/extracted", "fonts",
    "java", "java-*", "java[0-9]*", "texmf", NULL
};
// clang-format on

static void copy_entry(fp_system_view *view, const char *path, int depth);

static void copy_folder(fp_system_view *view, const char *path, int depth)
{
    g_auto(GStrv) names = fp_plan_list(path);
    fp_plan_add(view, FP_VIEW_FOLDER, path, NULL);
    for (char **name = names; *name; name++) {
        g_autofree char *child = g_build_filename(path, *name, NULL);
        copy_entry(view, child, depth + 1);
    }
}

/* Whoever starts the sandbox, it gets only what every user of the host can read. */
static bool is_public(const struct stat *st)
{
    mode_t needed = S_ISDIR(st->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    return (S_ISDIR(st->st_mode) || S_ISREG(st->st_mode)) && (st->st_mode & needed) == needed;
}

/* A link stays one: programs read the time zone's name from it, and it can reveal nothing. */
static bool copy_link(fp_system_view *view, const char *path)
{
    g_autofree char *target = g_file_read_link(path, NULL);
    if (target)
        fp_plan_add(view, FP_VIEW_LINK, path, target);
    return target != NULL;
}

static void copy_entry(fp_system_view *view, const char *path, int depth)
{
    struct stat st;
    if (lstat(path, &st) < 0 || (S_ISLNK(st.st_mode) && copy_link(view, path)))
        return;
    fp_plan_depend(view, path, FP_DEPENDS_LOOSELY);
    if (is_public(&st) && S_ISREG(st.st_mode))
        fp_plan_add(view, FP_VIEW_COPY, path, path);
    else if (is_public(&st) && depth < DEEPEST_COPY)
        copy_folder(view, path, depth);
}

static void mount_entry(fp_system_view *view, const char *path, int depth)
{
    struct stat st;
    if (lstat(path, &st) < 0 || !S_ISDIR(st.st_mode) || !is_public(&st)) {
        copy_entry(view, path, depth);
        return;
    }
    fp_plan_add(view, FP_VIEW_SYSTEM, path, path);
    g_autofree char *passwords = g_build_filename(path, "management/jmxremote.password", NULL);
    if (access(passwords, F_OK) == 0)
        fp_plan_add(view, FP_VIEW_CONCEAL, passwords, NULL);
}

typedef void entry_planner(fp_system_view *view, const char *path, int depth);

static void plan_matches(fp_system_view *view, const char *folder, char **names,
                         const char *pattern, entry_planner *plan)
{
    const char *rest = strchrnul(pattern, '/');
    g_autofree char *first = g_strndup(pattern, rest - pattern);
    for (; *names; names++) {
        if (fnmatch(first, *names, 0) != 0)
            continue;
        g_autofree char *path = g_build_filename(folder, *names, NULL);
        struct stat st;
        if (!*rest) {
            plan(view, path, 0);
        } else if (stat(path, &st) == 0 && is_public(&st)) {
            fp_plan_depend(view, path, FP_DEPENDS_LOOSELY);
            g_auto(GStrv) children = fp_plan_list(path);
            plan_matches(view, path, children, rest + 1, plan);
        }
    }
}

static void add_accounts(fp_system_view *view, const fp_system_request *request)
{
    g_autofree char *user = g_strdelimit(g_strdup(request->user), ":\n", '_');
    g_autofree char *home = g_strdelimit(g_strdup(request->home), ":\n", '_');
    g_autoptr(GString) passwd = g_string_new(NULL);
    g_autoptr(GString) group = g_string_new(NULL);
    g_string_printf(passwd, "%s:x:%u:%u::%s:%s\n", user, request->uid, request->gid, home,
                    access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh");
    g_string_printf(group, "%s:x:%u:\n", user, request->gid);
    bool root_is_free = !g_str_equal(user, "root");
    if (request->uid != 0 && root_is_free)
        g_string_append(passwd, "root:x:0:0::/root:/bin/sh\n");
    if (request->gid != 0 && root_is_free)
        g_string_append(group, "root:x:0:\n");
    /* Every owner that the sandbox's namespace does not map shows as this one. */
    if (request->uid != NOBODY)
        g_string_append(passwd, "nobody:x:65534:65534::/nonexistent:/bin/false\n");
    if (request->gid != NOBODY)
        g_string_append(group, "nogroup:x:65534:\n");
    fp_plan_add(view, FP_VIEW_FILE, "/etc/passwd", passwd->str);
    fp_plan_add(view, FP_VIEW_FILE, "/etc/group", group->str);
}

void fp_plan_network_files(fp_system_view *view, const fp_system_request *request)
{
    fp_plan_add(view, FP_VIEW_FILE, "/etc/hostname", "forkpen\n");
    fp_plan_add(view, FP_VIEW_FILE, "/etc/hosts",
                "127.0.0.1\tlocalhost\n127.0.1.1\tforkpen\n::1\tlocalhost ip6-localhost\n");
    fp_plan_add(view, FP_VIEW_FILE, "/etc/resolv.conf", "");
    if (request->bundle)
        fp_plan_add(view, FP_VIEW_FILE, FP_BUNDLE_PATH, request->bundle);
    fp_plan_add(view, FP_VIEW_LINK, "/etc/mtab", "../proc/self/mounts");
}

void fp_plan_etc(fp_system_view *view, const fp_system_request *request)
{
    add_accounts(view, request);
    fp_plan_network_files(view, request);
    fp_plan_add(view, FP_VIEW_FILE, "/etc/nsswitch.conf",
                "passwd: files\ngroup: files\nhosts: files\nnetworks: files\n"
                "protocols: files\nservices: files\nrpc: files\n");
    fp_plan_depend(view, "/etc", FP_DEPENDS_ON_CONTENT);
    g_auto(GStrv) names = fp_plan_list("/etc");
    for (const char *const *pattern = copied; *pattern; pattern++)
        plan_matches(view, "/etc", names, *pattern, copy_entry);
    for (const char *const *pattern = mounted; *pattern; pattern++)
        plan_matches(view, "/etc", names, *pattern, mount_entry);
}
