/* Bundles from folders and archives, and as archives. One that is refused leaves nothing behind. */
#pragma once

#include "assets/bundle.h"
#include "base/archive.h"

typedef struct {
    char **hide;         /* patterns, as --hide takes them; or NULL */
    const char *project; /* where those start, if it holds the folder; or NULL */
    const char *home;    /* the caller's */
} fp_discretion;

/* Why a folder such as the home folder cannot be a bundle, in words to follow its name; or NULL. */
const char *fp_bundle_objection(const char *folder, const fp_discretion *discretion);

/* Leaves out what a project would hide as secret, and what tools generate, such as `.git`. */
fp_bundle *fp_bundle_read_folder(const char *folder, const fp_discretion *discretion,
                                 fp_error *err);

/* A zip, or a tar that may be compressed. */
fp_bundle *fp_bundle_read_archive(int fd, fp_error *err);

/* If all of it lies in one folder, makes that its root and returns the folder's name; or NULL. */
char *fp_bundle_unwrap(fp_bundle **bundle);

/* `folder`, unless NULL, is to hold all of it. */
int fp_bundle_pack(const fp_bundle *bundle, const char *folder, fp_archive_format format, int fd,
                   fp_error *err);
