/* Which names in a project are secret, by default and by the operator's --hide and --show. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* `.env`, its variants and what editors leave beside them, but not `.env.example` and the like. */
bool fp_is_dotenv_name(const char *name);

typedef struct fp_secret_rules fp_secret_rules;

fp_secret_rules *fp_secret_rules_new(char **hide, char **show, bool is_git_dir);
void fp_secret_rules_free(fp_secret_rules *rules);

typedef enum {
    FP_SECRET_NO,
    FP_SECRET_YES,
    FP_SECRET_UNLESS_TRACKED,
    FP_SECRET_IN_PART, /* git's settings, which may hold credentials */
} fp_secrecy;

/* `path` is relative to the tree. Only folders that are not secret are looked into. */
fp_secrecy fp_secret_judge(const fp_secret_rules *rules, const char *path, bool is_folder);
