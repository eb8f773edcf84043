#include "live/mounted.h"

#include <signal.h>

#include "base/files.h"
#include "base/later.h"
#include "live/away.h"
#include "live/pins.h"
#include "live/usage/monitor.h"
#include "live/usage/vigil.h"
#include "live/visit.h"

enum {
    MOST_WARM = 4,
    WARM_US = G_USEC_PER_SEC / 2,
    /* Init, the shell's keeper, its porter and the shell. */
    PROCESSES_OF_AN_IDLE_SHELL = 4,
};

typedef struct {
    fp_id sandbox;
    gint64 since;
} warm_entry;

static GMutex lock;
static GHashTable *by_id;
static GQueue warm; /* oldest first */
static bool shut;

static const fp_step background = { "background", "(processes left running)", .overlapped = true };

fp_live *fp_mounted_find(const fp_sandbox *held)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return by_id ? g_hash_table_lookup(by_id, held->id.text) : NULL;
}

static void set_warm(const fp_id *sandbox, bool is_warm)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (GList *link = warm.head; link; link = link->next) {
        if (g_str_equal(((warm_entry *)link->data)->sandbox.text, sandbox->text)) {
            g_free(link->data);
            g_queue_delete_link(&warm, link);
            break;
        }
    }
    warm_entry entry = { *sandbox, g_get_monotonic_time() };
    if (is_warm)
        g_queue_push_tail(&warm, g_memdup2(&entry, sizeof entry));
}

static bool has_visits(fp_live *live)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    return live->visits != NULL;
}

static bool is_idle(fp_live *live)
{
    return !has_visits(live) && fp_live_is_quiet(live);
}

static bool is_waiting_keeper(int proc, const char *pid)
{
    g_autofree char *path = g_strconcat(pid, "/comm", NULL);
    g_autoptr(GString) name = fp_read_file(proc, path, 64);
    return name && g_str_equal(name->str, FP_KEEPER_NAME G_STRINGIFY(FP_WAITING_KEEPER) "\n");
}

static bool holds_only_the_shell(fp_live *live)
{
    if (!live->resident.data || has_visits(live))
        return false;
    if (live->away) {
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
        return !fp_live_is_active(live) && !live->resting;
    }
    unsigned processes = 0;
    g_autoptr(DIR) listing = fp_open_listing(live->instance->handles[FP_READY_PROC], "");
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));)
        processes +=
            g_ascii_isdigit(*entry->d_name) && !is_waiting_keeper(dirfd(listing), entry->d_name);
    return processes <= PROCESSES_OF_AN_IDLE_SHELL;
}

static bool is_in_use(fp_live *live)
{
    return !is_idle(live) && !holds_only_the_shell(live);
}

static void forget(fp_live *live)
{
    g_mutex_lock(&live->lock);
    live->closed = true;
    g_mutex_unlock(&live->lock);
    if (live->resident.data)
        live->resident.release(g_steal_pointer(&live->resident.data));
    set_warm(&live->sandbox, false);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_hash_table_remove(by_id, live->sandbox.text);
}

void fp_mounted_drop(fp_sandbox *held, const char *reason)
{
    fp_live *live = fp_mounted_find(held);
    if (live) {
        fp_live_kill(live, reason);
        forget(live);
    }
}

/* The commands that are running, as one line; NULL if there is none. */
static char *describe_visits(fp_live *live, const char **tool, unsigned *count)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    GString *line = g_string_new(NULL);
    for (GList *link = g_list_last(live->visits); link; link = link->prev) {
        const fp_visit *visit = link->data;
        if (visit->tool) {
            g_string_append(g_string_append(line, *count ? " & " : ""), visit->command);
            *tool = visit->tool;
            ++*count;
        }
    }
    return g_string_free(line, *count == 0);
}

