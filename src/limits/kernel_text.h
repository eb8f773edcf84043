/* The small text files of /proc and of cgroups. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Room for any one of them that is read here. */
typedef struct {
    char text[8192];
} fp_kernel_text;

/* These leave the text empty and return false if there is nothing to read. */
bool fp_kernel_read(int dir, const char *path, fp_kernel_text *out);
bool fp_kernel_reread(int fd, fp_kernel_text *out);

/* The number that a file holds, or `fallback` if it holds none, as with "max". */
int64_t fp_kernel_number(int dir, const char *path, int64_t fallback);

/* The number on the line that starts with `key`, or 0. */
int64_t fp_kernel_field(const char *text, const char *key);

/* Whether `word` is in a list separated by spaces or commas. */
bool fp_kernel_lists(const char *list, const char *word);

/* Return -1 with errno set. */
int fp_kernel_write(int dir, const char *path, const char *text);
int fp_kernel_write_number(int dir, const char *path, int64_t number);
