#include "rollout/output/export.h"

#include <math.h>

#include "ledger/canonical.h"
#include "rollout/grading/grade.h"
#include "rollout/output/atif.h"

const char *const fp_export_formats[] = { "chat", "atif", "pairs", "full", NULL };

/* All that stays in memory of a record. */
typedef struct {
    guint run;
    int64_t offset;
    const char *group; /* of attempts that began alike */
    double reward;     /* NAN for none */
    bool has_failed, gives_way, is_in_doubt;
} row;

typedef struct {
    const fp_export *request;
    const GArray *runs;
    GArray *rows;
    GHashTable *by_id; /* to its row's position, from 1 */
    GStringChunk *texts;
    fp_lines lines;
    guint open_run;
    int64_t written;
} exporter;

static void add_row(exporter *self, guint run, const json_t *head)
{
    const char *id = fp_text(head, "id"), *dot = strrchr(id, '.');
    g_autofree char *group =
        g_strdup_printf("%.*s %s", (int)(dot ? dot - id : 0), id,
                        fp_text(head, "task_sha256") ? fp_text(head, "task_sha256") : "");
    row added = { run,
                  self->lines.offset,
                  g_string_chunk_insert_const(self->texts, group),
                  fp_number(head, "reward", NAN),
                  fp_record_has_failed(head),
                  fp_record_has_failed(head) && !fp_failure_stands(head),
                  fp_record_doubt(head) };
    guint earlier = GPOINTER_TO_UINT(g_hash_table_lookup(self->by_id, id));
    if (!earlier)
        g_array_append_val(self->rows, added);
    else if (g_array_index(self->rows, row, earlier - 1).gives_way)
        g_array_index(self->rows, row, earlier - 1) = added;
    if (self->request->unique && !earlier)
        g_hash_table_insert(self->by_id, g_string_chunk_insert(self->texts, id),
                            GUINT_TO_POINTER(self->rows->len));
}

static int turn_to(exporter *self, guint run, fp_error *err)
{
    if (self->lines.file && self->open_run == run)
        return 0;
    fp_lines_close(&self->lines);
    self->open_run = run;
    return fp_records_open(&self->lines, g_array_index(self->runs, fp_reference, run).path, err);
}

static int index_run(exporter *self, guint run, fp_error *err)
{
    const char *only = g_array_index(self->runs, fp_reference, run).id;
    g_autoptr(json_t) head = NULL;
    bool is_found = !only;
    int status = turn_to(self, run, err);
    while (status >= 0 && (status = fp_records_next(&self->lines, false, &head, err)) > 0) {
        if (only && !g_str_equal(only, fp_text(head, "id")))
            continue;
        add_row(self, run, head);
        is_found = true;
    }
    return status == 0 && !is_found
               ? fp_fail(err, FP_NOT_FOUND, "there is no trajectory '%.200s'", only)
               : status;
}

static json_t *load(exporter *self, const row *place, fp_error *err)
{
    json_t *record = NULL;
    fp_error_set(err, FP_CONFLICT, "the trajectories changed while they were read; try again");
    if (turn_to(self, place->run, err) == 0 && fp_lines_at(&self->lines, place->offset, err) > 0)
        fp_record_parse(&self->lines, true, &record, err);
    return record;
}

/* Takes over the document, which may be NULL. */
static int put(exporter *self, json_t *given, fp_error *err)
{
    g_autoptr(json_t) document = given;
    if (!document)
        return 0;
    g_autofree char *text = fp_json_text(document, JSON_COMPACT);
    g_autoptr(GString) line = g_string_new(NULL);
    fp_append_inert_json(line, text, strlen(text));
    self->written++;
    return fprintf(self->request->out, "%s\n", line->str) < 0
               ? fp_fail_errno(err, "write the trajectories")
               : 0;
}

static bool is_in_range(const fp_export *request, double reward)
{
    return (isinf(request->min_reward) && isinf(request->max_reward)) ||
           (reward >= request->min_reward && reward <= request->max_reward);
}

