#include "rollout/lines.h"

#include <string.h>

#include "base/bom.h"

int fp_lines_open(fp_lines *lines, const char *path, size_t longest, fp_error *err)
{
    struct stat st;
    *lines = (fp_lines){ .longest = longest, .text = g_string_new(NULL) };
    fp_autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &st) < 0)
        return fp_fail_errno(err, "read %s", path);
    if (!S_ISREG(st.st_mode))
        return fp_fail(err, FP_INVALID_ARGS, "%s is not a regular file", path);
    lines->file = fdopen(fp_take_fd(&fd), "r");
    return lines->file ? 0 : fp_fail_errno(err, "read %s", path);
}

static bool read_line(fp_lines *lines)
{
    int byte;
    g_string_truncate(lines->text, 0);
    lines->offset = ftello(lines->file);
    lines->number++;
    lines->is_too_long = false;
    while ((byte = getc_unlocked(lines->file)) != EOF && byte != '\n') {
        lines->is_too_long = lines->text->len >= lines->longest;
        if (!lines->is_too_long)
            g_string_append_c(lines->text, (char)byte);
    }
    lines->has_newline = byte == '\n';
    if (lines->offset == 0)
        g_string_erase(lines->text, 0, (gssize)fp_bom_length(lines->text->str));
    return lines->has_newline || lines->text->len > 0;
}

int fp_lines_next(fp_lines *lines, fp_error *err)
{
    while (read_line(lines) && !ferror(lines->file))
        if (strspn(lines->text->str, " \t\r") < lines->text->len)
            return 1;
    return ferror(lines->file) ? fp_fail_errno(err, "read line %jd", (intmax_t)lines->number) : 0;
}

int fp_lines_at(fp_lines *lines, int64_t offset, fp_error *err)
{
    return fseeko(lines->file, offset, SEEK_SET) < 0 ? fp_fail_errno(err, "find a line")
                                                     : fp_lines_next(lines, err);
}

void fp_lines_close(fp_lines *lines)
{
    g_clear_pointer(&lines->file, fclose);
    if (lines->text)
        g_string_free(g_steal_pointer(&lines->text), TRUE);
}
