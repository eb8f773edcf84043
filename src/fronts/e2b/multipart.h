/*
 * Reads multipart/form-data as it arrives. libmicrohttpd's reader does not say where one part ends
 * and the next begins, which an empty file needs.
 */
#pragma once

#include "base/error.h"

typedef struct {
    /* `filename` is NULL for a part that is no file. */
    int (*begin)(void *context, const char *filename, fp_error *err);
    void (*write)(void *context, const char *data, size_t size);
    int (*end)(void *context, fp_error *err);
    void *context;
} fp_multipart_sink;

typedef struct fp_multipart fp_multipart;

/* NULL unless the Content-Type has a boundary. */
fp_multipart *fp_multipart_new(const char *type, fp_multipart_sink sink, fp_error *err);
void fp_multipart_free(fp_multipart *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_multipart, fp_multipart_free)

int fp_multipart_feed(fp_multipart *reader, const char *data, size_t size, fp_error *err);

/* Fails unless the last boundary has come. */
int fp_multipart_finish(const fp_multipart *reader, fp_error *err);
