/* Reads JSON Lines a line at a time, in bounded memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/files.h"

typedef struct {
    FILE *file;
    size_t longest;
    GString *text;  /* without its newline; only its start if it is too long */
    int64_t offset; /* where it begins */
    int64_t number; /* from 1, unless there was a seek */
    bool is_too_long, has_newline;
} fp_lines;

int fp_lines_open(fp_lines *lines, const char *path, size_t longest, fp_error *err);

/* 1 with the next line that is not blank; 0 at the end. */
int fp_lines_next(fp_lines *lines, fp_error *err);

/* The same from an earlier line's offset. */
int fp_lines_at(fp_lines *lines, int64_t offset, fp_error *err);

void fp_lines_close(fp_lines *lines);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_lines, fp_lines_close)
