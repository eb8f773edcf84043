/* The ledger's rows for one sandbox's connections. Past an allowance, they are only counted. */
#pragma once

#include "base/id.h"
#include "base/json.h"
#include "sandbox/settings.h"

typedef struct {
    const fp_id *sandbox; /* empty if there is none */
    const fp_settings *settings;
    const char *via;
    const char *destination; /* NULL if the request named none */
    json_t *result;          /* or NULL, and then: */
    const fp_error *failure;
} fp_net_row;

/* The ledger lies in a higher layer, so the server says at its start how to write to it. */
void fp_audit_set_writer(int (*write)(const fp_net_row *row, fp_error *err));

typedef struct {
    GMutex lock;
    gint64 paid_until; /* each row moves it on; it may run only so far ahead of the clock */
    json_t *counts;    /* of those that got no row, or NULL */
} fp_audit;

int fp_audit_record(fp_audit *audit, const fp_net_row *row, fp_error *err);

/* Writes the counts that are left. */
void fp_audit_finish(fp_audit *audit, const fp_id *sandbox, const fp_settings *settings);
