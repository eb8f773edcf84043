/* Sharing of watches, their periods, and the thread that takes in events between starts. */
#include "view/watch.h"

#include <signal.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/files.h"
#include "base/order.h"
#include "view/watch/tree.h"

enum {
    /* Between rounds, so that a build on the host is taken in by the batch. */
    DRAIN_PAUSE_US = 1000,
    LONGEST_TICK_NS = 20 * 1000 * 1000,
};

struct fp_watch {
    char *key;
    unsigned references; /* guarded by the registry's lock */
    GMutex lock;
    fp_tree_index tree;
};

struct fp_watch_period {
    fp_journal journal; /* first, as the tree's list of journals is the list of periods */
    fp_watch *watch;
    GList link;
    uint64_t attic_mark;
};

static struct {
    GMutex lock;
    GHashTable *by_key;
} registry;

static struct {
    GMutex lock; /* held while draining, so that no watch ends meanwhile */
    GHashTable *watches;
    int epoll_fd;
} drainer;

static void tidy(fp_watch *watch)
{
    const fp_watch_period *oldest = g_queue_peek_head(&watch->tree.journals);
    if (oldest)
        fp_shim_clear_attic(&watch->tree.shim, oldest->attic_mark);
    else
        fp_tree_tidy(&watch->tree);
}

/* A watch that is busy is skipped, so that its walk delays no other. */
static void drain(fp_watch *watch)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&drainer.lock);
    if (g_hash_table_contains(drainer.watches, watch) && g_mutex_trylock(&watch->lock)) {
        fp_tree_catch_up(&watch->tree);
        tidy(watch);
        g_mutex_unlock(&watch->lock);
    }
}

static void *drain_forever(G_GNUC_UNUSED void *context)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (struct epoll_event ready[16];; g_usleep(DRAIN_PAUSE_US)) {
        int count = epoll_wait(drainer.epoll_fd, ready, G_N_ELEMENTS(ready), -1);
        for (int i = 0; i < count; i++)
            drain(ready[i].data.ptr);
    }
    return NULL;
}

static int start_drainer(fp_error *err)
{
    if (drainer.watches)
        return 0;
    drainer.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    GThread *thread =
        drainer.epoll_fd < 0 ? NULL : g_thread_try_new("watch", drain_forever, NULL, NULL);
    if (!thread) {
        fp_close(&drainer.epoll_fd);
        return fp_fail_errno(err, "start watching the project");
    }
    g_thread_unref(thread);
    drainer.watches = g_hash_table_new(NULL, NULL);
    return 0;
}

static int start_draining(fp_watch *watch, fp_error *err)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&drainer.lock);
    struct epoll_event interest = { .events = EPOLLIN, .data.ptr = watch };
    if (start_drainer(err) < 0)
        return -1;
    if (watch->tree.events_fd >= 0 &&
        epoll_ctl(drainer.epoll_fd, EPOLL_CTL_ADD, watch->tree.events_fd, &interest) < 0)
        return fp_fail_errno(err, "start watching the project");
    g_hash_table_add(drainer.watches, watch);
    return 0;
}

static void free_watch(fp_watch *watch)
{
    g_mutex_lock(&drainer.lock);
    if (drainer.watches)
        g_hash_table_remove(drainer.watches, watch);
    g_mutex_unlock(&drainer.lock);
    fp_tree_clear(&watch->tree);
    g_mutex_clear(&watch->lock);
    g_free(watch->key);
    g_free(watch);
}

static char *key_of(const fp_watch_request *request)
{
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%d%d %zu:%s", request->is_git_dir, request->copy_all,
                    strlen(request->root), request->root);
    for (char **glob = request->hide; glob && *glob; glob++)
        g_string_append_printf(key, " hide %zu:%s", strlen(*glob), *glob);
    for (char **path = request->show; path && *path; path++)
        g_string_append_printf(key, " show %zu:%s", strlen(*path), *path);
    return g_string_free(key, FALSE);
}

static fp_watch *find_or_create(const fp_watch_request *request, fp_error *err)
{
    g_autofree char *key = key_of(request);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry.lock);
    if (!registry.by_key)
        registry.by_key = g_hash_table_new(g_str_hash, g_str_equal);
    fp_watch *watch = g_hash_table_lookup(registry.by_key, key);
    if (!watch) {
        watch = g_new0(fp_watch, 1);
        watch->key = g_steal_pointer(&key);
        g_mutex_init(&watch->lock);
        if (fp_tree_init(&watch->tree, request, err) < 0 || start_draining(watch, err) < 0) {
            free_watch(watch);
            return NULL;
        }
        g_hash_table_insert(registry.by_key, watch->key, watch);
    }
    watch->references++;
    return watch;
}

static int prepare(fp_watch *watch, fp_error *err)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    return watch->tree.needs_walk ? fp_tree_prepare(&watch->tree, err) : 0;
}

fp_watch *fp_watch_open(const fp_watch_request *request, fp_error *err)
{
    fp_watch *watch = find_or_create(request, err);
    if (watch && prepare(watch, err) < 0)
        g_clear_pointer(&watch, fp_watch_unref);
    return watch;
}

