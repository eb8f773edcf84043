#include "live/expiry.h"

#include "history/query.h"
#include "live/lifecycle.h"
#include "sandbox/records.h"

typedef struct {
    const fp_id *sandbox;
    int64_t expires_us;
    bool stops;
} expiry;

static int write_expiry(void *context, fp_error *err)
{
    const expiry *wanted = context;
    return fp_execute(
        err, "UPDATE sandboxes SET expires_us = nullif(?, 0), stops_at_expiry = ? WHERE id = ?",
        "ifd", wanted->expires_us, wanted->stops, wanted->sandbox);
}

int fp_sandbox_set_expiry(fp_sandbox *held, int64_t expires_us, bool stops, fp_error *err)
{
    if (fp_db_transaction(write_expiry, &(expiry){ &held->id, expires_us, stops }, err) < 0)
        return -1;
    held->expires_us = expires_us;
    return 0;
}

void fp_sandboxes_stop_expired(void)
{
    fp_error ignored;
    g_auto(GStrv) due = fp_records_due_to_stop();
    for (char **id = due; *id; id++) {
        g_autoptr(fp_sandbox) held = fp_sandbox_hold(*id, &ignored);
        if (!held || !held->expires_us || held->expires_us > g_get_real_time() ||
            fp_sandbox_stop(held, &ignored) < 0)
            continue;
        /* It stays only as long as its policy lets any sandbox stay. */
        double most_s = held->settings->policy->ttl_s;
        fp_sandbox_set_expiry(
            held, most_s > 0 ? held->created_us + (int64_t)(most_s * G_USEC_PER_SEC) : 0, false,
            &ignored);
    }
}
