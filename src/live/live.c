#include "live/live.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/files.h"
#include "base/later.h"
#include "history/squash.h"
#include "isolate/protocol.h"
#include "limits/kernel_text.h"
#include "limits/layer_size.h"
#include "live/away.h"
#include "live/exposed.h"
#include "live/usage/breaches.h"
#include "live/usage/vigil.h"
#include "net/gateway.h"
#include "net/secrets/authority.h"
#include "providers/admission.h"

enum {
    LEAST_SPARE_FDS = 80,
    SPARE_FDS_SHARE = 16,
};

int fp_host_watch_begin(const fp_live *live, fp_host_watch *watch, fp_error *err)
{
    const fp_project *project = &live->settings->project;
    *watch = (fp_host_watch){ .git_index = -1 };
    clock_gettime(CLOCK_REALTIME_COARSE, &watch->began);
    if (live->settings->frozen || live->away)
        return 0;
    watch->git_index = fp_stack_open_index(&(fp_stack){ { project->path, project->git_dir } });
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++) {
        fp_watch *index = fp_pool_watch(live->pool, tree);
        if (index && !(watch->periods[tree] = fp_watch_begin(index, err)))
            return -1;
    }
    return 0;
}

void fp_host_watch_end(fp_host_watch *watch)
{
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        g_clear_pointer(&watch->periods[tree], fp_watch_end);
    fp_close(&watch->git_index);
}

static int check_layers(const GArray *layers, fp_error *err)
{
    for (guint i = 0; i < layers->len; i++)
        if (fp_layer_check(&g_array_index(layers, fp_id, i), err) < 0)
            return -1;
    return 0;
}

int64_t fp_sandbox_disk(const fp_sandbox *sandbox)
{
    const GArray *layers = sandbox->layers;
    guint imported = sandbox->settings->frozen && sandbox->settings->project.path;
    return !layers || layers->len <= imported
               ? 0
               : fp_layers_size(&g_array_index(layers, fp_id, imported), layers->len - imported);
}

static int take_instance(fp_live *live, const fp_pool_request *view, fp_error *err)
{
    const fp_settings *settings = live->settings;
    fp_lower_layers lower = { (const fp_id *)live->layers->data, live->layers->len,
                              settings->frozen };
    if (!(live->pool = fp_pool_acquire(view, err)) ||
        fp_host_watch_begin(live, &live->host, err) < 0)
        return -1;
    live->instance = fp_pool_take(live->pool, &settings->limits, &lower, &live->pooled, err);
    return live->instance ? 0 : -1;
}

/* A spawner that was killed looks alive until it has exited, which can be after it got an order. */
static bool drop_dead_pool(fp_live *live)
{
    if (!live->pool || fp_pool_is_current(live->pool, &live->settings->project))
        return false;
    fp_host_watch_end(&live->host);
    g_clear_pointer(&live->pool, fp_pool_release);
    return true;
}

static int mount_native(fp_live *live, const fp_sandbox *held, fp_error *err)
{
    fp_pool_request view = fp_settings_pool_request(held->settings);
    char **secrets = held->settings->network.secrets;
    if (secrets && *secrets && !(view.system.bundle = fp_authority_bundle(err)))
        return -1;
    if (take_instance(live, &view, err) < 0 &&
        (!drop_dead_pool(live) || take_instance(live, &view, err) < 0))
        return -1;
    fp_instance *instance = live->instance;
    if (!(live->gateway = fp_gateway_open(held, instance->handles, err)))
        return -1;
    if (!live->one_shot)
        fp_workspace_count_mount_points(&instance->workspace);
    fp_watchdog_target target = { .limits = &instance->limits,
                                  .cgroup = instance->cgroup,
                                  .proc_fd = instance->handles[FP_READY_PROC],
                                  .shm_fd = instance->handles[FP_READY_SHM],
                                  .segments_fd = instance->handles[FP_READY_SEGMENTS],
                                  .layer_fd = instance->workspace.fd };
    live->watchdog = fp_watchdog_new(&target, fp_sandbox_disk(held));
    return 0;
}

/* The server's open files, or 0 if they are known to be fewer than `many`. */
static int64_t count_descriptors(int64_t many)
{
    struct stat folder;
    if (stat("/proc/self/fd", &folder) == 0 && folder.st_size > 0)
        return folder.st_size;
    /* Before Linux 6.2 they have to be listed, which is too slow for every start. */
    fp_kernel_text status;
    fp_kernel_read(AT_FDCWD, "/proc/self/status", &status);
    if (fp_kernel_field(status.text, "FDSize:") < many)
        return 0;
    g_autoptr(DIR) listing = opendir("/proc/self/fd");
    int64_t count = 0;
    while (listing && fp_next_entry(listing))
        count++;
    return count;
}

/* Some stay free, so that what runs can go on, and be ended. */
static int require_descriptors(fp_error *err)
{
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    int64_t limit = (int64_t)files.rlim_cur;
    int64_t too_many = limit - MAX(LEAST_SPARE_FDS, limit / SPARE_FDS_SHARE);
    int64_t in_use = count_descriptors(too_many);
    if (in_use < too_many)
        return 0;
    return fp_fail(err, FP_FULL,
                   "the server uses %ld of its %ld open files, so no more sandboxes can run; stop "
                   "some, or start it under a higher `ulimit -Hn`",
                   in_use, limit);
}

