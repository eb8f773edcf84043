#include "store/mirror/passes.h"

enum {
    LARGE_TREE = 1000
};

fp_mirror *fp_mirror_new(int layer_fd, int proc_fd)
{
    fp_mirror *mirror = g_new(fp_mirror, 1);
    *mirror = (fp_mirror){ .layer = layer_fd, .proc = proc_fd };
    fp_known_init(&mirror->known);
    return mirror;
}

void fp_mirror_free(fp_mirror *mirror)
{
    if (!mirror)
        return;
    g_clear_pointer(&mirror->notices, fp_notices_free);
    fp_known_clear(&mirror->known);
    g_free(mirror);
}

void fp_mirror_stop_watching(fp_mirror *mirror)
{
    g_clear_pointer(&mirror->notices, fp_notices_free);
    mirror->unwatchable = true;
}

static void catch_up(fp_mirror *mirror)
{
    if (mirror->notices) {
        mirror->stale |= !fp_notices_deliver(mirror->notices, &mirror->known);
    } else if (!mirror->unwatchable) {
        mirror->notices = fp_notices_new(mirror->size >= LARGE_TREE);
        mirror->stale = true;
    }
}

int fp_mirror_take(fp_mirror *mirror, const fp_id *layer, fp_error *err)
{
    catch_up(mirror);
    if (fp_mirror_scan(mirror) < 0 || (mirror->due && fp_mirror_copy(mirror, layer) < 0))
        return fp_fail_errno(err, "copy what the sandbox wrote");
    return mirror->due;
}

void fp_mirror_confirm(fp_mirror *mirror)
{
    fp_known_settle(&mirror->known);
    mirror->due = false;
}
