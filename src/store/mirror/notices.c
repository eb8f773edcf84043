#include "store/mirror/notices.h"

#include <stdlib.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/utsname.h>

#ifndef AT_HANDLE_FID
#define AT_HANDLE_FID AT_REMOVEDIR
#endif

enum {
    /* Of the 128 that a user has by default. */
    MOST_GROUPS = 96,
    MOST_GROUPS_FOR_SMALL_TREES = 48,
    MOST_HEARD = 1 << 17,
    OPENS_BETWEEN_READS = 1024,
    WRITES = FAN_MODIFY | FAN_CLOSE_WRITE,
    /* A write through a mapping makes no event, so an open has to count as one. */
    EVENTS = WRITES | FAN_OPEN | FAN_ATTRIB | FAN_CREATE | FAN_DELETE | FAN_MOVE,
};

typedef struct {
    guint64 handle;
    bool written;
    char name[NAME_MAX + 1]; /* in the folder with that handle; empty for the entry itself */
} notice;

struct fp_notices {
    int group;
    pid_t server;
    unsigned opens;
    bool lost;
    GHashTable *heard; /* a set of GBytes, each the used part of a notice */
};

static int groups;

/* Before Linux 6.5, overlayfs keeps what is done to an open file from the upper folder's watchers.
 */
static bool overlays_report_writes(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "6.5") >= 0;
}

fp_notices *fp_notices_new(bool large)
{
    if (g_atomic_int_get(&groups) >= (large ? MOST_GROUPS : MOST_GROUPS_FOR_SMALL_TREES) ||
        !overlays_report_writes())
        return NULL;
    int group = fanotify_init(FAN_CLOEXEC | FAN_NONBLOCK | FAN_REPORT_DFID_NAME_TARGET, O_RDONLY);
    if (group < 0)
        return NULL;
    g_atomic_int_inc(&groups);
    fp_notices notices = { group, getpid(),
                           .heard = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                                          (GDestroyNotify)g_bytes_unref, NULL) };
    return g_memdup2(&notices, sizeof notices);
}

static void *close_group(void *group)
{
    close(GPOINTER_TO_INT(group));
    g_atomic_int_add(&groups, -1);
    return NULL;
}

void fp_notices_free(fp_notices *notices)
{
    /* The kernel takes some 10 ms over it. */
    void *group = GINT_TO_POINTER(notices->group);
    GThread *closer = g_thread_try_new("unwatch", close_group, group, NULL);
    if (closer)
        g_thread_unref(closer);
    else
        close_group(group);
    g_hash_table_unref(notices->heard);
    g_free(notices);
}

int fp_notices_watch(fp_notices *notices, int folder)
{
    return fanotify_mark(notices->group, FAN_MARK_ADD, EVENTS | FAN_ONDIR | FAN_EVENT_ON_CHILD,
                         folder, NULL);
}

/* FNV-1a. Two entries with one hash are only looked at more often. */
static guint64 hash_handle(const struct file_handle *handle)
{
    guint64 hash = 0xcbf29ce484222325;
    for (unsigned i = 0; i < handle->handle_bytes; i++)
        hash = (hash ^ handle->f_handle[i]) * 0x100000001b3;
    return hash ? hash : 1;
}

guint64 fp_notices_handle(int fd)
{
    union {
        struct file_handle handle;
        char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    } named = { .handle.handle_bytes = MAX_HANDLE_SZ };
    int mount;
    return name_to_handle_at(fd, "", &named.handle, &mount, AT_EMPTY_PATH | AT_HANDLE_FID) < 0
               ? 0
               : hash_handle(&named.handle);
}

static void hear_record(fp_notices *notices, const struct fanotify_event_info_fid *record,
                        bool written)
{
    const struct file_handle *handle = (const void *)record->handle;
    const char *name = (const char *)handle->f_handle + handle->handle_bytes;
    notice heard = { hash_handle(handle), written };
    if (record->hdr.info_type == FAN_EVENT_INFO_TYPE_DFID_NAME && !g_str_equal(name, "."))
        g_strlcpy(heard.name, name, sizeof heard.name);
    g_hash_table_add(notices->heard,
                     g_bytes_new(&heard, offsetof(notice, name) + strlen(heard.name) + 1));
}

/* Returns its length. Events are aligned to four bytes only. */
static size_t hear_event(fp_notices *notices, const char *start)
{
    struct fanotify_event_metadata event;
    memcpy(&event, start, sizeof event);
    notices->lost |= (event.mask & FAN_Q_OVERFLOW) != 0;
    if (event.pid == notices->server || event.mask & FAN_ONDIR)
        event.mask &= ~(guint64)FAN_OPEN;
    for (size_t at = event.metadata_len; event.mask & EVENTS && at < event.event_len;) {
        const struct fanotify_event_info_fid *record = (const void *)(start + at);
        hear_record(notices, record, event.mask & WRITES);
        at += record->hdr.len;
    }
    return event.event_len;
}

static void read_queue(fp_notices *notices)
{
    _Alignas(8) char events[16384];
    /* Counted, because a sandbox can make events as fast as they are read. */
    for (size_t count = 0; count < MOST_HEARD;) {
        ssize_t size = TEMP_FAILURE_RETRY(read(notices->group, events, sizeof events));
        if (size < 0 && errno == EAGAIN && g_hash_table_size(notices->heard) < MOST_HEARD)
            return;
        if (size <= 0)
            break;
        for (size_t at = 0; at < (size_t)size; count++)
            at += hear_event(notices, events + at);
    }
    notices->lost = true;
    g_hash_table_remove_all(notices->heard);
}

void fp_notices_keep_up(fp_notices *notices)
{
    if (notices && ++notices->opens % OPENS_BETWEEN_READS == 0)
        read_queue(notices);
}

static gboolean deliver(void *bytes, G_GNUC_UNUSED void *value, void *known)
{
    size_t size;
    notice heard;
    const void *used = g_bytes_get_data(bytes, &size);
    memcpy(&heard, used, size);
    for (const GList *alias = fp_known_by_handle(known, heard.handle); alias; alias = alias->next) {
        fp_item *item = alias->data;
        if (*heard.name) {
            fp_item_suspect(item, heard.name);
        } else {
            fp_item_suspect(item->parent, item->name);
            item->unsure |= heard.written;
        }
    }
    return true;
}

bool fp_notices_deliver(fp_notices *notices, fp_known *known)
{
    read_queue(notices);
    g_hash_table_foreach_remove(notices->heard, deliver, known);
    bool complete = !notices->lost;
    notices->lost = false;
    return complete;
}
