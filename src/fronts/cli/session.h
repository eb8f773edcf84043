/*
 * The command line is parsed and answered in the server: the `forkpen` program only forwards its
 * arguments and prints what comes back. A session is one such invocation.
 */
#pragma once

#include <stdio.h>

#include "core/tool.h"

typedef struct {
    int argc;
    char **argv; /* without the program's name */
    fp_caller caller;
    FILE *out; /* the caller's stdout and stderr; a write fails once the caller has gone */
    FILE *err;
    bool out_is_terminal;
    bool err_is_terminal;
    unsigned columns;          /* of the terminal, or 0 */
    fp_attachment *attachment; /* becomes the caller's for a command that runs attached */
} fp_session;

/* The caller's stdin and stdout, to close. */
int fp_session_open_stdin(fp_session *session, fp_error *err);
int fp_session_open_stdout(fp_session *session, fp_error *err);

/* The caller's own terminal, to read without blocking and to close; -1 unless it is in front. */
int fp_session_open_terminal(fp_session *session);

/*
 * Replaces the caller's `forkpen` with a program, named by its path, that has the terminal and
 * gives the exit status. It runs outside any sandbox, so nothing in `argv` may come from one.
 */
void fp_session_hand_over(fp_session *session, const char *const *argv);

/* Runs the command line and returns its exit status. */
int fp_cli_main(fp_session *session);

/* False for help, the version and misuse, which can be answered without any state. */
bool fp_cli_needs_server(int argc, char **argv);
