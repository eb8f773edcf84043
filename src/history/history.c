#include "history/history.h"

#include "base/text.h"
#include "history/flush.h"
#include "history/query.h"
#include "history/snapshots.h"
#include "history/tree.h"
#include "history/upkeep.h"

#define LATEST "FROM steps WHERE sandbox = ?1 ORDER BY number DESC LIMIT 1"

typedef struct {
    const fp_id *sandbox;
    const fp_step *step;
    bool is_origin;
    int64_t number;
    int depth; /* of its layer */
} appending;

/* Finds the step's number, and the head that it lies on. */
static int find_place(appending *entry, fp_id *below, fp_error *err)
{
    const fp_step *step = entry->step;
    g_autoptr(fp_query) query = fp_select_rows(
        err, "SELECT number, iif(?2, (SELECT import FROM layers WHERE id = head), head) " LATEST,
        "df", entry->sandbox, step->replaces_all);
    if (!query || fp_query_step(query, err) < 0)
        return -1;
    entry->number = entry->is_origin ? 0 : sqlite3_column_int64(query, 0) + 1;
    *below = step->over ? fp_tree_head(step->over) : fp_query_id(query, 1);
    return 0;
}

static int add_step(void *context, fp_error *err)
{
    appending *entry = context;
    const fp_step *step = entry->step;
    fp_id below;
    g_autofree char *command = fp_command_abridged(step->command);
    bool is_import = entry->is_origin && !step->over;
    if (find_place(entry, &below, err) < 0 ||
        (step->layer && (entry->depth = fp_tree_add(step->layer, &below, is_import, err)) < 0))
        return -1;
    return fp_execute(err, "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, -1), 0)",
                      "diitbifdfi", entry->sandbox, entry->number, g_get_real_time(), step->tool,
                      command, (int64_t)step->exit_code, step->overlapped,
                      step->layer ? step->layer : &below, step->replaces_all,
                      step->returns_to ? *step->returns_to : INT64_C(-1));
}

static void (*step_observer)(const fp_id *sandbox, const fp_step *step, int64_t number);

void fp_history_observe(void (*observer)(const fp_id *sandbox, const fp_step *step, int64_t number))
{
    step_observer = observer;
}

static int add(appending *entry, fp_error *err)
{
    if (fp_db_transaction(add_step, entry, err) < 0)
        return -1;
    if (entry->step->layer) {
        fp_flush_soon();
        fp_upkeep_notice_layer(entry->step->layer, entry->depth);
    }
    if (step_observer)
        step_observer(entry->sandbox, entry->step, entry->number);
    return 0;
}

int fp_history_append(const fp_id *sandbox, const fp_step *step, int64_t *number, fp_error *err)
{
    appending entry = { sandbox, step };
    if (add(&entry, err) < 0)
        return -1;
    *number = entry.number;
    return 0;
}

int fp_history_begin(const fp_id *sandbox, const fp_step *step, fp_error *err)
{
    return add(&(appending){ sandbox, step, .is_origin = true }, err);
}

static GArray *latest_layers(const fp_id *sandbox, int64_t *step, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(err, "SELECT head, number " LATEST, "d", sandbox);
    if (!query || fp_query_step(query, err) < 0)
        return NULL;
    fp_id head = fp_query_id(query, 0);
    *step = sqlite3_column_int64(query, 1);
    return fp_tree_chain(&head, err);
}

GArray *fp_history_layers(const fp_id *sandbox, fp_error *err)
{
    int64_t step;
    return latest_layers(sandbox, &step, err);
}

int64_t fp_history_length(const fp_id *sandbox, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(err, "SELECT number " LATEST, "d", sandbox);
    return !query || fp_query_step(query, err) < 0 ? -1 : sqlite3_column_int64(query, 0);
}

int fp_history_refuse_step(const fp_id *sandbox, int64_t step, fp_error *err)
{
    int64_t length = fp_history_length(sandbox, err);
    if (length <= 0)
        return length < 0 ? -1 : fp_fail(err, FP_NOT_FOUND, "the sandbox has no steps yet");
    return fp_fail(err, FP_NOT_FOUND,
                   "the sandbox has no step %" G_GINT64_FORMAT "; its latest is %" G_GINT64_FORMAT,
                   step, length);
}

GArray *fp_history_layers_after(const fp_id *sandbox, int64_t step, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err, "SELECT head, lost FROM steps WHERE sandbox = ? AND number = ?", "di", sandbox, step);
    int found = query ? fp_query_step(query, err) : -1;
    if (found < 0 || (!found && step != 0 && fp_history_refuse_step(sandbox, step, err) < 0))
        return NULL;
    if (sqlite3_column_int(query, 1)) {
        fp_error_set(err, FP_NOT_FOUND,
                     "step %" G_GINT64_FORMAT " had not reached the disk when the machine stopped; "
                     "`forkpen log` shows the others",
                     step);
        return NULL;
    }
    fp_id head = fp_query_id(query, 0);
    return fp_tree_chain(&head, err);
}

GArray *fp_history_layers_at(const fp_id *sandbox, const char *at, int64_t *step, fp_error *err)
{
    if (!at)
        return latest_layers(sandbox, step, err);
    if (g_ascii_string_to_signed(at, 10, 0, G_MAXINT64, step, NULL))
        return fp_history_layers_after(sandbox, *step, err);
    g_autoptr(fp_snapshot) snapshot = fp_snapshot_find(&(fp_snapshot_scope){ sandbox }, at, err);
    if (!snapshot)
        return NULL;
    *step = snapshot->step;
    return g_array_ref(snapshot->layers);
}

bool fp_history_same_state(const GArray *a, const GArray *b)
{
    return g_str_equal(fp_tree_head(a).text, fp_tree_head(b).text);
}

int fp_history_describe(const fp_id *sandbox, json_t *object, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_select_rows(err,
                       "SELECT number, command, exit_code, (SELECT command FROM steps WHERE "
                       "sandbox = ?1 AND number = 0) " LATEST,
                       "d", sandbox);
    if (!query)
        return -1;
    int found = fp_query_step(query, err);
    int64_t steps = sqlite3_column_int64(query, 0);
    json_object_set_new(object, "steps", json_integer(steps));
    json_object_set_new(object, "command", fp_json_bytes(fp_query_text(query, 1)));
    json_object_set_new(object, "exit_code",
                        steps > 0 ? json_integer(sqlite3_column_int(query, 2)) : json_null());
    if (fp_query_text(query, 3))
        json_object_set_new(object, "origin", fp_json_bytes(fp_query_text(query, 3)));
    return found < 0 ? -1 : 0;
}

void fp_history_sweep(void)
{
    fp_tree_sweep();
    fp_tree_collect();
    fp_flush_soon(); /* a server that was killed may have left layers unsynced */
}
