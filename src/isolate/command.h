#pragma once

/* What init waits on besides the server. */
typedef struct {
    int children; /* a signalfd for SIGCHLD */
    int renames;  /* the seccomp listener */
} fp_init_events;

/* Waits for SPAWN, runs the command to its end, ends whatever it left, and reports. */
void fp_command_serve(const fp_init_events *events);
