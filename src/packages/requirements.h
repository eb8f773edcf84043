/* What a skill needs installed. Whatever is in here has passed the checks of syntax.h. */
#pragma once

#include <stdbool.h>

#include "base/json.h"

typedef struct {
    GString *python_version, *node_version; /* clauses such as ">=3.9,<3.13"; empty for any */
    /* The lines of a requirements.txt: no option but --hash, no URL and no path. */
    json_t *python;
    json_t *npm;      /* ranges by name */
    json_t *npm_lock; /* the `packages` of a package-lock.json without the root, or NULL */
    bool is_locked;   /* so install with --require-hashes, and with `npm ci` */
} fp_requirements;

fp_requirements *fp_requirements_new(void);
void fp_requirements_free(fp_requirements *requirements);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_requirements, fp_requirements_free)

bool fp_requirements_need_python(const fp_requirements *requirements);
bool fp_requirements_need_node(const fp_requirements *requirements);

/* The installers' input. The last is NULL without a lock. */
char *fp_requirements_txt(const fp_requirements *requirements);
char *fp_requirements_package_json(const fp_requirements *requirements);
char *fp_requirements_package_lock(const fp_requirements *requirements);

json_t *fp_requirements_describe(const fp_requirements *requirements);

/* As in a sandbox's settings. Equal requirements give equal text; NULL decodes as none. */
char *fp_requirements_encode(const fp_requirements *requirements);
fp_requirements *fp_requirements_decode(const char *text);
