/* Objects in the bucket of a target of the kind `s3`. Keys are relative to the target's prefix. */
#pragma once

#include "services/service.h"

/*
 * Downloads into an empty file, and gives the ETag. If the object still has the ETag `known`,
 * which may be NULL, it returns 0 and leaves the file alone; else 1. An absent one is not_found.
 */
int fp_s3_get(const fp_service *target, const char *key, const char *known, int file, char **etag,
              fp_error *err);

/*
 * Uploads a file that nothing writes to. Unless `expected` is NULL it is a conflict if the object
 * has another ETag; "" stands for no object.
 */
int fp_s3_put(const fp_service *target, const char *key, int file, const char *expected,
              char **etag, fp_error *err);

/* An absent one is not_found. */
int fp_s3_delete(const fp_service *target, const char *key, fp_error *err);

/* Fails unless the server refuses a write whose condition is false. Some ignore the condition. */
int fp_s3_check_conditions(const fp_service *target, fp_error *err);

/*
 * Appends {key, size, saved} for the first page, of up to 1,000, of the keys past `after` that have
 * the prefix and no further slash. Returns whether there are more, or -1.
 */
int fp_s3_list(const fp_service *target, const char *prefix, const char *after, json_t *found,
               fp_error *err);

char *fp_s3_presign(const fp_service *target, const char *key, const char *method,
                    unsigned lifetime_s, fp_error *err);
