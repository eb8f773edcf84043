/* The shell's process, and those beneath it. */
#pragma once

#include "isolate/shell/porter.h"
#include "isolate/spawn.h"

typedef struct {
    pid_t *ids;
    size_t count, room;
} fp_pids;

typedef struct {
    pid_t pid;       /* 0 if there is none */
    int wait_status; /* of the last one */
    int commands;    /* the pipe that it is reading */
    ino_t last_pipe; /* the one before that, from which it has the current call */
    int64_t cpu_us;  /* that has been reported */
    fp_porter porter;
    fp_pids earlier; /* what earlier calls left */
    int children;    /* a signalfd for SIGCHLD */
    int sink;        /* see relay.h */
} fp_bash;

/* Starts it with the limits and the environment of `cmd`. If that fails, the report says why. */
int fp_bash_start(fp_bash *bash, const fp_spawn *cmd, fp_exit_report *report);

/* Kills it and its porter, and nothing else. */
void fp_bash_end(fp_bash *bash);

/* Reaps what has ended, and returns whether the keeper has any child left. */
bool fp_bash_reap(fp_bash *bash);

/* Notes the processes that run now, which are then no later call's. Returns how many. */
size_t fp_bash_note_earlier(fp_bash *bash);

/* Signals every other process beneath the keeper, but not the shell. Returns how many. */
size_t fp_bash_signal_call(const fp_bash *bash, int number);

/*
 * Sends SIGINT, with the signal to abandon the script if that is asked for. Returns false, and
 * sends neither, if the shell is not in a script: there it would lose the line with which it
 * reports.
 */
bool fp_bash_interrupt(const fp_bash *bash, bool abandon);

/* Sends only the signal to abandon the script, which is harmless outside one. */
void fp_bash_remind(const fp_bash *bash);

/* What it and the children that it waited for have used since this was last asked. */
int64_t fp_bash_take_cpu_us(fp_bash *bash);
