/* Finds the lines of a file that match a pattern. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "transfer/protocol.h"

typedef struct fp_pattern fp_pattern;

fp_pattern *fp_pattern_new(const char *text, const fp_find_request *request, fp_error *err);
void fp_pattern_free(fp_pattern *pattern);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_pattern, fp_pattern_free)

/* One thread's buffers, which hold one file at a time. */
typedef struct fp_scanner fp_scanner;

fp_scanner *fp_scanner_new(const fp_pattern *pattern);
void fp_scanner_free(fp_scanner *scanner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_scanner, fp_scanner_free)

typedef struct {
    const char *start, *end;
} fp_span;

/* Gives the file's text, which for a binary file is empty. Returns -1 with errno set. */
int fp_scanner_open(fp_scanner *scanner, const char *path, fp_span *text);

typedef struct {
    const char *line; /* its start */
    const char *at;
} fp_hit;

/* Returns 1 for the next line that matches, 0 if there is none, and -1 if that takes too long. */
int fp_scanner_next(fp_scanner *scanner, fp_hit *hit);
