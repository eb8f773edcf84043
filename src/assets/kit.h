/* A skill with its files, wherever it came from. */
#pragma once

#include "assets/carry.h"
#include "skills/skill.h"

#define FP_LOCK_FILE "skill.lock"

typedef struct {
    fp_skill *skill;
    fp_bundle *files; /* has FP_SKILL_FILE, and FP_LOCK_FILE if the skill is locked */
    char *lock_path;  /* where on the host its lock is or would be; or NULL */
} fp_kit;

/* An absolute path: a file, folder or archive. With no `discretion`, nothing beside it is read. */
fp_kit *fp_kit_load(const char *path, const fp_discretion *discretion, fp_error *err);

fp_kit *fp_kit_from_text(const char *text, size_t size, fp_error *err);

/* Takes over `files`, which may be NULL after a failure. The skill may lie in a folder of it. */
fp_kit *fp_kit_from_bundle(fp_bundle *files, const char *fallback_name, fp_error *err);

/* The skill of a bundle that stays the caller's. */
fp_skill *fp_bundle_skill(const fp_bundle *files, const char *fallback_name, fp_error *err);

void fp_kit_free(fp_kit *kit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_kit, fp_kit_free)

/* A name as a folder's and a stored skill's: "Data Analyst" gives "data-analyst". */
char *fp_skill_slug(const char *name);

/* The same as fp_bundle_read_folder for a folder, and else reads the file as an archive. */
fp_bundle *fp_bundle_load(const char *path, const fp_discretion *discretion, fp_error *err);