fp_live *fp_live_mount(const fp_sandbox *held, bool one_shot, fp_error *err)
{
    if (require_descriptors(err) < 0)
        return NULL;
    g_autoptr(fp_live) live = g_atomic_rc_box_new0(fp_live);
    *live = (fp_live){ .sandbox = held->id,
                       .settings = fp_settings_ref(held->settings),
                       .layers = fp_squash_to_fit(held->layers, FP_ISOLATE_MAX_LAYERS, err),
                       .one_shot = one_shot,
                       .host.git_index = -1 };
    if (!live->layers || check_layers(live->layers, err) < 0)
        return NULL;
    if ((fp_is_native(held->settings) ? mount_native : fp_away_start)(live, held, err) < 0)
        return NULL;
    live->vigil = fp_vigil_new(&held->settings->soft);
    return g_steal_pointer(&live);
}

fp_live *fp_live_ref(fp_live *live)
{
    return g_atomic_rc_box_acquire(live);
}

static void tear_down(void *context)
{
    g_autofree fp_live *live = context;
    g_clear_pointer(&live->gateway, fp_gateway_free);
    fp_host_watch_end(&live->host);
    g_clear_pointer(&live->watchdog, fp_watchdog_free);
    g_clear_pointer(&live->vigil, fp_vigil_free);
    for (size_t i = 0; i < FP_RESOURCE_COUNT; i++)
        g_free(live->warnings[i]);
    g_clear_pointer(&live->pins, g_hash_table_unref);
    g_clear_pointer(&live->mirror, fp_mirror_free);
    if (live->away)
        fp_away_stop(live);
    if (live->instance)
        fp_pool_give_back(live->pool, live->instance, live->one_shot);
    g_clear_pointer(&live->pool, fp_pool_release);
    g_clear_pointer(&live->layers, g_array_unref);
    fp_settings_unref(live->settings);
}

static void tear_down_later(void *live)
{
    fp_later(tear_down, g_memdup2(live, sizeof(fp_live)));
}

void fp_live_unref(fp_live *live)
{
    g_atomic_rc_box_release_full(live, tear_down_later);
}

static void kill_locked(fp_live *live, const char *reason)
{
    if (!live->killed && live->away) {
        const char *loss = fp_site_loss(live->away->site);
        reason = loss ? loss : reason;
        fp_site_end_all(live->away->site);
    }
    if (!live->killed && !live->reason)
        live->reason = reason;
    live->killed = true;
    if (live->away)
        return;
    fp_instance_end(live->instance);
    fp_gateway_close(live->gateway);
}

static void keep_secrets(fp_live *live)
{
    if (!fp_live_remove_exposed(live))
        kill_locked(live, "a new secret of the project could not be hidden from the sandbox");
}

int fp_live_refresh(fp_live *live, bool shared, fp_error *err)
{
    if (live->away)
        return 0;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    if (fp_pool_refresh(live->pool, live->instance, shared, err) < 0)
        return -1;
    keep_secrets(live);
    return 0;
}

void fp_live_kill(fp_live *live, const char *reason)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    bool may_be_renaming = !live->away && !live->killed && (live->running || !live->one_shot);
    /* One that is over a limit gets no more time. */
    if (may_be_renaming && !live->broken && fp_instance_call_off_rename(live->instance)) {
        live->reason = live->reason ? live->reason : reason;
        fp_gateway_close(live->gateway);
        /* Threads that serve all tenants take this lock. */
        g_mutex_unlock(&live->lock);
        fp_instance_await_whole_folders(live->instance);
        g_mutex_lock(&live->lock);
    }
    kill_locked(live, reason);
}

bool fp_live_is_active(const fp_live *live)
{
    return live->lingering || live->resident.left_processes ||
           live->running > live->resting + (live->resident.data != NULL);
}

bool fp_live_is_quiet(fp_live *live)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    return live->killed || (live->running == 0 && !live->lingering);
}

static fp_limit judge(fp_live *live, bool measure, gint64 *due)
{
    fp_breach found = { live->away && measure ? fp_away_look(live, due) : FP_LIMIT_NONE };
    g_mutex_lock(&live->lock);
    if (live->away) {
        live->broken = live->broken ? live->broken : found.limit;
    } else if (measure && !live->killed && !live->broken &&
               g_get_monotonic_time() >= fp_watchdog_due(live->watchdog)) {
        live->broken = found.limit = fp_watchdog_check(live->watchdog);
        keep_secrets(live);
    } else if (!measure && !live->closed && !live->broken) {
        /* Also when it has been killed: the kernel may have taken init itself for memory. */
        live->broken = found.limit = fp_watchdog_verdict(live->watchdog);
    }
    if (!live->away)
        *due = live->killed ? G_MAXINT64 : fp_watchdog_due(live->watchdog);
    fp_limit broken = live->broken;
    g_mutex_unlock(&live->lock);
    if (found.limit && !live->one_shot)
        fp_breach_note(&live->sandbox, &found);
    return broken;
}

fp_limit fp_live_check_limits(fp_live *live, gint64 *due)
{
    fp_limit broken = judge(live, true, due);
    gint64 soft_due = broken ? G_MAXINT64 : fp_vigil_keep(live);
    *due = MIN(*due, soft_due);
    return broken;
}

fp_limit fp_live_enforce_limits(fp_live *live)
{
    gint64 ignored;
    fp_limit broken = judge(live, false, &ignored);
    if (broken && !live->one_shot)
        fp_live_kill(live, NULL);
    return broken;
}
