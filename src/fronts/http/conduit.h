/* A tool call on a thread of its own, whose bulk input or output passes through a socket. */
#pragma once

#include "fronts/http/route.h"

typedef struct fp_conduit fp_conduit;

/* These copy the caller, whose members must outlive the call, and take over `args`. */
fp_conduit *fp_conduit_into(const fp_caller *caller, const char *tool, json_t *args, fp_error *err);
fp_conduit *fp_conduit_from(const fp_caller *caller, const char *tool, json_t *args, fp_error *err);

/* Calls `run_code`. Its output is a line for each event of code/listener.h. */
fp_conduit *fp_conduit_from_code(const fp_caller *caller, json_t *args, fp_error *err);

/* Ends the call, if it has not ended. Input that was not finished counts as cut short. */
void fp_conduit_free(fp_conduit *conduit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_conduit, fp_conduit_free)

/* False if the tool has given up, and the envelope says why. */
bool fp_conduit_write(fp_conduit *conduit, const char *data, size_t size);

/* Ends the input or stops reading the output, and waits for the envelope, which is borrowed. */
json_t *fp_conduit_finish(fp_conduit *conduit);

/*
 * Reads more output. Returns 1, or 0 if the deadline passed first, or -1 if there will be no more
 * or the request's client has gone.
 */
int fp_conduit_fill(fp_conduit *conduit, const fp_http_request *request, gint64 deadline);

/* The next line of what has been read, as JSON; NULL if there is no whole one. */
json_t *fp_conduit_take_line(fp_conduit *conduit);

/* The same, waiting for it; or NULL with the reason why the call ended first. */
json_t *fp_conduit_await_line(fp_conduit *conduit, const fp_http_request *request, fp_error *err);

/* Finishes a call whose output ended too soon, and fails with its reason. */
int fp_conduit_explain(fp_conduit *conduit, fp_error *err);

/* Replies with the rest of the output, cut off if the call fails. It must outlive the request. */
void fp_conduit_reply(fp_conduit *conduit, fp_http_request *request, const char *type);

/* The same as a file that no browser shows; or false, if the call fails before its first byte. */
bool fp_conduit_reply_file(fp_conduit *conduit, fp_http_request *request, const char *path);
