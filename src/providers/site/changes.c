/* A sandbox's changes on their way back from its place. */
#include "base/files.h"
#include "base/state.h"
#include "base/text.h"
#include "providers/site/inner.h"
#include "store/content.h"
#include "store/flatten.h"
#include "tunnel/delta.h"

enum {
    /* Even at its limit, a step may record that it deleted this many blocks' worth of entries. */
    ROOM_FOR_REMOVALS = 4 << 20
};

static int receive_trees(const fp_site *site, fp_delta_receiver *in, int layer, fp_error *err)
{
    for (int tree = 0; tree < site->tree_count; tree++) {
        const char *name = fp_far_tree_name(tree);
        fp_autoclose int root =
            mkdirat(layer, name, 0700) < 0 ? -1 : fp_open_beneath(layer, name, O_DIRECTORY, 0);
        if (root < 0)
            return fp_fail_errno(err, "create a layer in %s", fp_state.path);
        if (fp_delta_receive(in, root, err) < 0)
            return -1;
    }
    return 0;
}

static int receive_layer(fp_site *site, const fp_id *id, int64_t room, char **left_out,
                         fp_error *err)
{
    fp_autoclose int pipe = fp_site_order(site, FP_FAR_SCAN, site->confirmed ? "y" : "", err);
    if (pipe < 0)
        return -1;
    site->confirmed = false;
    fp_autoclose int layer = mkdirat(fp_state.layers_fd, id->text, 0700) < 0
                                 ? -1
                                 : fp_open_beneath(fp_state.layers_fd, id->text, O_PATH, 0);
    if (layer < 0)
        return fp_fail_errno(err, "create a layer in %s", fp_state.path);
    g_autoptr(fp_link) link = fp_link_new(pipe, -1, fp_site_await, site);
    fp_delta_receiver in = {
        link, room, fp_make_whiteout, fp_make_opaque, fp_state_give_to_sandbox, ROOM_FOR_REMOVALS
    };
    fp_frame frame;
    fp_delta_end end;
    const char *path;
    if (receive_trees(site, &in, layer, err) < 0 || fp_link_receive(link, &frame, err) < 0 ||
        fp_frame_open(&frame, FP_FRAME_DONE, &end, sizeof end, &path, 1, err) < 0)
        return -1;
    *left_out = *path ? fp_printable(path) : NULL;
    return end.changed != 0;
}

/* Only this machine's own trouble, such as a full disk, may pass. */
static bool may_pass(const fp_error *err)
{
    return err->errnum == ENOSPC || err->errnum == EDQUOT || err->errnum == EMFILE ||
           err->errnum == ENFILE || err->errnum == ENOMEM;
}

int fp_site_take(fp_site *site, const fp_id *layer, int64_t room, char **left_out, fp_error *err)
{
    int taken = receive_layer(site, layer, room, left_out, err);
    if (taken <= 0)
        fp_remove_tree(fp_state.layers_fd, layer->text);
    if (taken == 0)
        fp_site_confirm(site);
    if (taken >= 0 || may_pass(err))
        return taken;
    fp_code code = err->code == FP_TOO_LARGE ? FP_TOO_LARGE : FP_UNAVAILABLE;
    g_autofree char *why = err->errnum == EPIPE ? NULL : fp_printable(err->message);
    fp_site_lose(site, fp_site_loss(site) ? NULL : why, err);
    return fp_fail(err, code, "%s; the sandbox goes on from its last step", fp_site_loss(site));
}

void fp_site_confirm(fp_site *site)
{
    site->confirmed = true;
}
