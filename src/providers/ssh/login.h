/* From a provider's settings to the options of OpenSSH's client, which reads no configuration. */
#pragma once

#include "services/service.h"

typedef struct {
    char *shown; /* USER@HOST:PORT */
    GStrv options, environment;
    int key, known_hosts; /* `options` name these, so that no key is written to disk; or -1 */
} fp_ssh_login;

/* On failure too, `login` is to be cleared. */
int fp_ssh_login_prepare(const fp_service *service, fp_ssh_login *login, fp_error *err);
void fp_ssh_login_clear(fp_ssh_login *login);

/* The check of the `ssh` kind. */
int fp_ssh_check_settings(const fp_service *service, fp_error *err);
