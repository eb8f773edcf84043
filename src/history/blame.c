#include "history/blame.h"

#include <git2.h>
#include <string.h>

#include "git/blob.h"
#include "git/library.h"

enum {
    LARGEST_TEXT = 1 << 20,
    MOST_LINES = 50000, /* each is an object in the result */
};

void fp_blame_clear(fp_blame *blame)
{
    if (blame->text)
        g_string_free(g_steal_pointer(&blame->text), TRUE);
    g_clear_pointer(&blame->origins, g_array_unref);
}

static guint count_lines(const GString *text)
{
    guint lines = text->len > 0 && text->str[text->len - 1] != '\n';
    for (size_t i = 0; i < text->len; i++)
        lines += text->str[i] == '\n';
    return lines;
}

/* Closes `fd`. */
static GString *read_text(int fd)
{
    fp_autoclose int file = fd;
    g_autoptr(GString) text = fp_content_read(file, LARGEST_TEXT);
    return fp_is_text(text) && count_lines(text) <= MOST_LINES ? g_steal_pointer(&text) : NULL;
}

typedef struct {
    const GArray *old;
    guint taken; /* of its lines */
    GArray *new;
    int64_t step;
} rewrite;

static void keep_lines(rewrite *lines, guint end)
{
    for (; lines->taken < MIN(end, lines->old->len); lines->taken++)
        g_array_append_val(lines->new, g_array_index(lines->old, int64_t, lines->taken));
}

/* A hunk that removes nothing starts at the line before it. */
static int take_hunk(const git_diff_delta *delta G_GNUC_UNUSED, const git_diff_hunk *hunk,
                     void *context)
{
    rewrite *lines = context;
    keep_lines(lines, (guint)hunk->old_start - (hunk->old_lines > 0));
    lines->taken += (guint)hunk->old_lines;
    for (int i = 0; i < hunk->new_lines; i++)
        g_array_append_val(lines->new, lines->step);
    return 0;
}

/* Takes over `text`. */
static void rewrite_as(fp_blame *blame, GString *text, int64_t step)
{
    g_auto(fp_blame) old = *blame;
    *blame = (fp_blame){ text };
    if (!text)
        return;
    if (!old.text)
        old = (fp_blame){ g_string_new(NULL), g_array_new(FALSE, FALSE, sizeof(int64_t)) };
    blame->origins = g_array_new(FALSE, TRUE, sizeof(int64_t));
    rewrite lines = { old.origins, 0, blame->origins, step };
    git_diff_options options = GIT_DIFF_OPTIONS_INIT;
    options.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC;
    options.context_lines = 0;
    fp_git_library_start();
    int status = git_diff_buffers(old.text->str, old.text->len, NULL, text->str, text->len, NULL,
                                  &options, NULL, NULL, take_hunk, NULL, &lines);
    keep_lines(&lines, G_MAXUINT);
    if (status < 0 || blame->origins->len != count_lines(text))
        fp_blame_clear(blame);
}

void fp_blame_advance(fp_blame *blame, const fp_files *files, const fp_change *change, int64_t step)
{
    /* The host may have edited the file since the last step, if it followed the host. */
    bool existed = fp_has_content(change->base.mode) && !(change->flags & FP_HIDDEN);
    rewrite_as(blame, existed ? read_text(fp_change_open_base(files, change)) : NULL, 0);
    bool exists = fp_has_content(change->mode) && change->layer;
    rewrite_as(blame, exists ? read_text(fp_change_open(change)) : NULL, step);
}