void fp_watch_unref(fp_watch *watch)
{
    if (!watch)
        return;
    g_mutex_lock(&registry.lock);
    bool was_last = --watch->references == 0;
    if (was_last)
        g_hash_table_remove(registry.by_key, watch->key);
    g_mutex_unlock(&registry.lock);
    if (was_last)
        free_watch(watch);
}

const char *fp_watch_shim_path(const fp_watch *watch)
{
    return watch->tree.shim.path;
}

/*
 * Without events only file times can tell, and they advance in ticks, perhaps of a server's clock.
 * Once the tick of the newest change has passed, every later change has a higher time.
 */
static int64_t first_time_after(int64_t newest)
{
    for (int64_t ahead;
         (ahead = newest - fp_clock_now(CLOCK_REALTIME_COARSE)) >= 0 && ahead < LONGEST_TICK_NS;)
        g_usleep(DRAIN_PAUSE_US);
    bool counts_whole_seconds = newest % FP_NS_PER_SECOND == 0;
    return MIN(newest + !counts_whole_seconds, fp_clock_now(CLOCK_REALTIME_COARSE));
}

fp_watch_period *fp_watch_begin(fp_watch *watch, fp_error *err)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    fp_tree_index *tree = &watch->tree;
    fp_journal journal = { .doubt_from = fp_clock_now(CLOCK_REALTIME_COARSE),
                           .began = fp_clock_now(CLOCK_REALTIME) };
    if (fp_tree_prepare(tree, err) < 0)
        return NULL;
    if (tree->is_blind) {
        tree->generation++;
        fp_path_record_give_up(&journal.changed);
        journal.doubt_from = first_time_after(tree->newest_change);
    }
    fp_watch_period *period = g_new(fp_watch_period, 1);
    *period = (fp_watch_period){ journal, watch, { .data = period }, tree->shim.attic_next };
    g_queue_push_tail_link(&tree->journals, &period->link);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) counting = g_mutex_locker_new(&registry.lock);
    watch->references++;
    return period;
}

void fp_watch_end(fp_watch_period *period)
{
    if (!period)
        return;
    fp_watch *watch = period->watch;
    g_mutex_lock(&watch->lock);
    g_queue_unlink(&watch->tree.journals, &period->link);
    tidy(watch);
    g_mutex_unlock(&watch->lock);
    fp_journal_clear(&period->journal);
    g_free(period);
    fp_watch_unref(watch);
}

void fp_watch_catch_up(fp_watch_period *period)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&period->watch->lock);
    fp_tree_catch_up(&period->watch->tree);
}

uint64_t fp_watch_generation(fp_watch *watch)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    return watch->tree.generation;
}

GStrv fp_watch_changed_paths(fp_watch_period *period)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&period->watch->lock);
    const fp_journal *journal = &period->journal;
    GHashTable *changed = journal->changed.paths;
    g_autofree char **paths =
        changed ? (char **)g_hash_table_get_keys_as_array(changed, NULL) : NULL;
    return g_strdupv(paths);
}

int64_t fp_watch_lost_track(fp_watch_period *period)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&period->watch->lock);
    const fp_journal *journal = &period->journal;
    if (journal->root_replaced)
        return 1;
    return journal->changed.overflowed ? MAX(journal->doubt_from, 1) : 0;
}

bool fp_watch_touched_since(fp_watch_period *period, const char *path, int64_t time)
{
    return fp_times_raise_doubt(period->watch->tree.root_path, path, time);
}

bool fp_watch_touched(fp_watch_period *period, const char *path)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&period->watch->lock);
    return fp_journal_touched(&period->journal, period->watch->tree.root_path, path);
}

bool fp_watch_hidden(fp_watch_period *period, const char *path)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&period->watch->lock);
    const fp_tree_index *tree = &period->watch->tree;
    const fp_path_record *revealed = &period->journal.revealed;
    const char *rest;
    if (fp_node_is_hidden(fp_node_nearest(tree->root, path, &rest)))
        return true;
    return revealed->overflowed ? fp_secret_judge(tree->rules, path, false) != FP_SECRET_NO
                                : fp_path_record_covers(revealed, path);
}

static void collect_hidden(G_GNUC_UNUSED void *name, void *value, void *paths)
{
    const fp_node *node = value;
    if (fp_node_is_hidden(node))
        g_ptr_array_add(paths, fp_node_path(node));
    if (node->children && node->in_shim)
        g_hash_table_foreach(node->children, collect_hidden, paths);
}

GStrv fp_watch_hidden_paths(fp_watch *watch, size_t limit)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    fp_tree_catch_up(&watch->tree);
    collect_hidden(NULL, watch->tree.root, paths);
    g_ptr_array_sort(paths, fp_order_strings);
    g_ptr_array_set_size(paths, (int)MIN(limit, paths->len));
    g_ptr_array_add(paths, NULL);
    return (GStrv)g_ptr_array_free(paths, FALSE);
}
