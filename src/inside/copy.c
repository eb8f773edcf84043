#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "inside/open.h"
#include "inside/requests.h"
#include "transfer/tree.h"

int fp_answer_pack(fp_link *link, const fp_frame *request, fp_error *err)
{
    int64_t follow;
    const char *path;
    if (fp_frame_open(request, FP_FRAME_PACK, &follow, sizeof follow, &path, 1, err) < 0)
        return -1;
    if (faccessat(AT_FDCWD, path, F_OK, follow ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return fp_fail_at("copy", path, err);
    return fp_tree_send(link, path, follow, &(fp_tally){ 0 }, err) < 0
               ? -1
               : fp_link_send(link, FP_FRAME_DONE, NULL, 0, NULL, err);
}

int fp_answer_unpack(fp_link *link, const fp_frame *request, fp_error *err)
{
    const char *strings[2];
    if (fp_frame_open(request, FP_FRAME_UNPACK, NULL, 0, strings, 2, err) < 0)
        return -1;
    g_autofree char *resolved =
        g_file_test(strings[0], G_FILE_TEST_IS_SYMLINK) ? realpath(strings[0], NULL) : NULL;
    fp_destination destination = { resolved ? resolved : strings[0], strings[1] };
    umask(0);
    return fp_tree_receive(link, &destination, &(fp_tally){ 0 }, err) < 0
               ? -1
               : fp_link_send(link, FP_FRAME_DONE, NULL, 0, NULL, err);
}
