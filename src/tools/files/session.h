/* One file tool's conversation with forkpen-files, which runs in the sandbox. */
#pragma once

#include "base/units.h"
#include "core/tool.h"
#include "sandbox/settings.h"
#include "tools/sandboxes/sandbox_options.h"
#include "transfer/tree.h"

/* The `shared_args` of every file tool. */
extern const fp_arg fp_file_args[];

typedef struct {
    fp_call *call;
    const fp_settings *settings;
    const struct fp_site *site; /* unless the sandbox is native */
    fp_link *link;
    char *reached;  /* where the named path leads, if there are rules */
    fp_tally tally; /* what the caller's progress shows */
} fp_file_session;

typedef int fp_file_talk(fp_file_session *session, fp_error *err);

/*
 * Starts the program and lets `talk` speak to it, within the sandbox's limits and for as long as
 * the caller stays. `written` names the argument with the path that changes, which makes the call
 * a step; it is NULL for a call that only reads.
 */
int fp_file_call(fp_call *call, const char *written, fp_file_talk *talk, fp_error *err);

/* Waits for one of the caller's own descriptors on the same terms. */
int fp_file_session_await(fp_file_session *session, int fd, short event, fp_error *err);

/* An argument that is a path in the sandbox, with `~` expanded; "." if it is empty or absent. */
char *fp_file_session_named_path(const fp_file_session *session, const char *name);

/* The same as the program is to be told it, which differs in a provider's place. */
char *fp_file_session_path(const fp_file_session *session, const char *name);

/* A size or count from the sandbox, made safe to add to and to put in JSON. */
static inline int64_t fp_plausible(int64_t number)
{
    return CLAMP(number, 0, FP_LARGEST_SIZE / 2);
}
