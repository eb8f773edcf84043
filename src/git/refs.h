/* The text of git's refs and reflogs. All of it may be hostile, and NULL is a missing file. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A name under "refs/" that git accepts. */
bool fp_git_ref_name_is_valid(const char *name);

/* What a loose ref holds: an object's name, or "ref: " and a ref's. NULL if it is neither. */
char *fp_git_ref_value(const GString *text);

/* The ref that such a value points to, or NULL. */
const char *fp_git_ref_target(const char *value);

/* The names in `packed-refs`, to their values. */
GHashTable *fp_git_packed_refs(const GString *text);

/* The same file without a set of names. */
GString *fp_git_packed_refs_without(const GString *text, GHashTable *names);

/* The object that the newest entry moved to, or NULL. */
char *fp_git_reflog_tip(const GString *log);

/* Whether `log` has the newest entry of `other`. */
bool fp_git_reflog_reaches(const GString *log, const GString *other);

/* Theirs, without the entries that ours has dropped and then with those that it has added. */
GString *fp_git_reflog_merge(const GString *base, const GString *ours, const GString *theirs);
