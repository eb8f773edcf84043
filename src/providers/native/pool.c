#include "providers/native/pool.h"

#include "base/files.h"
#include "base/later.h"
#include "images/store.h"
#include "providers/native/channel.h"
#include "providers/native/protected.h"

enum {
    SPARES = 3,
    MOST_POOLS = 8,
};

struct fp_pool {
    GString *key;
    /* Guarded by `lock`. */
    int references;
    gint64 last_used;
    GQueue spares;
    unsigned ordering;
    fp_workspace salvaged[2 * SPARES];
    size_t salvaged_count;
    /* Set once, under `building`. */
    GMutex building;
    struct stat roots[FP_TREE_COUNT];
    fp_system_view *view;
    fp_watch *watches[FP_TREE_COUNT];
    fp_spawner *spawner;
    GStrv protected;
    char *protected_stamp;
    GStrv image_layers;
    unsigned image_removals; /* by the time that they were listed */
};

static GMutex lock;
static GQueue pools; /* most recently used first; each holds a reference */

static const char *root_of(const fp_project *project, fp_tree tree)
{
    return tree == FP_TREE_PROJECT ? project->path : project->git_dir;
}

static GString *key_for(const fp_pool_request *request)
{
    const fp_system_request *system = &request->system;
    GString *key = g_string_sized_new(512);
    fp_channel_add(key, system->project->path);
    fp_channel_add(key, system->project->git_dir);
    fp_channel_add(key, system->image);
    fp_channel_add(key, system->workdir);
    fp_channel_add(key, system->home);
    fp_channel_add(key, g_environ_getenv(system->environment, "HOME"));
    fp_channel_add(key, system->user);
    fp_channel_add(key, request->warm.key);
    fp_channel_add(key, system->is_guest ? "guest" : NULL);
    fp_channel_add(key, system->bundle ? FP_BUNDLE_PATH : NULL);
    for (const char *const *name = fp_system_view_variables; *name; name++)
        fp_channel_add(key, g_environ_getenv(system->environment, *name));
    for (char **mount = system->cached; mount && *mount; mount++)
        fp_channel_add(key, *mount);
    char **const lists[] = { system->read_only, request->hide, request->show, request->read_only };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_string_append_printf(key, "%u:", g_strv_length(lists[i]));
        for (char **item = lists[i]; *item; item++)
            fp_channel_add(key, *item);
    }
    return key;
}

static void close_watches(fp_pool *pool)
{
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        g_clear_pointer(&pool->watches[tree], fp_watch_unref);
}

static void destroy(fp_pool *pool)
{
    g_queue_clear_full(&pool->spares, (GDestroyNotify)fp_instance_free);
    while (pool->salvaged_count > 0)
        fp_workspace_discard(&pool->salvaged[--pool->salvaged_count]);
    g_clear_pointer(&pool->spawner, fp_spawner_stop);
    g_clear_pointer(&pool->view, fp_system_view_free);
    close_watches(pool);
    g_strfreev(pool->image_layers);
    g_strfreev(pool->protected);
    g_free(pool->protected_stamp);
    g_string_free(pool->key, TRUE);
    g_free(pool);
}

void fp_pool_release(fp_pool *pool)
{
    g_mutex_lock(&lock);
    bool last = --pool->references == 0;
    g_mutex_unlock(&lock);
    if (last)
        destroy(pool);
}

static void release_listed(void *pool)
{
    fp_pool_release(pool);
}

static void unlist(fp_pool *pool)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    if (g_queue_remove(&pools, pool))
        fp_later(release_listed, pool);
}

static char *stamp_protected(const fp_pool *pool, const fp_project *project)
{
    return *pool->protected
               ? fp_protected_stamp(pool->protected, project->path, pool->watches[FP_TREE_PROJECT])
               : NULL;
}