static int record_so_far(fp_live *live, fp_sandbox *held, bool last, fp_error *err)
{
    g_auto(fp_step_result) result = { 0 };
    fp_recording recording = { background, .last = last };
    const char *tool = NULL;
    unsigned count = 0;
    g_autofree char *commands = describe_visits(live, &tool, &count);
    if (commands)
        recording.step.command = commands;
    if (commands && last) {
        recording.always = true;
        recording.step = (fp_step){ tool, commands, 128 + SIGKILL, .overlapped = count > 1 };
    }
    return fp_live_record(live, held, &recording, &result, err);
}

int fp_mounted_settle(fp_sandbox *held, fp_error *err)
{
    fp_live *live = fp_mounted_find(held);
    return live ? record_so_far(live, held, false, err) : 0;
}

int fp_mounted_close(fp_sandbox *held, const char *reason, fp_error *err)
{
    fp_live *live = fp_mounted_find(held);
    if (!live)
        return 0;
    bool was_running = is_in_use(live);
    fp_live_kill(live, reason);
    /* On failure it stays, so that what it wrote can be recorded once there is room. */
    if ((live->away || live->instance->workspace.fd >= 0) &&
        record_so_far(live, held, true, err) < 0)
        return -1;
    forget(live);
    return was_running;
}

void fp_mounted_outdate(fp_sandbox *held)
{
    fp_live *live = fp_mounted_find(held);
    if (live)
        live->outdated = true;
}

fp_live *fp_mounted_in_use(const fp_sandbox *held)
{
    fp_live *live = fp_mounted_find(held);
    return live && is_in_use(live) ? live : NULL;
}

static bool is_dead(fp_live *live)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    return live->killed || !fp_instance_is_alive(live->instance) ||
           (live->away && fp_site_loss(live->away->site));
}

/* What it was built from has changed, and nothing would be lost by building it again. */
static bool should_remount(fp_live *live)
{
    /* What broke a limit a moment ago must not be laid on the next command. */
    if (fp_live_enforce_limits(live) || is_dead(live))
        return true;
    if (!live->outdated && (live->away || fp_pool_is_current(live->pool, &live->settings->project)))
        return false;
    return !is_in_use(live);
}

static fp_live *mount(const fp_sandbox *held, fp_error *err)
{
    g_autoptr(fp_live) live = fp_live_mount(held, false, err);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (live && shut)
        fp_error_set(err, FP_UNAVAILABLE, "the server is stopping; try again");
    if (!live || shut)
        return NULL;
    if (!by_id)
        by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)fp_live_unref);
    g_hash_table_insert(by_id, live->sandbox.text, live);
    return g_steal_pointer(&live);
}

static int refresh_for_reading(fp_live *live, const fp_sandbox *held, fp_error *err)
{
    g_auto(fp_host_watch) now = { .git_index = -1 };
    if (fp_host_watch_begin(live, &now, err) < 0 || fp_live_refresh(live, true, err) < 0)
        return -1;
    fp_pins_follow_host(live, held);
    return 0;
}

fp_live *fp_mounted_enter(fp_sandbox *held, bool to_write, fp_error *err)
{
    fp_live *live = fp_mounted_find(held);
    if (live && should_remount(live)) {
        if (fp_mounted_close(held, "the sandbox was mounted anew", err) < 0)
            return NULL;
        live = NULL;
    }
    if (!live)
        return mount(held, err);
    set_warm(&held->id, false);
    int status =
        to_write ? record_so_far(live, held, false, err) : refresh_for_reading(live, held, err);
    /* The refresh may have found that the shell's own folder is stale. */
    if (status == 0 && live->outdated && !fp_mounted_in_use(held))
        return fp_mounted_enter(held, to_write, err);
    return status < 0 ? NULL : live;
}

static bool take_coldest(gint64 warm_before, fp_id *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    const warm_entry *oldest = g_queue_peek_head(&warm);
    if (!oldest || (warm.length <= MOST_WARM && oldest->since >= warm_before))
        return false;
    *sandbox = oldest->sandbox;
    g_free(g_queue_pop_head(&warm));
    return true;
}

