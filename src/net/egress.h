/* One sandbox's way out: the rules in force, and the connections under way. Safe on any thread. */
#pragma once

#include "net/inside.h"
#include "sandbox/settings.h"

typedef struct fp_egress fp_egress;

/* `sandbox` is empty for a call that acts in none. */
fp_egress *fp_egress_new(const fp_id *sandbox, fp_settings *settings);
fp_egress *fp_egress_ref(fp_egress *egress);
void fp_egress_unref(fp_egress *egress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_egress, fp_egress_unref)

const fp_id *fp_egress_sandbox(const fp_egress *egress);
fp_inside *fp_egress_inside(fp_egress *egress);

/* A new reference to the settings in force. */
fp_settings *fp_egress_settings(fp_egress *egress);

/* Puts others in force, and cuts the connections that they do not allow. */
void fp_egress_update(fp_egress *egress, fp_settings *settings);

/* The ports of the host's loopback that are allowed, as fp_destination. */
GArray *fp_egress_loopback_ports(fp_egress *egress);

/* The sandbox has ended. Its connections get a moment to deliver what it had sent. */
void fp_egress_end(fp_egress *egress);

/* Why the latest connection was refused, if that was at or after `time`; else NULL. */
char *fp_egress_refusal_since(fp_egress *egress, gint64 time);

/* Counts a tool call from inside, and waits for its turn. Fails if too many are under way. */
int fp_egress_begin_call(fp_egress *egress, fp_error *err);
void fp_egress_end_call(fp_egress *egress);

/* One client's use of it: a connection from or to the sandbox, or a call. */
typedef struct {
    fp_egress *egress;
    const char *via; /* for the ledger */
    bool is_call;    /* it needs no process in the sandbox, and has its own deadline */
    fp_patience patience;
    double approval_wait_s;
    char approval[13]; /* the question that was left unanswered, or empty */
    GHashTable *recorded_secrets;
    /* What the rules let it reach, so that a change of them can cut it. */
    struct {
        bool is_set, has_address;
        fp_destination to;
        fp_address address;
    } admitted;
} fp_passage;

/* Fails if too many are open. */
fp_passage *fp_passage_begin(fp_egress *egress, const char *via, bool is_call, fp_error *err);
void fp_passage_end(fp_passage *passage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_passage, fp_passage_end)

/* Judges a destination, and with `address` where its name leads. */
fp_destination_verdict fp_passage_judge(fp_passage *passage, const fp_destination *to,
                                        const fp_address *address);

/* `to` may be NULL. The first takes over `result`; a connection without its row must not go on. */
int fp_passage_record(fp_passage *passage, const fp_destination *to, json_t *result, fp_error *err);
void fp_passage_record_failure(fp_passage *passage, const fp_destination *to,
                               const fp_error *failure);
int fp_passage_record_secret(fp_passage *passage, const fp_destination *to, const char *name,
                             fp_error *err);
