/* A private folder under Landlock, seccomp and rlimits, for machines without user namespaces. */
#include "base/files.h"
#include "base/state.h"
#include "providers/local/local.h"

/* Landlock can only allow, so what holds something to keep back is allowed piece by piece. */
static void allow_except(GStrvBuilder *readable, const char *path, const GPtrArray *kept_back)
{
    bool holds_any = false;
    for (guint i = 0; i < kept_back->len; i++) {
        if (fp_path_within(path, kept_back->pdata[i]))
            return;
        holds_any |= fp_path_within(kept_back->pdata[i], path);
    }
    if (!holds_any)
        g_strv_builder_add(readable, path);
    g_autoptr(DIR) listing = holds_any ? opendir(path) : NULL;
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));) {
        g_autofree char *inner = g_build_filename(path, entry->d_name, NULL);
        if (entry->d_type != DT_LNK)
            allow_except(readable, inner, kept_back);
    }
}

static void add_real(GPtrArray *paths, const char *path)
{
    char *real = path ? realpath(path, NULL) : NULL;
    if (real)
        g_ptr_array_add(paths, real);
}

/* The host's files that a native sandbox would be shown. */
static GStrv list_readable(const fp_place_request *request, fp_error *err)
{
    static const char *const accounts[] = {
        "/proc", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/sys/devices/system/cpu", NULL
    };
    fp_system_request asked = fp_settings_pool_request(request->settings).system;
    asked.cached = NULL; /* they are copied */
    fp_system_view *view = fp_system_view_plan(&asked, err);
    if (!view)
        return NULL;
    const GArray *entries = fp_system_view_entries(view);
    g_autoptr(GPtrArray) shown = g_ptr_array_new_with_free_func(free);
    g_autoptr(GPtrArray) kept_back = g_ptr_array_new_with_free_func(free);
    add_real(kept_back, fp_state.path);
    add_real(kept_back, asked.project->path);
    add_real(kept_back, asked.project->git_dir);
    add_real(kept_back, fp_provider_setting(request->config, "folder"));
    for (guint i = 0; i < entries->len; i++) {
        const fp_view_entry *entry = &g_array_index(entries, fp_view_entry, i);
        if (entry->kind == FP_VIEW_CONCEAL)
            add_real(kept_back, entry->path);
        else if (entry->kind == FP_VIEW_COPY || entry->kind == FP_VIEW_SYSTEM ||
                 entry->kind == FP_VIEW_SHARE)
            add_real(shown, entry->source);
    }
    fp_system_view_free(view);
    g_autoptr(GStrvBuilder) readable = g_strv_builder_new();
    g_strv_builder_addv(readable, (const char **)accounts);
    for (guint i = 0; i < shown->len; i++)
        allow_except(readable, shown->pdata[i], kept_back);
    return g_strv_builder_end(readable);
}

static int start(const fp_place_request *request, fp_place *place, fp_error *err)
{
    g_autofree char *path =
        g_strconcat("PATH=", g_environ_getenv(request->settings->environment, "PATH"), NULL);
    if (!(place->readable = list_readable(request, err)))
        return -1;
    if (geteuid() == 0) {
        place->uid = fp_state.sandbox_uid;
        place->gid = fp_state.sandbox_gid;
    }
    /* Git gives up on a file of settings that it may not read. */
    return fp_local_start(request, (char *[]){ path, "GIT_CONFIG_NOSYSTEM=1", NULL }, place, err);
}

static json_t *guarantees(G_GNUC_UNUSED const json_t *config)
{
    return json_pack("{s[] ss sb sb sb ss ss ss ss ss}", "namespaces", "capabilities", "none",
                     "no_new_privileges", 1, "seccomp", 1, "landlock", 1, "kernel", "shared",
                     "files", "changes only its own folder", "metadata", "visible",
                     "host_processes", "visible", "signals", "confined");
}

const fp_provider fp_provider_directory = {
    .name = "directory",
    .shown = "this machine",
    .options = fp_local_options,
    .network = FP_NETWORK_NONE,
    .shares_files = true,
    .on_this_host = true,
    .guarantees = guarantees,
    .start = start,
    .stop = fp_local_stop,
    .remove_orphan = fp_local_remove_orphan,
};