static int start_spawner(fp_pool *pool, const fp_pool_request *request, bool copy_all,
                         fp_failure_cause *cause, fp_error *err)
{
    fp_spawner_plan plan = { .request = &request->system,
                             .warm_command = request->warm.command,
                             .entries = fp_system_view_entries(pool->view),
                             .image_layers = pool->image_layers,
                             .map_tree_owners = geteuid() == 0 && !copy_all };
    close_watches(pool);
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++) {
        bool is_git_dir = tree == FP_TREE_GIT;
        char *none[] = { NULL };
        fp_watch_request watch = { .root = root_of(request->system.project, tree),
                                   .is_git_dir = is_git_dir,
                                   .copy_all = copy_all,
                                   .hide = is_git_dir ? none : request->hide,
                                   .show = is_git_dir ? none : request->show };
        if (!watch.root)
            continue;
        if (stat(watch.root, &pool->roots[tree]) < 0)
            return errno == ENOENT
                       ? fp_fail(
                             err, FP_NOT_FOUND,
                             "%s is gone; move it back, or take the changes from `forkpen diff`",
                             watch.root)
                       : fp_fail_errno(err, "open %s", watch.root);
        if (!(pool->watches[tree] = fp_watch_open(&watch, err)))
            return -1;
        plan.shims[tree] = fp_watch_shim_path(pool->watches[tree]);
    }
    g_free(pool->protected_stamp);
    pool->protected_stamp = stamp_protected(pool, request->system.project);
    pool->spawner = fp_spawner_start(&plan, cause, err);
    return pool->spawner ? 0 : -1;
}

/* A pool does not hold its image: each of its sandboxes does. */
static int read_image(fp_pool *pool, fp_system_request *system, fp_error *err)
{
    mode_t mode = 0;
    pool->image_removals = fp_image_removals();
    g_autoptr(fp_image) image = fp_image_hold(system->image, err);
    g_autoptr(fp_image_layers) layers = image ? fp_image_layers_of(image, err) : NULL;
    if (!layers)
        return -1;
    g_strfreev(pool->image_layers);
    pool->image_layers = fp_image_layers_folders(layers);
    g_autofree char *apt = fp_image_layers_resolve(layers, FP_APT_SETTINGS, &mode);
    system->has_apt = S_ISDIR(mode) && g_strcmp0(apt, FP_APT_SETTINGS) == 0;
    return 0;
}

static int build(fp_pool *pool, const fp_pool_request *request, fp_error *err)
{
    fp_failure_cause cause = FP_CAUSE_OTHER;
    fp_system_request system = request->system;
    if (system.image && read_image(pool, &system, err) < 0)
        return -1;
    g_clear_pointer(&pool->view, fp_system_view_free);
    if (!(pool->view = fp_system_view_plan(&system, err)))
        return -1;
    if (start_spawner(pool, request, false, &cause, err) == 0)
        return 0;
    return cause == FP_CAUSE_IDMAP ? start_spawner(pool, request, true, &cause, err) : -1;
}

bool fp_pool_is_current(const fp_pool *pool, const fp_project *project)
{
    if (pool->image_layers && pool->image_removals != fp_image_removals())
        return false;
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++) {
        const struct stat *then = &pool->roots[tree];
        struct stat now;
        if (pool->watches[tree] &&
            (stat(root_of(project, tree), &now) < 0 || now.st_dev != then->st_dev ||
             now.st_ino != then->st_ino || now.st_mode != then->st_mode ||
             now.st_uid != then->st_uid || now.st_gid != then->st_gid))
            return false;
    }
    g_autofree char *stamp = stamp_protected(pool, project);
    return g_strcmp0(stamp, pool->protected_stamp) == 0 && fp_spawner_is_alive(pool->spawner) &&
           fp_system_view_is_current(pool->view);
}

static fp_pool *find_or_add(const fp_pool_request *request)
{
    g_autoptr(GString) key = key_for(request);
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    GList *link = pools.head;
    while (link && !g_string_equal(((fp_pool *)link->data)->key, key))
        link = link->next;
    if (link) {
        g_queue_unlink(&pools, link);
        g_queue_push_head_link(&pools, link);
    } else {
        fp_pool *added = g_new0(fp_pool, 1);
        added->key = g_steal_pointer(&key);
        added->protected = fp_protected_paths(request->read_only);
        added->references = 1;
        g_queue_push_head(&pools, added);
        if (pools.length > MOST_POOLS)
            fp_later(release_listed, g_queue_pop_tail(&pools));
    }
    fp_pool *pool = g_queue_peek_head(&pools);
    pool->references++;
    pool->last_used = g_get_monotonic_time();
    return pool;
}

fp_pool *fp_pool_acquire(const fp_pool_request *request, fp_error *err)
{
    for (;;) {
        fp_pool *pool = find_or_add(request);
        g_mutex_lock(&pool->building);
        bool is_new = !pool->spawner;
        int status = is_new ? build(pool, request, err) : 0;
        g_mutex_unlock(&pool->building);
        if (is_new ? status == 0 : fp_pool_is_current(pool, request->system.project))
            return pool;
        unlist(pool);
        fp_pool_release(pool);
        if (status < 0)
            return NULL;
    }
}

fp_watch *fp_pool_watch(const fp_pool *pool, fp_tree tree)
{
    return pool->watches[tree];
}

