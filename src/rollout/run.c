#include "rollout/run.h"

#include "base/later.h"
#include "drive/feed.h"
#include "rollout/grading/grade.h"
#include "rollout/output/summary.h"

enum {
    MOST_FAILURES_IN_A_ROW = 8 /* of the model, before the run gives up */
};

typedef struct {
    const fp_rollout *rollout;
    guint8 *done; /* a bit for each slot: a task's index times the attempts, plus the attempt */
    int64_t total, resumed, records;

    GMutex lock; /* for the rest */
    int64_t next_slot;
    const fp_task_entry *entry;
    json_t *task; /* of that entry */
    int64_t made, errors, model_failures;
    bool has_failed;
    fp_error failure;
} run;

static int64_t slot_count(const fp_rollout *rollout)
{
    return rollout->tasks->entries->len * rollout->attempts;
}

/* A task's attempts go round the shards, so one task or many share out evenly, at any `attempts`.
 */
static bool is_ours(const fp_rollout *rollout, int64_t slot)
{
    const fp_task_entry *entry = rollout->tasks->entries->pdata[slot / rollout->attempts];
    return (!rollout->only || entry == rollout->only) &&
           (entry->position + slot % rollout->attempts) % rollout->shards == rollout->shard;
}

static bool is_done(const run *self, int64_t slot)
{
    return self->done[slot / 8] & 1 << slot % 8;
}

static int judge_record(void *context, const json_t *head, fp_error *err)
{
    run *self = context;
    const fp_rollout *rollout = self->rollout;
    const fp_task_entry *entry = g_hash_table_lookup(rollout->tasks->by_id, fp_text(head, "task"));
    double number = fp_number(head, "attempt", 0);
    if (!entry || number < 1 || number > (double)rollout->attempts)
        return 1;
    int64_t slot = entry->index * rollout->attempts + (int64_t)number - 1;
    bool is_same_task = entry->mark == fp_task_mark(fp_text(head, "task_sha256"));
    if (fp_record_has_failed(head) && !(fp_failure_stands(head) && is_same_task))
        return !is_ours(rollout, slot);
    if (!is_same_task)
        return fp_fail(
            err, FP_CONFLICT,
            "the task '%s' has changed since %.400s got attempts at it; choose another --out",
            entry->id, rollout->folder->path);
    self->resumed += is_ours(rollout, slot) && !is_done(self, slot);
    self->done[slot / 8] |= 1 << slot % 8;
    return 1;
}

/* Call these two with the lock held. */
static void give_up(run *self, const fp_error *err)
{
    if (!self->has_failed)
        self->failure = *err;
    self->has_failed = true;
}

static void announce(const run *self, const json_t *record)
{
    fp_feed(self->rollout->caller, "rollout",
            json_pack("{so sI sI sI sO* sO*}", "out", fp_json_bytes(self->rollout->folder->path),
                      "done", (json_int_t)self->resumed + self->made, "total",
                      (json_int_t)self->total, "errors", (json_int_t)self->errors, "id",
                      json_object_get(record, "id"), "reward", json_object_get(record, "reward")));
}

static json_t *take_next(run *self, int64_t *number)
{
    fp_error err;
    const fp_rollout *rollout = self->rollout;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    int64_t slot = self->next_slot;
    while (slot < slot_count(rollout) && (is_done(self, slot) || !is_ours(rollout, slot)))
        slot++;
    self->next_slot = slot + 1;
    if (slot >= slot_count(rollout) || self->has_failed || fp_caller_is_gone(rollout->caller))
        return NULL;
    const fp_task_entry *entry = rollout->tasks->entries->pdata[slot / rollout->attempts];
    if (entry != self->entry) {
        json_decref(self->task);
        self->entry = entry;
        if (!(self->task = fp_task_set_load(rollout->tasks, entry, &err)))
            give_up(self, &err);
    }
    *number = slot % rollout->attempts + 1;
    return json_deep_copy(self->task);
}

