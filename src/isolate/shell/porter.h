/*
 * Bash cannot receive descriptors, but it can open another process's through /proc. The keeper's
 * are closed to it, so a child that is trusted with nothing holds those of the current call, and
 * tells the shell where they are.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef enum {
    FP_CARRIED_STDIN,
    FP_CARRIED_STDOUT,
    FP_CARRIED_STDERR,
    FP_CARRIED_SCRIPT,
    FP_CARRIED_PRELUDE,
    FP_CARRIED_STATE,
    FP_CARRIED_COMMANDS,      /* the write end of the pipe that the shell is reading */
    FP_CARRIED_NEXT_COMMANDS, /* the read end of the one that it is to read afterwards */
    FP_CARRIED_COUNT,
} fp_carried;

/* Random words, new for each call. The shell writes each to `reports`, followed by a status. */
typedef struct {
    char entered[17], returned[17];
} fp_passwords;

/* The signal on which the shell abandons a script. */
#define FP_ABANDON_SIGNAL 63
extern const char fp_abandon_trap[];

/*
 * Open to commands, a porter's /proc/PID/exe would lead to forkpen-init on a writable mount of the
 * host. So it first becomes this program, which gets the option and calls fp_porter_main with the
 * name that it was started under. NULL where the host's files are guarded otherwise, or not at all.
 */
extern const char *fp_porter_program;
#define FP_PORTER_OPTION "--porter"
_Noreturn void fp_porter_main(const char *name);

typedef struct {
    pid_t pid; /* 0 if there is none */
    int socket, reports;
} fp_porter;

/* These return -1 with errno set. */
int fp_porter_start(fp_porter *porter);
int fp_porter_carry(const fp_porter *porter, const fp_passwords *passwords, const int *fds);

void fp_porter_dismiss(fp_porter *porter);
