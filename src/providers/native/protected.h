/* The parts of a project that are mounted read-only. */
#pragma once

#include <glib.h>

#include "view/watch.h"

/*
 * The files and folders that .gitignore patterns name outright, relative to the project; "." is all
 * of it. What only a wildcard matches has no mount.
 */
GStrv fp_protected_paths(char *const *patterns);

/*
 * A mount holds on to the entries that it was made over, also after the host has replaced them or
 * something in them has come to be hidden. This text changes whenever that has happened.
 */
char *fp_protected_stamp(char *const *paths, const char *root, fp_watch *watch);
