/* The folder that a build copies from, less what .dockerignore leaves out. No link leads out. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

typedef struct fp_context fp_context;

/* `path` is canonical. Rules in DOCKERFILE.dockerignore take the place of the folder's own. */
fp_context *fp_context_open(const char *path, const char *dockerfile, fp_error *err);
void fp_context_free(fp_context *context);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_context, fp_context_free)

typedef struct {
    char *path; /* within the context, through no link; "" is all of it */
    char *name; /* relative to the source that brought it, and "" for a folder that is the source */
    bool is_source;
    struct stat st;
} fp_context_entry;

/* Of fp_context_entry. */
GArray *fp_context_entries_new(void);

/* Adds what a source matches, in order of names and folders first. Returns how many matches. */
int fp_context_collect(const fp_context *context, const char *pattern, GArray *entries,
                       fp_error *err);

/* The content of a file or a link, as in store/content.h, if it is still as it was collected. */
int fp_context_open_entry(const fp_context *context, const fp_context_entry *entry, fp_error *err);
