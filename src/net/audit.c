#include "net/audit.h"

enum {
    BURST_ROWS = 2000,
    ROW_EVERY_US = 5 * G_USEC_PER_SEC,
    /* The counts must fit one row, and refusals must not crowd out what got through. */
    MOST_COUNTED = 24,
    MOST_COUNTED_FAILURES = 8,
};

static int (*write_row)(const fp_net_row *row, fp_error *err);

void fp_audit_set_writer(int (*write)(const fp_net_row *row, fp_error *err))
{
    write_row = write;
}

static bool pay_for_row(fp_audit *audit)
{
    gint64 now = g_get_monotonic_time(), paid_until = MAX(audit->paid_until, now) + ROW_EVERY_US;
    if (paid_until - now > (gint64)BURST_ROWS * ROW_EVERY_US)
        return false;
    audit->paid_until = paid_until;
    return true;
}

static void count(fp_audit *audit, const fp_net_row *row)
{
    json_t *counts = audit->counts = audit->counts ? audit->counts : json_object();
    const char *outcome = row->result ? "ok" : fp_code_name(row->failure->code);
    g_autofree char *own =
        g_strdup_printf("%s %s %s", outcome, row->via, row->destination ? row->destination : "-");
    g_autofree char *others = g_strconcat(outcome, " others", NULL);
    bool fits = json_object_size(counts) < (row->result ? MOST_COUNTED : MOST_COUNTED_FAILURES);
    const char *key = fits || json_object_get(counts, own) ? own : others;
    json_object_set_new(counts, key,
                        json_integer(json_integer_value(json_object_get(counts, key)) + 1));
}

static int write_counts(json_t *counts, const fp_id *sandbox, const fp_settings *settings,
                        fp_error *err)
{
    g_autoptr(json_t) result = counts ? json_pack("{so}", "counts", counts) : NULL;
    return result ? write_row(&(fp_net_row){ sandbox, settings, "summary", .result = result }, err)
                  : 0;
}

int fp_audit_record(fp_audit *audit, const fp_net_row *row, fp_error *err)
{
    g_mutex_lock(&audit->lock);
    bool paid = pay_for_row(audit);
    json_t *counts = paid ? g_steal_pointer(&audit->counts) : NULL;
    if (!paid)
        count(audit, row);
    g_mutex_unlock(&audit->lock);
    if (!paid)
        return 0;
    return write_counts(counts, row->sandbox, row->settings, err) < 0 ? -1 : write_row(row, err);
}

void fp_audit_finish(fp_audit *audit, const fp_id *sandbox, const fp_settings *settings)
{
    fp_error ignored;
    write_counts(g_steal_pointer(&audit->counts), sandbox, settings, &ignored);
}
