/* Gives a held sandbox one layer in place of all its others, as an apply or a sync does. */
#pragma once

#include "live/live.h"

typedef struct {
    const char *tool, *command;
    const fp_id *layer;
    fp_live *in_use;    /* from fp_mounted_in_use, just before the sandbox was last settled */
    bool changes_files; /* else only their bases */
} fp_relayering;

/* Whether what runs in it can go on, or has to end first. */
bool fp_sandbox_can_keep_running(const fp_sandbox *held, const fp_relayering *how);

/* Durably, and as a step. Returns whether it had to end what was running, or -1. */
int fp_sandbox_replace_layers(fp_sandbox *held, const fp_relayering *how, fp_error *err);
