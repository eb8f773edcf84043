/* What an image says of the processes that run in it. */
#pragma once

#include <stdbool.h>

#include "base/json.h"

#define FP_IMAGE_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

typedef struct {
    GStrv environment;
    GStrv shell;       /* for a Dockerfile's RUN */
    char *workdir;     /* absolute and clean */
    char *user;        /* recorded only: "" or whom the image would run as */
    bool has_triggers; /* ONBUILD */
} fp_image_config;

/* From the `config` member of an OCI configuration, or NULL. What is malformed gets its default. */
fp_image_config fp_image_config_read(const json_t *object);

/* In that same shape. */
json_t *fp_image_config_write(const fp_image_config *config);

void fp_image_config_clear(fp_image_config *config);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_image_config, fp_image_config_clear)

/* Absolute and clean, with one leading slash. A relative path starts at `folder`. */
char *fp_image_clean_path(const char *path, const char *folder);
