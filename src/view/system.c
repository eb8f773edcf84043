#include "view/system.h"

#include <stdlib.h>

#include "base/files.h"
#include "base/id.h"
#include "base/programs.h"
#include "base/state.h"
#include "call/protocol.h"
#include "view/places.h"
#include "view/shipped.h"
#include "view/system/plan.h"

// clang-format off
const char *const fp_system_view_variables[] = {
    "PATH", "HOME", "RUSTUP_HOME", "CARGO_HOME", "XDG_CONFIG_HOME", "EMAIL", "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", NULL
};
// clang-format on

static const char *const system_folders[] = { "/usr",   "/bin",   "/sbin",   "/lib",
                                              "/lib32", "/lib64", "/libx32", NULL };

static void add_system_folders(fp_system_view *view)
{
    for (const char *const *path = system_folders; *path; path++) {
        g_autofree char *target = g_file_read_link(*path, NULL);
        if (target)
            fp_plan_add(view, FP_VIEW_LINK, *path, target);
        else if (g_file_test(*path, G_FILE_TEST_IS_DIR))
            fp_plan_add(view, FP_VIEW_SYSTEM, *path, *path);
    }
    fp_plan_conceal_credentials(view, "/usr");
    fp_plan_conceal_credentials(view, "/usr/local");
    fp_plan_add(view, FP_VIEW_CONCEAL, fp_state.path, NULL);
}

/* Links spare a mount each: what programs write to these lands in the sandbox's own /tmp. */
static void add_runtime_folders(fp_system_view *view, const fp_system_request *request)
{
    const GArray *entries = fp_system_view_entries(view);
    const char *project = request->project ? request->project->path : NULL;
    const char *git_dir = request->project ? request->project->git_dir : NULL;
    bool var_tmp_is_used = fp_path_within(request->home, "/var/tmp") ||
                           (project && fp_path_within(project, "/var/tmp")) ||
                           (git_dir && fp_path_within(git_dir, "/var/tmp"));
    for (size_t i = 0; i < entries->len; i++) {
        const fp_view_entry *entry = &g_array_index(entries, fp_view_entry, i);
        var_tmp_is_used |=
            entry->kind != FP_VIEW_CONCEAL && fp_path_within(entry->path, "/var/tmp");
    }
    if (!var_tmp_is_used)
        fp_plan_add(view, FP_VIEW_LINK, "/var/tmp", "../tmp");
    fp_plan_add(view, FP_VIEW_FOLDER, "/run", NULL);
    fp_plan_add(view, FP_VIEW_LINK, "/run/lock", "../tmp");
    fp_plan_add(view, FP_VIEW_LINK, "/run/shm", "../dev/shm");
    fp_plan_add(view, FP_VIEW_LINK, "/var/run", "../run");
    fp_plan_add(view, FP_VIEW_LINK, "/var/lock", "../run/lock");
}

static void add_host(fp_system_view *view, const fp_system_request *request)
{
    add_system_folders(view);
    fp_plan_etc(view, request);
    if (!request->is_guest) {
        fp_plan_git_identity(view, request);
        fp_plan_toolchains(view, request);
    }
    add_runtime_folders(view, request);
}

GStrv fp_system_host_paths(const fp_system_request *request)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    fp_system_view *view = fp_plan_new();
    add_system_folders(view);
    fp_plan_toolchains(view, request);
    const GArray *entries = fp_system_view_entries(view);
    for (guint i = 0; i < entries->len; i++) {
        const fp_view_entry *entry = &g_array_index(entries, fp_view_entry, i);
        if (entry->kind == FP_VIEW_SYSTEM || entry->kind == FP_VIEW_SHARE)
            g_strv_builder_add(paths, entry->source);
    }
    fp_system_view_free(view);
    return g_strv_builder_end(paths);
}

static void add_over_image(fp_system_view *view, const fp_system_request *request)
{
    fp_plan_network_files(view, request);
    /* Apt checks that it has really become another user, which in an image is only pretended. */
    if (request->has_apt)
        fp_plan_add(view, FP_VIEW_FILE, FP_APT_SETTINGS "/99forkpen",
                    "APT::Sandbox::User \"root\";\n");
    if (!request->is_guest && request->project && request->project->path)
        fp_plan_git_identity(view, request);
}

