/* Turns a call into its ledger entry: redacted, hashed and capped in size. */
#pragma once

#include "core/tool.h"
#include "ledger/canonical.h"
#include "ledger/redact.h"

struct fp_record {
    fp_redactor *redactor;
    json_t *entry;
    json_t *name, *args;  /* the tool's as it is recorded, and as they were sent or NULL */
    bool has_new_secrets; /* since those were redacted */
    const char *withheld; /* a member of the result that is left out, or NULL */
    int64_t began_us;     /* monotonic */
    bool started;
    char *concerns; /* the tenant whose sandbox it acts in, or NULL */
    fp_digest input_hash;
    /* Known once it is finished. */
    fp_digest output_hash;
    double elapsed_ms;
};

/* `call->tool` is NULL if none has that name, and `args` if they could not be read. */
void fp_record_begin(fp_record *record, const fp_call *call, const char *tool, json_t *args);

/* Sets a member of the row, taking over the value. */
void fp_record_note(const fp_call *call, const char *key, json_t *value);

/* Appends the row. `output` is the result or the error. */
int fp_record_finish(const fp_call *call, bool ok, json_t *output, fp_error *err);

/* Makes `output` what the record hashes and holds, without appending anything. */
void fp_record_set_output(const fp_call *call, bool ok, json_t *output);

void fp_record_clear(fp_record *record);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_record, fp_record_clear)

/* Has the row erased with that tenant, which may be NULL. */
void fp_record_concern(const fp_call *call, const char *tenant);
