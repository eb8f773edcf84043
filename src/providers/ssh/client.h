/* OpenSSH's client as a child of the server's. */
#pragma once

#include <sys/types.h>

#include "providers/ssh/login.h"

typedef struct {
    pid_t pid; /* 0 if there is none */
    int pidfd;
    int words; /* its standard error */
} fp_ssh_client;

/*
 * Runs `script` with `sh -c`, over the connection of the master with the same `control` name, or
 * over a new one if that fails. Returns a socket that is the script's input and output.
 */
int fp_ssh_client_start(const fp_ssh_login *login, const char *control, bool is_master,
                        const char *script, fp_ssh_client *client, fp_error *err);

/* Once, after its stream has ended: says why. FP_FULL is worth another try. */
void fp_ssh_client_explain(const fp_ssh_login *login, const fp_ssh_client *client, fp_error *err);

/* Gives it some time to leave, and then kills it. Returns whether the script exited with 0. */
bool fp_ssh_client_end(fp_ssh_client *client, double patience_s);
