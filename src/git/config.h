/*
 * Git's configuration syntax. Not libgit2's reader, which cannot be kept from opening the files
 * that `include.path` names: here an include is an entry like any other.
 */
#pragma once

#include <glib.h>

typedef struct {
    char *key;   /* "section.name" or "section.Subsection.name"; only the middle keeps its case */
    char *value; /* NULL for a key with no `=`, which means true */
    size_t start, end; /* where it is in the text: from its name to before its last line's end */
} fp_git_setting;

/* The entries in order, as fp_git_setting that the array frees. NULL if git would refuse them. */
GArray *fp_git_config_parse(const char *text, size_t size);

/* The last value of `key`, or NULL. `settings` may be NULL. */
const char *fp_git_config_get(const GArray *settings, const char *key);

/* A setting that names a path, without `:(optional)` and with `~/` expanded; to g_free. */
char *fp_git_config_path(const char *value, char **environment);

/* The file called `name` in the user's XDG folder for git, or NULL; to g_free. */
char *fp_git_user_file(const char *name, char **environment);

/* One line of a section. A NULL `value` means true. */
void fp_git_append_setting(GString *out, const char *name, const char *value);

/* The same for a key with a section, after that section's header unless it is `open_section`. */
void fp_git_append_keyed(GString *out, GString *open_section, const char *key, const char *value);
