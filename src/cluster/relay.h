/* An HTTP request to a member, on a thread of its own. Both bodies pass in pieces, as they come. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

typedef struct fp_relay fp_relay;

/* Takes over `headers`. `body_size` is 0 for no body, and -1 for one of unknown length. */
fp_relay *fp_relay_start(const json_t *member, const char *method, const char *target,
                         GStrv headers, int64_t body_size, fp_error *err);

void fp_relay_write(fp_relay *relay, const char *data, size_t size);
void fp_relay_end_input(fp_relay *relay);

/* Readable when more of the answer has come, and at its end. */
int fp_relay_output(const fp_relay *relay);

/* The first waits for the answer's head, and the rest append to its body. False at the end. */
bool fp_relay_read(fp_relay *relay, GString *out);

/* The status line and the headers, once they have been read. */
const GPtrArray *fp_relay_head(const fp_relay *relay);

/* These end it within a second, if it has not ended. The last two wait for that. */
void fp_relay_cancel(fp_relay *relay);
int fp_relay_finish(fp_relay *relay, fp_error *err);
void fp_relay_free(fp_relay *relay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_relay, fp_relay_free)

/* A request with no body, on this thread. Gives the status or -1, and the answer if it is JSON. */
long fp_relay_probe(const json_t *member, const char *method, const char *target,
                    char *const *headers, json_t **body, fp_error *err);
