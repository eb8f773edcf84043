/*
 * What has just happened, for those who follow along. Events are kept in memory, and only while
 * somebody may be listening; the history and the ledger are the record. Safe on any thread.
 */
#pragma once

#include "sandbox/sandbox.h"

/* While any listener is open. */
void fp_events_open(void);
void fp_events_close(void);
bool fp_events_are_wanted(void);

/* These take over `data`, an object. `type` is a literal. `sandbox` may be NULL. */
void fp_events_publish(const char *type, const fp_id *sandbox, json_t *data);
void fp_events_publish_of(const char *type, const fp_sandbox *sandbox, json_t *data);

typedef struct {
    int64_t id; /* rises by one, from a start that no earlier server has reached */
    const char *type;
    char *data;            /* JSON text */
    fp_id sandbox;         /* empty if it has none */
    fp_settings *settings; /* of that sandbox, which decide who may see it; or NULL */
} fp_event;

/* The id after which the next event will come. */
int64_t fp_events_latest(void);

/* Up to `most` fp_event after `id`, oldest first. `*gap` says that some are no longer held. */
GPtrArray *fp_events_after(int64_t id, size_t most, bool *gap);

/* Has 1 added to this eventfd at each event, until it is withdrawn. */
void fp_events_notify(int bell);
void fp_events_withdraw(int bell);

/* So that a later tenant of the same name cannot go back to them. */
void fp_events_forget_tenant(const char *tenant);
