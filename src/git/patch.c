#include "git/patch.h"

#include <errno.h>
#include <git2.h>
#include <string.h>
#include <sys/stat.h>

#include "git/library.h"

enum {
    SHORT_NAME = 7
};

char *fp_git_quote(const char *prefix, const char *path)
{
    static const char special[] = "\a\b\t\n\v\f\r\"\\", letters[] = "abtnvfr\"\\";
    GString *text = g_string_new(prefix);
    for (const char *at = path; *at; at++) {
        const char *known = strchr(special, *at);
        if (known)
            g_string_append_printf(text, "\\%c", letters[known - special]);
        else if (g_ascii_isprint(*at))
            g_string_append_c(text, *at);
        else
            g_string_append_printf(text, "\\%03o", (unsigned char)*at);
    }
    if (text->len != strlen(prefix) + strlen(path))
        g_string_append_c(g_string_prepend_c(text, '"'), '"');
    return g_string_free(text, FALSE);
}

static unsigned git_mode(const fp_blob *blob)
{
    if (S_ISREG(blob->mode))
        return blob->mode & S_IXUSR ? 0100755 : 0100644;
    return blob->mode & S_IFMT;
}

static bool is_binary(const fp_blob *blob)
{
    return blob->size > 0 && (!blob->bytes || !fp_is_text(blob->bytes));
}

static int compare_lines(const fp_blob *old, const fp_blob *new, git_diff_hunk_cb on_hunk,
                         git_diff_line_cb on_line, void *context)
{
    fp_git_library_start();
    git_diff_options options = GIT_DIFF_OPTIONS_INIT;
    options.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC;
    int status = git_diff_buffers(old->size ? old->bytes->str : "", old->size, NULL,
                                  new->size ? new->bytes->str : "", new->size, NULL, &options, NULL,
                                  NULL, on_hunk, on_line, context);
    errno = EIO;
    return status == 0 ? 0 : -1;
}

static int write_hunk(const git_diff_delta *delta G_GNUC_UNUSED, const git_diff_hunk *hunk,
                      void *out)
{
    fwrite(hunk->header, 1, hunk->header_len, out);
    return -ferror(out);
}

/* The note that a last line has no newline comes as a line of its own, with no sign. */
static int write_line(const git_diff_delta *delta G_GNUC_UNUSED,
                      const git_diff_hunk *hunk G_GNUC_UNUSED, const git_diff_line *line, void *out)
{
    if (strchr(" +-", line->origin))
        fputc(line->origin, out);
    fwrite(line->content, 1, line->content_len, out);
    return -ferror(out);
}

static char *side_name(const char *prefix, const char *path, const fp_blob *blob)
{
    return blob->mode ? fp_git_quote(prefix, path) : g_strdup("/dev/null");
}

static int write_content(FILE *out, const char *path, const fp_blob *old, const fp_blob *new,
                         fp_patch_style style)
{
    g_autofree char *a = side_name("a/", path, old), *b = side_name("b/", path, new);
    if (!is_binary(old) && !is_binary(new)) {
        if (old->size == 0 && new->size == 0)
            return 0;
        /* A tab marks the end of a name that has spaces. */
        fprintf(out, "--- %s%s\n+++ %s%s\n", a, strchr(a, ' ') ? "\t" : "", b,
                strchr(b, ' ') ? "\t" : "");
        return compare_lines(old, new, write_hunk, write_line, out);
    }
    if (!style.binary)
        return fprintf(out, "Binary files %s and %s differ\n", a, b) < 0 ? -1 : 0;
    fputs("GIT binary patch\n", out);
    return fp_blob_write_literal(new, out) < 0 ? -1 : fp_blob_write_literal(old, out);
}

static void write_header(FILE *out, const char *path, unsigned old_mode, unsigned new_mode)
{
    g_autofree char *a = fp_git_quote("a/", path), *b = fp_git_quote("b/", path);
    fprintf(out, "diff --git %s %s\n", a, b);
    if (!old_mode)
        fprintf(out, "new file mode %06o\n", new_mode);
    else if (!new_mode)
        fprintf(out, "deleted file mode %06o\n", old_mode);
    else if (old_mode != new_mode)
        fprintf(out, "old mode %06o\nnew mode %06o\n", old_mode, new_mode);
}

int fp_patch_write(FILE *out, const char *path, const fp_blob *old, const fp_blob *new,
                   fp_patch_style style)
{
    static const fp_blob nothing = { .fd = -1 };
    if (old->mode && new->mode && S_ISLNK(old->mode) != S_ISLNK(new->mode))
        return fp_patch_write(out, path, old, &nothing, style) < 0
                   ? -1
                   : fp_patch_write(out, path, &nothing, new, style);
    /* Content that is neither held nor written is not worth reading for its name. */
    bool unread = !style.binary && ((old->size && !old->bytes) || (new->size && !new->bytes));
    fp_object_name from, to;
    if (!unread &&
        (fp_blob_name(old, style.sha256, &from) < 0 || fp_blob_name(new, style.sha256, &to) < 0))
        return -1;
    bool differs = unread || !g_str_equal(from.text, to.text);
    if (differs || git_mode(old) != git_mode(new))
        write_header(out, path, git_mode(old), git_mode(new));
    if (differs && !unread) {
        bool whole = style.binary && (is_binary(old) || is_binary(new));
        int digits = whole ? (int)strlen(from.text) : SHORT_NAME;
        fprintf(out, "index %.*s..%.*s", digits, from.text, digits, to.text);
        if (git_mode(old) == git_mode(new))
            fprintf(out, " %06o", git_mode(new));
        fputc('\n', out);
    }
    return (differs && write_content(out, path, old, new, style) < 0) || ferror(out) ? -1 : 0;
}

static int count_line(const git_diff_delta *delta G_GNUC_UNUSED,
                      const git_diff_hunk *hunk G_GNUC_UNUSED, const git_diff_line *line,
                      void *context)
{
    fp_line_count *count = context;
    count->added += line->origin == GIT_DIFF_LINE_ADDITION;
    count->removed += line->origin == GIT_DIFF_LINE_DELETION;
    return 0;
}

int fp_patch_count(const fp_blob *old, const fp_blob *new, fp_line_count *count)
{
    *count = (fp_line_count){ .binary = is_binary(old) || is_binary(new) };
    return count->binary ? 0 : compare_lines(old, new, NULL, count_line, count);
}
