/* A sandbox's files on their way to its place, and its changes on their way back. */
#include <fcntl.h>

#include "base/files.h"
#include "base/state.h"
#include "base/text.h"
#include "providers/site/inner.h"
#include "store/content.h"
#include "store/flatten.h"
#include "tunnel/delta.h"

/* Returns this end of a pipe whose other end went to the clerk. */
static int order(fp_site *site, fp_far_message type, fp_error *err)
{
    int ends[2];
    uint32_t confirmed = site->confirmed;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fp_fail_errno(err, "create a pipe");
    fp_autoclose int ours = ends[type == FP_FAR_LOAD], theirs = ends[type != FP_FAR_LOAD];
    if (fp_wire_send_fds(site->lines[FP_LINE_CLERK], type, &confirmed, sizeof confirmed, &theirs,
                         1) < 0)
        return fp_site_lose(site, NULL, err);
    site->confirmed = false;
    return fp_take_fd(&ours);
}

static int send_trees(fp_site *site, const fp_stack *files, fp_error *err)
{
    fp_autoclose int pipe = order(site, FP_FAR_LOAD, err);
    if (pipe < 0)
        return -1;
    g_autoptr(fp_link) link = fp_link_new(pipe, pipe, fp_site_await, site);
    for (int tree = 0; tree < site->tree_count; tree++)
        if (fp_site_send_tree(link, files, fp_far_tree_name(tree), err) < 0)
            return -1;
    return fp_link_flush(link, err);
}

int fp_site_load(fp_site *site, const fp_stack *files, fp_error *err)
{
    fp_automessage fp_message answer = { 0 };
    err->errnum = 0;
    /* A clerk that fails closes the pipe, which cannot be read, and then says why. */
    if ((send_trees(site, files, err) < 0 && err->errnum != EBADF) ||
        fp_site_hear(site, FP_LINE_CLERK, FP_FAR_LOADED, sizeof err->message, &answer, err) < 0)
        return -1;
    g_autofree char *why = fp_printable(answer.data);
    return *why ? fp_fail(err, FP_UNAVAILABLE, "the files did not reach %s: %s",
                          site->provider->shown, why)
                : 0;
}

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
    fp_autoclose int pipe = order(site, FP_FAR_SCAN, err);
    if (pipe < 0)
        return -1;
    fp_autoclose int layer = mkdirat(fp_state.layers_fd, id->text, 0700) < 0
                                 ? -1
                                 : fp_open_beneath(fp_state.layers_fd, id->text, O_PATH, 0);
    if (layer < 0)
        return fp_fail_errno(err, "create a layer in %s", fp_state.path);
    g_autoptr(fp_link) link = fp_link_new(pipe, -1, fp_site_await, site);
    fp_delta_receiver in = { link, room, fp_make_whiteout, fp_make_opaque,
                             fp_state_give_to_sandbox };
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
