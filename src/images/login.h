/* Getting into a registry. */
#pragma once

#include "base/http_client.h"
#include "images/credentials.h"

typedef struct {
    const fp_image_reference *image;
    char **environment; /* leads to the files that `docker login` and `podman login` write */
    bool is_plain;      /* the registry is on this machine, and has no TLS */
    fp_image_credentials credentials; /* as found at the last challenge; the owner clears them */
} fp_image_login;

/* The Authorization header that meets a WWW-Authenticate challenge. */
char *fp_image_log_in(fp_image_login *login, const char *challenge, const fp_http_request *like,
                      fp_error *err);

/* Says why the registry may have refused. */
int fp_image_fail_refused(const fp_image_login *login, fp_error *err);

/* Whether a registry may send us on to `url`: to TLS, or from loopback to loopback. */
bool fp_image_may_follow(const fp_image_login *login, const char *url);

/* Whether a URL's host is this machine, by its spelling. */
bool fp_image_is_loopback(const char *url);
