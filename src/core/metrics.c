#include "core/metrics.h"

static const double bounds_s[] = { 0.001, 0.0025, 0.01, 0.05, 0.25, 1, 5, 30, 120 };

typedef struct {
    GHashTable *outcomes; /* counts, by the address of the name */
    uint64_t calls, within[G_N_ELEMENTS(bounds_s)];
    double seconds;
} tally;

static GMutex lock;
static GHashTable *tallies; /* by the tool's name */

void fp_metrics_count(const fp_tool *tool, const char *outcome, double seconds)
{
    const char *name = !tool ? "unknown" : tool->custom ? "custom" : tool->name;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!tallies)
        tallies = g_hash_table_new(NULL, NULL);
    tally *found = g_hash_table_lookup(tallies, name);
    if (!found) {
        found = g_new0(tally, 1);
        found->outcomes = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(tallies, (void *)name, found);
    }
    size_t before = GPOINTER_TO_SIZE(g_hash_table_lookup(found->outcomes, outcome));
    g_hash_table_insert(found->outcomes, (void *)outcome, GSIZE_TO_POINTER(before + 1));
    found->calls++;
    found->seconds += seconds;
    for (size_t i = 0; i < G_N_ELEMENTS(bounds_s); i++)
        found->within[i] += seconds <= bounds_s[i];
}

static void write_outcomes(void *name, void *value, void *out)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, ((tally *)value)->outcomes);
    for (void *outcome, *count; g_hash_table_iter_next(&each, &outcome, &count);)
        g_string_append_printf(out, "forkpen_calls_total{tool=\"%s\",outcome=\"%s\"} %zu\n",
                               (char *)name, (char *)outcome, GPOINTER_TO_SIZE(count));
}

static void write_durations(void *name, void *value, void *out)
{
#define SERIES(suffix) "forkpen_call_duration_seconds_" suffix "{tool=\"%s\""
    const tally *found = value;
    const char *tool = name;
    for (size_t i = 0; i < G_N_ELEMENTS(bounds_s); i++)
        g_string_append_printf(out, SERIES("bucket") ",le=\"%g\"} %zu\n", tool, bounds_s[i],
                               found->within[i]);
    g_string_append_printf(out, SERIES("bucket") ",le=\"+Inf\"} %zu\n", tool, found->calls);
    g_string_append_printf(out, SERIES("sum") "} %.6f\n", tool, found->seconds);
    g_string_append_printf(out, SERIES("count") "} %zu\n", tool, found->calls);
}

void fp_metrics_write(GString *out)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!tallies)
        return;
    g_string_append(out, "# HELP forkpen_calls_total Tool calls answered, on every front.\n"
                         "# TYPE forkpen_calls_total counter\n");
    g_hash_table_foreach(tallies, write_outcomes, out);
    g_string_append(out, "# HELP forkpen_call_duration_seconds How long they took.\n"
                         "# TYPE forkpen_call_duration_seconds histogram\n");
    g_hash_table_foreach(tallies, write_durations, out);
}
