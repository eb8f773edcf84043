/*
 * sudo where commands act on a real account. The password reaches sudo in two ways: on the input of
 * `sudo -v`, which runs no command, and through the askpass of far/askpass.h.
 */
#pragma once

#include "live/command/process.h"

typedef enum {
    FP_SUDO_ASKS,     /* for a password; or the one that it was given is wrong */
    FP_SUDO_IS_READY, /* it needs none, accepts this one, or is not there to ask */
} fp_sudo_answer;

/* These two run a short command of forkpen's own. 1 if sudo is there and the account is not root.
 */
int fp_sudo_is_of_use(const fp_id *sandbox, fp_error *err);

/* An fp_sudo_answer, or -1: `denied` if the account may not use sudo. `password` may be NULL. */
int fp_sudo_try(const fp_id *sandbox, const char *password, fp_error *err);

/* Gives sudo the password, which may be NULL, during one command. */
typedef struct fp_sudo fp_sudo;
fp_sudo *fp_sudo_begin(fp_live *live, const char *password, fp_error *err);

/* The same program, in which sudo finds the askpass. It lasts as long as `sudo`, and borrows. */
const fp_program *fp_sudo_amend(fp_sudo *sudo, const fp_program *program);

/* Kills what has started since, and belongs to root: no keeper can. */
void fp_sudo_kill(fp_sudo *sudo);

/* Also has sudo forget that it was given the password. */
void fp_sudo_end(fp_sudo *sudo);