static int write_each(exporter *self, fp_error *err)
{
    const char *format = self->request->format;
    bool is_chat = g_str_equal(format, "chat");
    for (guint i = 0; i < self->rows->len; i++) {
        const row *place = &g_array_index(self->rows, row, i);
        if (!is_in_range(self->request, place->reward) || (is_chat && place->has_failed))
            continue;
        g_autoptr(json_t) record = load(self, place, err);
        if (!record)
            return -1;
        json_t *document =
            is_chat ? json_pack("{sO* sO*}", "messages", json_object_get(record, "messages"),
                                "tools", json_object_get(record, "tools"))
            : g_str_equal(format, "atif") ? fp_atif(record)
                                          : json_incref(record);
        if (put(self, document, err) < 0)
            return -1;
    }
    return 0;
}

static json_t *slice(const json_t *array, size_t start, size_t end)
{
    json_t *part = json_array();
    for (size_t i = start; i < MIN(end, json_array_size(array)); i++)
        json_array_append(part, json_array_get(array, i));
    return part;
}

/* The prompt is all that they share, up to a turn of the agent's. NULL if they never part. */
static json_t *make_pair(const json_t *better, const json_t *worse)
{
    const json_t *one = json_object_get(better, "messages"),
                 *other = json_object_get(worse, "messages");
    size_t shared = 0;
    while (json_equal(json_array_get(one, shared), json_array_get(other, shared)))
        shared++;
    for (const json_t *const *side = (const json_t *[]){ one, other, NULL }; *side; side++)
        if (g_strcmp0(fp_text(json_array_get(*side, shared), "role"), "assistant") != 0)
            return NULL;
    return json_pack("{so so so sO* sO sO sO sO}", "prompt", slice(one, 0, shared), "chosen",
                     slice(one, shared, SIZE_MAX), "rejected", slice(other, shared, SIZE_MAX),
                     "tools", json_object_get(better, "tools"), "chosen_id",
                     json_object_get(better, "id"), "rejected_id", json_object_get(worse, "id"),
                     "chosen_reward", json_object_get(better, "reward"), "rejected_reward",
                     json_object_get(worse, "reward"));
}

static int best_first(const void *a, const void *b)
{
    const row *one = a, *other = b;
    int order = strcmp(one->group, other->group);
    return order ? order : (one->reward < other->reward) - (one->reward > other->reward);
}

/* The best with the worst, the second best with the second worst, and so on. */
static int write_group(exporter *self, const row *best, const row *worst, fp_error *err)
{
    for (; best < worst && best->reward > worst->reward; best++, worst--) {
        if (best->reward < self->request->min_reward || worst->reward > self->request->max_reward)
            break;
        g_autoptr(json_t) better = load(self, best, err);
        g_autoptr(json_t) worse = better ? load(self, worst, err) : NULL;
        if (!worse || put(self, make_pair(better, worse), err) < 0)
            return -1;
    }
    return 0;
}

static int write_pairs(exporter *self, fp_error *err)
{
    g_autoptr(GArray) graded = g_array_new(FALSE, FALSE, sizeof(row));
    for (guint i = 0; i < self->rows->len; i++) {
        const row *each = &g_array_index(self->rows, row, i);
        if (!isnan(each->reward) && !each->is_in_doubt)
            g_array_append_vals(graded, each, 1);
    }
    g_array_sort(graded, best_first);
    const row *rows = (const row *)graded->data;
    for (guint start = 0, end = 0; start < graded->len; start = end) {
        while (end < graded->len && rows[end].group == rows[start].group)
            end++;
        if (write_group(self, &rows[start], &rows[end - 1], err) < 0)
            return -1;
    }
    return 0;
}

int64_t fp_trajectories_export(const fp_export *request, const GArray *runs, fp_error *err)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(row));
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    exporter self = { request, runs, rows, by_id, texts };
    int status = 0;
    for (guint run = 0; status == 0 && run < runs->len; run++)
        status = index_run(&self, run, err);
    if (status == 0)
        status = (g_str_equal(request->format, "pairs") ? write_pairs : write_each)(&self, err);
    fp_lines_close(&self.lines);
    if (status == 0 && fflush(request->out) != 0)
        status = fp_fail_errno(err, "write the trajectories");
    return status < 0 ? -1 : self.written;
}