/* A wrong key or a dead endpoint would otherwise fail every attempt that is left. */
static void watch_model(run *self, const json_t *error)
{
    fp_error err;
    if (g_strcmp0(fp_text(error, "stage"), "model") != 0) {
        self->model_failures = error ? self->model_failures : 0;
        return;
    }
    fp_error_set(&err, fp_code_named(fp_text(error, "code")), "%s", fp_text(error, "message"));
    self->model_failures += err.code != FP_TOO_LARGE;
    if (self->model_failures >= MOST_FAILURES_IN_A_ROW || err.code == FP_DENIED ||
        err.code == FP_NOT_FOUND)
        give_up(self, &err);
}

static void hand_in(run *self, json_t *record)
{
    fp_error err;
    const fp_rollout *rollout = self->rollout;
    g_autofree char *text = fp_json_text(record, JSON_COMPACT);
    g_autoptr(GString) line = g_string_append_c(g_string_new(text), '\n');
    if (rollout->plan.model)
        fp_model_scrub(rollout->plan.model, line);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    if (fp_run_folder_add(rollout->folder, line, &err) < 0) {
        give_up(self, &err);
        return;
    }
    self->made++;
    self->errors += fp_record_has_failed(record);
    watch_model(self, fp_record_has_failed(record) ? json_object_get(record, "error") : NULL);
    announce(self, record);
}

static void *work(void *context)
{
    run *self = context;
    const fp_attempt_plan *plan = &self->rollout->plan;
    g_autoptr(fp_http_client) client = plan->model ? fp_http_client_new() : NULL;
    int64_t number;
    for (json_t *task; (task = take_next(self, &number)); json_decref(task)) {
        g_autoptr(json_t) record = fp_attempt_make(plan, task, number, client);
        if (record)
            hand_in(self, record);
    }
    return NULL;
}

static void work_together(run *self)
{
    g_autoptr(GPtrArray) others =
        g_ptr_array_new_with_free_func((GDestroyNotify)(void *)g_thread_join);
    for (int64_t i = 1; i < MIN(self->rollout->jobs, self->total - self->resumed); i++) {
        GThread *thread = g_thread_try_new("rollout", work, self, NULL);
        if (thread)
            g_ptr_array_add(others, thread);
    }
    work(self);
}

static int count_record(void *context, const json_t *head, fp_error *err)
{
    int stands = judge_record(context, head, err);
    ((run *)context)->records += stands > 0;
    return stands;
}

static int resume(run *self, fp_error *err)
{
    const fp_rollout *rollout = self->rollout;
    for (int64_t slot = 0; slot < slot_count(rollout); slot++)
        self->total += is_ours(rollout, slot);
    return fp_run_folder_resume(rollout->folder, rollout->settings, count_record, self, err);
}

int fp_rollout_survey(const fp_rollout *rollout, fp_run_counts *counts, fp_error *err)
{
    g_autofree guint8 *done = g_malloc0((size_t)slot_count(rollout) / 8 + 1);
    run self = { rollout, done };
    int status = resume(&self, err);
    *counts = (fp_run_counts){ self.total, self.resumed, self.records };
    return status;
}

int fp_rollout_run(const fp_rollout *rollout, json_t *result, fp_error *err)
{
    g_autofree guint8 *done = g_malloc0((size_t)slot_count(rollout) / 8 + 1);
    run self = { rollout, done };
    if (resume(&self, err) < 0)
        return -1;
    announce(&self, NULL);
    work_together(&self);
    json_decref(self.task);
    if (self.has_failed)
        *err = self.failure;
    else if (self.resumed + self.made < self.total)
        fp_error_set(err, FP_INTERRUPTED, "it was interrupted; the same command goes on from here");
    if (self.has_failed || self.resumed + self.made < self.total)
        return fp_fail_prefix(err, "stopped after %jd of %jd attempts",
                              (intmax_t)(self.resumed + self.made), (intmax_t)self.total);
    g_autoptr(json_t) summary = fp_summarize(rollout->folder->path, err);
    if (!summary || fp_run_folder_finish(rollout->folder, summary, err) < 0)
        return -1;
    json_object_update(result, summary);
    return json_object_update_new(result, json_pack("{sI sI}", "made", (json_int_t)self.made,
                                                    "resumed", (json_int_t)self.resumed));
}
