/* An engine has no logins of its own: each pull brings one. */
#pragma once

/* The header with what is stored for an image's registry, to free; or NULL. */
char *fp_docker_login(const char *image, char **environment);
