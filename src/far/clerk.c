#include "far/clerk.h"

#include <fts.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>

#include "base/files.h"
#include "base/wire.h"
#include "far/scan.h"
#include "tunnel/delta.h"
#include "tunnel/protocol.h"

enum {
    REST_PER_WALK = 20
};

static int line;
static const char *folder;
static char **trees;
static pthread_t thread;
static fp_index *recorded[FP_FAR_TREE_COUNT], *latest[FP_FAR_TREE_COUNT];
static _Atomic int64_t scanned_disk;

static void forget(fp_index **indexes)
{
    for (int tree = 0; tree < FP_FAR_TREE_COUNT; tree++)
        g_clear_pointer(&indexes[tree], fp_index_free);
}

static void confirm(void)
{
    forget(recorded);
    memcpy(recorded, latest, sizeof latest);
    memset(latest, 0, sizeof latest);
}

/* With no link it only takes note of what is there. */
static int scan_all(fp_link *link, fp_error *err)
{
    g_autoptr(GString) left_out = g_string_new(NULL);
    fp_scan scan = { link, left_out };
    forget(latest);
    for (int tree = 0; trees[tree]; tree++)
        if (!(latest[tree] = fp_scan_tree(&scan, trees[tree], recorded[tree], err)))
            return -1;
    scanned_disk = scan.disk;
    return link ? fp_link_send(link, FP_FRAME_DONE, &(fp_delta_end){ scan.changed },
                               sizeof(fp_delta_end), FP_FRAME_STRINGS(left_out->str), err)
                : 0;
}

/* A command may have left a link on the way, and the clerk is not confined. */
static int open_supplies(const char *relative)
{
    g_autofree char *path = g_build_filename(FP_FAR_SUPPLIES, relative, NULL);
    g_auto(GStrv) names = g_strsplit(path, "/", 0);
    int at = open(folder, O_DIRECTORY | O_CLOEXEC);
    for (char **name = names; at >= 0 && *name && **name; name++) {
        fp_autoclose int parent = at;
        mkdirat(parent, *name, 0755);
        at = openat(parent, *name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return at;
}

/* Takes over `opened`. */
static int fill(fp_link *link, int opened, const char *shown, fp_error *err)
{
    fp_autoclose int root = opened;
    return root < 0 ? fp_fail_errno(err, "open %s", shown)
                    : fp_delta_receive(&(fp_delta_receiver){ link, INT64_MAX }, root, err);
}

static int load(const fp_message *request, fp_error *err)
{
    g_autoptr(fp_link) link = fp_link_new(request->fds[0], -1, NULL, NULL);
    if (request->type == FP_FAR_SUPPLY)
        return fill(link, open_supplies(request->data), "the folder for supplies", err);
    for (char **tree = trees; *tree; tree++)
        if (fill(link, open(*tree, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), *tree, err) < 0)
            return -1;
    if (scan_all(NULL, err) < 0)
        return -1;
    confirm();
    return 0;
}

static void send_changes(int pipe)
{
    fp_error err, ignored;
    g_autoptr(fp_link) link = fp_link_new(-1, pipe, NULL, NULL);
    if (scan_all(link, &err) < 0)
        fp_link_send(link, FP_FRAME_FAILED, &(int64_t){ err.code }, sizeof(int64_t),
                     FP_FRAME_STRINGS(err.message), &ignored);
    fp_link_flush(link, &ignored);
}

static void *serve(G_GNUC_UNUSED void *nothing)
{
    for (;;) {
        fp_error err;
        fp_automessage fp_message request = { 0 };
        if (fp_wire_receive(line, PATH_MAX, &request) < 0 || request.fd_count != 1)
            return NULL;
        if (request.type != FP_FAR_SCAN) {
            size_t size = load(&request, &err) < 0 ? strlen(err.message) : 0;
            fp_wire_send(line, FP_FAR_LOADED, err.message, size);
            continue;
        }
        if (*request.data)
            confirm();
        send_changes(request.fds[0]);
    }
}

int fp_clerk_start(int socket, const char *place, char **roots)
{
    folder = place;
    line = socket;
    trees = roots;
    errno = pthread_create(&thread, NULL, serve, NULL);
    return errno ? -1 : 0;
}

void fp_clerk_stop(void)
{
    shutdown(line, SHUT_RDWR);
    pthread_join(thread, NULL);
}

static int64_t measure_disk(void)
{
    int64_t bytes = 0;
    FTS *walk = fts_open(trees, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_D)
            bytes += entry->fts_statp->st_blocks * 512;
    if (walk)
        fts_close(walk);
    return bytes;
}

int64_t fp_clerk_unscanned_disk(void)
{
    static int64_t scanned_then = -1, grown;
    static gint64 next_walk;
    gint64 start = g_get_monotonic_time();
    int64_t scanned = scanned_disk;
    if (start >= next_walk) {
        grown = measure_disk() - scanned;
        scanned_then = scanned;
        next_walk = start + (g_get_monotonic_time() - start) * REST_PER_WALK;
    }
    return scanned == scanned_then ? MAX(grown, 0) : 0;
}