static fp_instance *order(fp_pool *pool, const fp_limits *limits, const fp_lower_layers *lower,
                          fp_error *err)
{
    fp_workspace workspace = { .fd = -1,
                               .shape = { .tree_modes[FP_TREE_PROJECT] = 0755,
                                          .over_sealed_layers = lower->count > 0,
                                          .has_image = pool->image_layers != NULL } };
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        if (pool->watches[tree])
            workspace.shape.tree_modes[tree] = pool->roots[tree].st_mode;
    g_mutex_lock(&lock);
    if (pool->salvaged_count > 0 && lower->count == 0)
        workspace = pool->salvaged[--pool->salvaged_count];
    g_mutex_unlock(&lock);
    fp_lower_layers all = *lower;
    all.protected = pool->protected;
    return fp_instance_order(pool->spawner, limits, workspace, &all, err);
}

/* The other limits are set when the command starts. */
static bool built_for(const fp_instance *instance, const fp_limits *limits)
{
    const fp_limits *built = &instance->limits;
    return built->memory == limits->memory && built->pids == limits->pids &&
           built->cpus == limits->cpus;
}

static fp_instance *take_spare(fp_pool *pool, const fp_limits *limits, bool matching)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    for (GList *link = pool->spares.head; link; link = link->next) {
        fp_instance *spare = link->data;
        if (built_for(spare, limits) == matching) {
            g_queue_delete_link(&pool->spares, link);
            return spare;
        }
    }
    return NULL;
}

static bool is_usable(fp_instance *spare)
{
    fp_error ignored;
    return fp_instance_await_ready(spare, &ignored) == 0 && fp_instance_is_alive(spare);
}

int fp_pool_refresh(const fp_pool *pool, fp_instance *instance, bool shared, fp_error *err)
{
    uint64_t generation = 0;
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        generation += pool->watches[tree] ? fp_watch_generation(pool->watches[tree]) : 0;
    if (fp_workspace_refresh(&instance->workspace, generation != instance->generation, shared,
                             err) < 0)
        return -1;
    instance->generation = generation;
    return 0;
}

fp_instance *fp_pool_take(fp_pool *pool, const fp_limits *limits, const fp_lower_layers *lower,
                          bool *pooled, fp_error *err)
{
    fp_instance *instance = NULL;
    while (lower->count == 0 && (instance = take_spare(pool, limits, true)) && !is_usable(instance))
        fp_instance_free(instance);
    *pooled = instance != NULL;
    if (!instance && (instance = order(pool, limits, lower, err)) &&
        fp_instance_await_ready(instance, err) < 0)
        g_clear_pointer(&instance, fp_instance_free);
    if (instance)
        instance->limits = *limits;
    return instance;
}

static bool claim_order(fp_pool *pool)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    bool wanted = pool->spares.length + pool->ordering < SPARES && g_queue_find(&pools, pool);
    pool->ordering += wanted;
    return wanted;
}

static void order_spares(fp_pool *pool, const fp_limits *limits)
{
    fp_error ignored;
    for (bool failed = false; !failed && claim_order(pool);) {
        fp_instance *spare = order(pool, limits, &(fp_lower_layers){ 0 }, &ignored);
        g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
        pool->ordering--;
        failed = !spare;
        if (spare)
            g_queue_push_tail(&pool->spares, spare);
    }
}

static void put_by(fp_pool *pool, fp_workspace workspace)
{
    g_mutex_lock(&lock);
    bool has_room = pool->salvaged_count < G_N_ELEMENTS(pool->salvaged);
    if (has_room)
        pool->salvaged[pool->salvaged_count++] = workspace;
    g_mutex_unlock(&lock);
    if (!has_room)
        fp_workspace_discard(&workspace);
}

void fp_pool_give_back(fp_pool *pool, fp_instance *used, bool refill)
{
    fp_workspace workspace;
    fp_instance *unsuitable = refill ? take_spare(pool, &used->limits, false) : NULL;
    if (refill)
        order_spares(pool, &used->limits);
    if (!used->workspace.shape.over_sealed_layers && fp_instance_salvage(used, &workspace))
        put_by(pool, workspace);
    fp_instance_free(used);
    if (unsuitable)
        fp_instance_free(unsuitable);
}

void fp_pools_expire(gint64 idle_us)
{
    gint64 now = g_get_monotonic_time();
    g_mutex_lock(&lock);
    while (pools.tail && now - ((fp_pool *)pools.tail->data)->last_used >= idle_us)
        fp_later(release_listed, g_queue_pop_tail(&pools));
    g_mutex_unlock(&lock);
    fp_later_run();
}
