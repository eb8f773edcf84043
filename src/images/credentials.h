/* What `docker login` and its kin have stored for a registry. */
#pragma once

#include "images/reference.h"

/* Any member may be NULL. */
typedef struct {
    char *basic;         /* USER:PASSWORD in base64 */
    char *refresh_token; /* to exchange for an access token, in place of that */
    char *failed_helper; /* the program that should have given one of them */
} fp_image_credentials;

void fp_image_credentials_clear(fp_image_credentials *credentials);
bool fp_image_can_log_in(const fp_image_credentials *found);

/* May run a credential helper. One that fails is no obstacle, as the image may be public. */
fp_image_credentials fp_image_credentials_find(const fp_image_reference *image, char **environment);
