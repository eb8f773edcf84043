#include "base/files.h"
#include "inside/draft.h"
#include "inside/open.h"
#include "inside/requests.h"
#include "transfer/tree.h"

int fp_answer_write(fp_link *link, const fp_frame *request, fp_error *err)
{
    fp_write_request how;
    const char *path;
    if (fp_frame_open(request, FP_FRAME_WRITE, &how, sizeof how, &path, 1, err) < 0)
        return -1;
    g_autoptr(fp_draft) draft = fp_draft_new(path, err);
    if (!draft || fp_content_receive(link, draft->file, path, err) < 0)
        return -1;
    G_GNUC_UNUSED fp_autoclose int turn = fp_take_turn(path);
    fp_write_done done = { fp_draft_commit(draft, &how, err), !draft->exists };
    return done.size < 0 ? -1 : fp_link_send(link, FP_FRAME_DONE, &done, sizeof done, NULL, err);
}

static int create_file(fp_link *link, const char *stage, const fp_frame *frame, fp_error *err)
{
    fp_entry_frame entry;
    const char *strings[2];
    if (fp_frame_open(frame, FP_FRAME_ENTRY, &entry, sizeof entry, strings, 2, err) < 0)
        return -1;
    g_autofree char *name = g_strdup(strings[0]), *path = g_build_filename(stage, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    fp_autoclose int file =
        g_mkdir_with_parents(folder, ACCESSPERMS) < 0 ? -1 : open(path, flags, (mode_t)entry.mode);
    if (file < 0 && (errno == EEXIST || errno == ENOTDIR))
        return fp_fail(err, FP_INVALID_ARGS,
                       "%s clashes with another of the files; each path is one file or a folder",
                       name);
    return file < 0 ? fp_fail_errno(err, "create %s", name)
                    : fp_content_receive(link, file, name, err);
}

static int refuse_taken(const char *name, fp_error *err)
{
    return fp_fail(err, FP_ALREADY_EXISTS,
                   "%s exists already; choose another name, or use write_file", name);
}

static int fill_and_rename(fp_link *link, const char *stage, const char *name, fp_error *err)
{
    for (fp_frame frame;;) {
        if (fp_link_receive(link, &frame, err) < 0)
            return -1;
        if (frame.type == FP_FRAME_END)
            break;
        if (create_file(link, stage, &frame, err) < 0)
            return -1;
    }
    if (renameat2(AT_FDCWD, stage, AT_FDCWD, name, RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EEXIST ? refuse_taken(name, err) : fp_fail_errno(err, "create %s", name);
}

int fp_answer_create(fp_link *link, const fp_frame *request, fp_error *err)
{
    const char *name;
    fp_spare_name stage = fp_spare_name_new();
    if (fp_frame_open(request, FP_FRAME_CREATE, NULL, 0, &name, 1, err) < 0)
        return -1;
    if (faccessat(AT_FDCWD, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return refuse_taken(name, err);
    if (mkdir(stage.text, ACCESSPERMS) < 0)
        return fp_fail_at("create", name, err);
    if (fill_and_rename(link, stage.text, name, err) == 0)
        return fp_link_send(link, FP_FRAME_DONE, NULL, 0, NULL, err);
    fp_remove_tree(AT_FDCWD, stage.text);
    return fp_fail_prefix(err, "nothing was created");
}