static void cool_down(G_GNUC_UNUSED void *nothing)
{
    fp_error ignored;
    for (fp_id id; take_coldest(g_get_monotonic_time() - WARM_US, &id);) {
        g_autoptr(fp_sandbox) held = fp_sandbox_hold(id.text, &ignored);
        fp_live *live = held ? fp_mounted_find(held) : NULL;
        if (live && is_idle(live))
            fp_mounted_close(held, "the sandbox was idle", &ignored);
    }
}

static void keep_warm(const fp_id *sandbox)
{
    set_warm(sandbox, true);
    fp_later(cool_down, NULL);
}

static void mount_ahead(void *context)
{
    fp_error ignored;
    g_autofree fp_id *id = context;
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(id->text, &ignored);
    if (held && held->state == FP_READY && !fp_mounted_find(held) && mount(held, &ignored))
        keep_warm(id);
}

int fp_mounted_leave(fp_sandbox *held, fp_error *err)
{
    fp_live *live = fp_mounted_find(held);
    if (!live || has_visits(live))
        return 0;
    if (!fp_live_is_quiet(live))
        return fp_monitor_start(live, err);
    if (!live->killed && (live->away || !fp_live_may_have_written(live))) {
        fp_vigil_rest(live->vigil);
        if (!live->away)
            keep_warm(&held->id);
        return live->away ? fp_mounted_settle(held, err) : 0;
    }
    if (!live->away)
        fp_later(mount_ahead, g_memdup2(&held->id, sizeof held->id));
    return fp_mounted_close(held, "nothing was left running", err) < 0 ? -1 : 0;
}

GPtrArray *fp_mounted_all(void)
{
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)fp_live_unref);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_autoptr(GList) values = by_id ? g_hash_table_get_values(by_id) : NULL;
    for (GList *link = values; link; link = link->next)
        g_ptr_array_add(all, fp_live_ref(link->data));
    return all;
}

bool fp_mounted_any_busy(void)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_autoptr(GList) all = by_id ? g_hash_table_get_values(by_id) : NULL;
    guint resting = warm.length;
    /* A place that is being spoken to has the lock. */
    for (GList *link = all; link; link = link->next) {
        fp_live *live = link->data;
        if (live->away && g_mutex_trylock(&live->lock)) {
            resting += !live->visits && !live->running && !live->lingering;
            g_mutex_unlock(&live->lock);
        }
    }
    return g_list_length(all) > resting;
}

void fp_mounted_expire(void)
{
    cool_down(NULL);
    fp_later_run();
}

static bool shell_is_unused(fp_live *live, gint64 since)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    if (live->away)
        return live->away->last_used < since;
    return live->resident.last_used > 0 && live->resident.last_used < since;
}

void fp_mounted_retire_shells(gint64 idle_us)
{
    fp_error ignored;
    g_autoptr(GPtrArray) all = fp_mounted_all();
    for (guint i = 0; i < all->len; i++) {
        fp_live *live = all->pdata[i];
        if (!shell_is_unused(live, g_get_monotonic_time() - idle_us))
            continue;
        g_autoptr(fp_sandbox) held = fp_sandbox_hold(live->sandbox.text, &ignored);
        if (held && fp_mounted_find(held) == live &&
            (holds_only_the_shell(live) || (live->away && is_idle(live))))
            fp_mounted_close(held, "the sandbox was idle", &ignored);
    }
}

void fp_mounted_shut_down(void)
{
    fp_error ignored;
    g_mutex_lock(&lock);
    shut = true;
    g_mutex_unlock(&lock);
    g_autoptr(GPtrArray) all = fp_mounted_all();
    for (guint i = 0; i < all->len; i++) {
        const fp_live *live = all->pdata[i];
        g_autoptr(fp_sandbox) held = fp_sandbox_hold(live->sandbox.text, &ignored);
        if (held && fp_mounted_close(held, "the server was stopped", &ignored) < 0)
            fp_mounted_drop(held, NULL);
    }
}

bool fp_mounted_is_shut(void)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return shut;
}
