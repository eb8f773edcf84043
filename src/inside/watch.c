/* Reports the changes in a folder until the server hangs up. */
#include <poll.h>
#include <stdalign.h>
#include <sys/inotify.h>

#include "base/files.h"
#include "base/listing.h"
#include "inside/requests.h"
#include "inside/status.h"
#include "transfer/tree.h"

enum {
    WATCHED = IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_ONLYDIR | IN_EXCL_UNLINK
};

typedef struct {
    fp_link *link;
    int inotify;
    bool is_recursive;
    GHashTable *folders; /* paths, by watch */
    GHashTable *known;   /* the paths that exist */
    uint32_t draft;      /* the cookie of the latest draft that was put in place */
} watcher;

static int add_folder(watcher *self, const char *folder, bool is_new, fp_error *err);

static int note_arrival(watcher *self, const char *path, bool is_new, fp_error *err)
{
    if (g_hash_table_add(self->known, g_strdup(path)) && is_new &&
        fp_send_status(self->link, path, FP_EVENT_CREATE, err) < 0)
        return -1;
    return self->is_recursive && fp_is_folder(path) ? add_folder(self, path, is_new, err) : 0;
}

/* What is in a new folder by now was created unheard. */
static int add_folder(watcher *self, const char *folder, bool is_new, fp_error *err)
{
    int watch = inotify_add_watch(self->inotify, folder, WATCHED);
    if (watch < 0 && errno == ENOSPC)
        return fp_fail(err, FP_TOO_LARGE,
                       "no watch is left for %s; watch less, or raise fs.inotify.max_user_watches",
                       folder);
    if (watch < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : fp_fail_errno(err, "watch %s", folder);
    g_hash_table_insert(self->folders, GINT_TO_POINTER(watch), g_strdup(folder));
    g_autoptr(GPtrArray) names = fp_sorted_names(opendir(folder));
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL);
        if (!g_str_has_prefix(names->pdata[i], FP_SPARE_PREFIX) &&
            note_arrival(self, path, is_new, err) < 0)
            return -1;
    }
    return 0;
}

static gboolean has_key_within(void *path, G_GNUC_UNUSED void *value, void *folder)
{
    return fp_path_within(path, folder);
}

static void forget_folder(watcher *self, const char *folder)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->folders);
    for (void *watch, *path; g_hash_table_iter_next(&each, &watch, &path);) {
        if (!fp_path_within(path, folder))
            continue;
        inotify_rm_watch(self->inotify, GPOINTER_TO_INT(watch));
        g_hash_table_iter_remove(&each);
    }
    g_hash_table_foreach_remove(self->known, has_key_within, (void *)folder);
}

static int report(watcher *self, const struct inotify_event *event, const char *path, fp_error *err)
{
    uint32_t mask = event->mask;
    if (mask & (IN_CREATE | IN_MOVED_TO)) {
        bool is_written =
            mask & IN_MOVED_TO && !(mask & IN_ISDIR) &&
            (event->cookie == self->draft || g_hash_table_contains(self->known, path));
        if (note_arrival(self, path, true, err) < 0)
            return -1;
        return is_written ? fp_send_status(self->link, path, FP_EVENT_WRITE, err) : 0;
    }
    if (mask & (IN_DELETE | IN_MOVED_FROM))
        g_hash_table_remove(self->known, path);
    if (mask & IN_MOVED_FROM && mask & IN_ISDIR)
        forget_folder(self, path);
    return fp_send_status(self->link, path,
                          mask & IN_MODIFY       ? FP_EVENT_WRITE
                          : mask & IN_DELETE     ? FP_EVENT_REMOVE
                          : mask & IN_MOVED_FROM ? FP_EVENT_RENAME
                                                 : FP_EVENT_CHMOD,
                          err);
}

/* The file tools write a draft and rename it, which is reported as the write that it stands for. */
static int hear(watcher *self, const struct inotify_event *event, fp_error *err)
{
    const char *folder = g_hash_table_lookup(self->folders, GINT_TO_POINTER(event->wd));
    if (event->mask & IN_Q_OVERFLOW)
        return fp_fail(err, FP_INTERRUPTED, "changes came faster than they were read; watch again");
    if (event->mask & IN_IGNORED)
        g_hash_table_remove(self->folders, GINT_TO_POINTER(event->wd));
    if (g_hash_table_size(self->folders) == 0)
        return fp_fail(err, FP_NOT_FOUND, "the folder that was watched has been removed");
    if (!folder || event->len == 0)
        return 0;
    if (g_str_has_prefix(event->name, FP_SPARE_PREFIX)) {
        self->draft = event->cookie;
        return 0;
    }
    g_autofree char *path = g_build_filename(folder, event->name, NULL);
    return report(self, event, path, err);
}

static int relay(watcher *self, fp_error *err)
{
    static alignas(struct inotify_event) char events[64 << 10];
    struct pollfd sources[] = { { self->inotify, POLLIN }, { STDIN_FILENO, POLLIN } };
    while (fp_link_flush(self->link, err) == 0) {
        if (poll(sources, G_N_ELEMENTS(sources), -1) > 0 && sources[1].revents)
            return 0;
        ssize_t size = read(self->inotify, events, sizeof events);
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const void *)(events + at);
            if (hear(self, event, err) < 0)
                return -1;
            at += (ssize_t)(sizeof *event + event->len);
        }
    }
    return -1;
}

int fp_answer_watch(fp_link *link, const fp_frame *request, fp_error *err)
{
    int64_t is_recursive;
    const char *path;
    if (fp_frame_open(request, FP_FRAME_WATCH, &is_recursive, sizeof is_recursive, &path, 1, err) <
            0 ||
        fp_require_folder(path, err) < 0)
        return -1;
    fp_autoclose int inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0 && errno == EMFILE)
        return fp_fail(err, FP_UNAVAILABLE,
                       "too many watchers are open; close some, or raise the host's "
                       "fs.inotify.max_user_instances");
    if (inotify < 0)
        return fp_fail_errno(err, "watch %s", path);
    g_autoptr(GHashTable) folders = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    watcher self = { link, inotify, is_recursive, folders, known };
    return add_folder(&self, path, false, err) < 0 || fp_link_send_end(link, err) < 0
               ? -1
               : relay(&self, err);
}
