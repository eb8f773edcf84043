#include "base/files.h"
#include "inside/requests.h"
#include "inside/walk.h"

static int send_entry(fp_link *link, const fp_found *found, fp_error *err)
{
    struct stat st;
    if (lstat(found->path, &st) < 0)
        st = (struct stat){ .st_mode = DTTOIF(found->type) };
    g_autofree char *target = S_ISLNK(st.st_mode) ? g_file_read_link(found->path, NULL) : NULL;
    fp_entry_frame entry = { st.st_mode, st.st_size, found->ignored };
    return fp_link_send(link, FP_FRAME_ENTRY, &entry, sizeof entry,
                        FP_FRAME_STRINGS(found->path, target ? target : ""), err);
}

int fp_answer_list(fp_link *link, const fp_frame *request, fp_error *err)
{
    fp_find_request page;
    const char *no_pattern;
    g_autoptr(fp_finder) finder = fp_finder_new(request, &page, &no_pattern, err);
    if (!finder)
        return -1;
    fp_found found;
    for (int64_t index = 0; fp_finder_next(finder, &found); index++) {
        if (index == page.offset + page.limit)
            return fp_finder_finish(finder, link, true, err);
        if (index >= page.offset && send_entry(link, &found, err) < 0)
            return -1;
    }
    return fp_finder_finish(finder, link, false, err);
}