/* A copy is made once for all of a spawner's sandboxes, where a mount would cost each of them. */
static void add_program(fp_system_view *view, const char *name, const char *path)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ? self : "");
    g_autofree char *program = g_build_filename(folder, name, NULL);
    if (access(program, R_OK) == 0)
        fp_plan_add(view, FP_VIEW_COPY, path, program);
}

static void add_programs(fp_system_view *view)
{
    g_auto(GStrv) shipped = fp_shipped_files();
    for (char **path = shipped; *path; path++) {
        g_autofree char *inside = g_strconcat(FP_SHIPPED_FOLDER, strrchr(*path, '/'), NULL);
        if (!g_str_has_suffix(*path, FP_MANIFEST_SUFFIX) &&
            g_file_test(*path, G_FILE_TEST_IS_REGULAR))
            fp_plan_add(view, FP_VIEW_SHARE, inside, *path); /* too large to copy */
    }
    add_program(view, "forkpen-call", FP_CALL_PROGRAM);
    add_program(view, "forkpen-files", FP_FILES_PROGRAM);
    add_program(view, "forkpen-lua", FP_LUA_PROGRAM);
    add_program(view, "forkpen-warm.so", FP_WARM_LIBRARY);
}

static const char *objection_to_read_only(const char *path, const fp_system_request *request)
{
    const char *project = request->project ? request->project->path : NULL;
    if (fp_place_overlaps_state(path))
        return "would expose forkpen's state; name a folder beside it";
    if (fp_path_within(path, "/proc") || fp_path_within(path, "/dev") || g_str_equal(path, "/tmp"))
        return "is a place that the sandbox has its own of; name a folder elsewhere";
    if (project && fp_path_within(path, project))
        return "lies in the project, which the sandbox sees already; --show reveals a hidden file";
    return NULL;
}

static int add_read_only(fp_system_view *view, const char *path, const fp_system_request *request,
                         fp_error *err)
{
    const char *objection = objection_to_read_only(path, request);
    struct stat st;
    if (objection)
        return fp_fail(err, FP_DENIED, "--ro %s %s", path, objection);
    if (stat(path, &st) < 0)
        return fp_fail_errno(err, "share %s", path);
    if (!S_ISDIR(st.st_mode) && !S_ISREG(st.st_mode))
        return fp_fail(err, FP_INVALID_ARGS, "--ro takes a file or a folder, and %s is neither",
                       path);
    fp_plan_share(view, path, true);
    return 0;
}

static int add_cached(fp_system_view *view, const char *mount, fp_error *err)
{
    g_auto(GStrv) parts = g_strsplit(mount, ":", 2);
    fp_id key;
    if (g_strv_length(parts) != 2 || !fp_id_parse(parts[0], &key))
        return fp_fail(err, FP_CORRUPT, "the sandbox's record is damaged; remove it");
    g_autofree char *source = g_build_filename(fp_state.path, FP_CACHE_FOLDER, key.text, NULL);
    fp_plan_depend(view, source, FP_DEPENDS_ON_IDENTITY);
    if (access(source, F_OK) < 0)
        return fp_fail(err, FP_NOT_FOUND,
                       "what belongs at %s is not in this machine's cache; make another sandbox "
                       "from the same skill or app to put it back",
                       parts[1]);
    fp_plan_add(view, FP_VIEW_SHARE, parts[1], source);
    return 0;
}

static int add_requested(fp_system_view *view, const fp_system_request *request, fp_error *err)
{
    for (char **path = request->read_only; path && *path; path++)
        if (add_read_only(view, *path, request, err) < 0)
            return -1;
    for (char **mount = request->cached; mount && *mount; mount++)
        if (add_cached(view, *mount, err) < 0)
            return -1;
    return 0;
}

static int mark_projects(const fp_project *project, fp_error *err)
{
    if (project && ((project->path && fp_place_mark_project(project->path) < 0) ||
                    (project->git_dir && fp_place_mark_project(project->git_dir) < 0)))
        return fp_fail_errno(err, "write to %s", fp_state.path);
    return 0;
}

fp_system_view *fp_system_view_plan(const fp_system_request *request, fp_error *err)
{
    if (mark_projects(request->project, err) < 0)
        return NULL;
    fp_system_view *view = fp_plan_new();
    if (add_requested(view, request, err) < 0) {
        fp_system_view_free(view);
        return NULL;
    }
    if (request->image)
        add_over_image(view, request);
    else
        add_host(view, request);
    add_programs(view);
    fp_plan_finish(view, request->read_only);
    return view;
}
