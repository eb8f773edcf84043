#include "limits/kernel_text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"

bool fp_kernel_reread(int fd, fp_kernel_text *out)
{
    ssize_t size = fd < 0 ? -1 : pread(fd, out->text, sizeof out->text - 1, 0);
    out->text[MAX(size, 0)] = '\0';
    return size > 0;
}

bool fp_kernel_read(int dir, const char *path, fp_kernel_text *out)
{
    fp_autoclose int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    return fp_kernel_reread(fd, out);
}

int64_t fp_kernel_number(int dir, const char *path, int64_t fallback)
{
    fp_kernel_text file;
    char *end;
    fp_kernel_read(dir, path, &file);
    int64_t number = strtoll(file.text, &end, 10);
    return end == file.text ? fallback : number;
}

int64_t fp_kernel_field(const char *text, const char *key)
{
    for (const char *found = text; (found = strstr(found, key)); found++)
        if (found == text || found[-1] == '\n')
            return strtoll(found + strlen(key), NULL, 10);
    return 0;
}

bool fp_kernel_lists(const char *list, const char *word)
{
    g_auto(GStrv) words = g_strsplit_set(list, " ,\n", -1);
    return g_strv_contains((const char *const *)words, word);
}

int fp_kernel_write(int dir, const char *path, const char *text)
{
    fp_autoclose int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : fp_write_all(fd, text, strlen(text));
}

int fp_kernel_write_number(int dir, const char *path, int64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    return fp_kernel_write(dir, path, text);
}
