/*
 * No system call puts a nameless file in place of another, so a draft has a name for a moment. A
 * link of that name in the scratch folder leads the next server to it.
 */
#include "base/draft.h"

#include <stdio.h>

#include "base/files.h"
#include "base/id.h"
#include "base/state.h"

#define PREFIX ".forkpen-draft-"

int fp_draft_publish(int file, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_strconcat(PREFIX, fp_id_new().text, NULL);
    g_autofree char *draft = g_build_filename(folder, name, NULL);
    if (fsync(file) < 0)
        return -1;
    /* A full state folder is a good reason to export, and none to refuse. */
    bool is_noted = symlinkat(folder, fp_state.scratch_fd, name) == 0;
    int status = linkat(AT_FDCWD, fp_name_of_fd(file).text, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) < 0
                     ? -1
                     : rename(draft, path);
    int cause = errno;
    unlink(draft);
    if (is_noted)
        unlinkat(fp_state.scratch_fd, name, 0);
    errno = cause;
    return status;
}

void fp_draft_discard(const char *note)
{
    if (!g_str_has_prefix(note, PREFIX))
        return;
    fp_autoclose int folder = openat(fp_state.scratch_fd, note, O_PATH | O_DIRECTORY | O_CLOEXEC);
    unlinkat(folder, note, 0);
}
