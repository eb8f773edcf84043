/*
 * A watched index of one host tree, so that a start does not walk it. It keeps the tree's shim:
 * an overlay layer, mounted right above the tree, that hides secrets and stands in for entries
 * that a sandbox could not otherwise copy up. Safe on any thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct {
    const char *root; /* canonical */
    bool is_git_dir;  /* the tree is a repository's own folder, not a work tree */
    bool copy_all;    /* under root, on a file system that cannot map owners */
    char **hide;      /* --hide globs */
    char **show;      /* --show paths, relative to the root */
} fp_watch_request;

typedef struct fp_watch fp_watch;

/* Equal requests share one watch. It ends with its last reference, and removes its shim. */
fp_watch *fp_watch_open(const fp_watch_request *request, fp_error *err);
void fp_watch_unref(fp_watch *watch);

/* An absolute path, the same for the life of the watch: the shim is updated in place. */
const char *fp_watch_shim_path(const fp_watch *watch);

/* The start of a command. While one is open, the watch remembers what the host changes. */
typedef struct fp_watch_period fp_watch_period;

/* Brings the shim up to date with all that the host did before this call. */
fp_watch_period *fp_watch_begin(fp_watch *watch, fp_error *err);
void fp_watch_end(fp_watch_period *period);

/* Takes in what the host has done so far; call it before asking the two below. */
void fp_watch_catch_up(fp_watch_period *period);

/* The same after two calls of fp_watch_begin only if the host changed nothing between them. */
uint64_t fp_watch_generation(fp_watch *watch);

/* What the host has changed: NULL if nothing, or if the watch has lost track. */
GStrv fp_watch_changed_paths(fp_watch_period *period);

/* 0 if those paths are all. Else a time for fp_watch_touched_since, which judges by ctimes. */
int64_t fp_watch_lost_track(fp_watch_period *period);
bool fp_watch_touched_since(fp_watch_period *period, const char *path, int64_t time);

/* Whether the host may have changed `path` since the period began. Doubt is true. */
bool fp_watch_touched(fp_watch_period *period, const char *path);

/* Whether the host's `path` was kept from the sandbox, wholly or in part, during the period. A
 * folder that only holds hidden entries was not. */
bool fp_watch_hidden(fp_watch_period *period, const char *path);

/* Up to `limit` of the paths hidden now, sorted. */
GStrv fp_watch_hidden_paths(fp_watch *watch, size_t limit);
