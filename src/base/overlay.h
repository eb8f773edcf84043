/* The entries of an overlay's layer: any mode, whiteouts, opaque folders. Failure sets errno. */
#pragma once

#include "base/files.h"

#define FP_OPAQUE_ATTRIBUTE "user.overlay.opaque"

/* An entry of a layer, given the owner's permissions that it lacks until the scope ends. */
typedef struct {
    int fd; /* O_PATH */
    struct stat st;
    bool loosened;
} fp_unlocked;

int fp_unlock(int dir, const char *path, mode_t needed, fp_unlocked *entry);
void fp_relock(fp_unlocked *entry);
#define fp_autorelock __attribute__((cleanup(fp_relock)))

/* Whether a layer's folder covers all that lies below it, in place of merging with it. */
bool fp_is_opaque(int folder);
int fp_make_opaque(int folder);

int fp_make_whiteout(int folder, const char *name);
