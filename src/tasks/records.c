#include "tasks/records.h"

#include "database/cipher.h"
#include "history/query.h"
#include "sandbox/events.h"
#include "tasks/claims.h"
#include "tasks/plan.h"

#define ENDED "state IN ('completed', 'failed', 'cancelled')"
#define STEP_IS_OPEN "record ->> 'state' IN ('pending', 'running', 'in_review')"

typedef struct {
    fp_task *task;
    const char *tenant, *title; /* for the first save */
    int64_t bytes;              /* by which it grows */
} saving;

static int fail_absent(const char *id, fp_error *err)
{
    return fp_fail(err, FP_NOT_FOUND, "there is no task '%.40s'; `forkpen task ls` lists them", id);
}

/* Steps a query that must have a row. */
static int find_row(fp_query *query, const char *id, fp_error *err)
{
    int found = query ? fp_query_step(query, err) : -1;
    return found == 0 ? fail_absent(id, err) : found;
}

static json_t *json_in(fp_query *query, int column)
{
    return json_loads(fp_query_text(query, column), JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
}

static json_t *sealed_in(fp_query *query, int column, const fp_task *task, fp_error *err)
{
    char *text =
        fp_cipher_open(sqlite3_column_blob(query, column),
                       (size_t)sqlite3_column_bytes(query, column), task->id, "the task", err);
    json_t *value = text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
    if (text && !value)
        fp_error_set(err, FP_CORRUPT, "task %s is damaged; remove it", task->id);
    fp_secret_free(text);
    return value;
}

/* Binds the value, encrypted, to the query's last parameter. Takes over the query and runs it. */
static int run_with_sealed(saving *save, fp_query *given, json_t *value, fp_error *err)
{
    g_autoptr(fp_query) query = given;
    char *text = fp_json_text(value, JSON_COMPACT);
    g_autoptr(GBytes) sealed = query ? fp_cipher_seal(text, save->task->id, err) : NULL;
    fp_secret_free(text);
    if (!sealed)
        return -1;
    sqlite3_bind_blob(query, sqlite3_bind_parameter_count(query), g_bytes_get_data(sealed, NULL),
                      (int)g_bytes_get_size(sealed), SQLITE_TRANSIENT);
    save->bytes += (int64_t)g_bytes_get_size(sealed);
    return fp_query_step(query, err);
}

static int write_plan(saving *save, fp_error *err)
{
    const fp_task *task = save->task;
    if (fp_db_run("UPDATE task_steps SET record = json_set(record, '$.state', 'replaced') "
                  "WHERE task = ? AND " STEP_IS_OPEN,
                  task->id, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(task->plan); i++) {
        json_t *step = json_array_get(task->plan, i);
        g_autoptr(json_t) record = fp_step_outline(step);
        json_object_set_new(record, "state", json_string("pending"));
        g_autofree char *text = fp_json_text(record, JSON_COMPACT);
        fp_query *query =
            fp_select_rows(err,
                           "INSERT INTO task_steps SELECT ?1, (SELECT ifnull(max(position), 0) + 1 "
                           "FROM task_steps WHERE task = ?1), ?2, ?3",
                           "tt", task->id, text);
        if (run_with_sealed(save, query, step, err) < 0)
            return -1;
    }
    return 0;
}

static int write_step(saving *save, fp_error *err)
{
    const fp_task *task = save->task;
    g_autofree char *text = fp_json_text(task->step.record, JSON_COMPACT);
    int64_t bytes = save->bytes;
    int status = run_with_sealed(
        save,
        fp_select_rows(err,
                       "UPDATE task_steps SET record = ?3, spec = ?4 WHERE task = ?1 AND "
                       "position = ?2",
                       "tit", task->id, task->step.position, text),
        task->step.spec, err);
    save->bytes = bytes; /* It was counted when it was added. */
    return status;
}

static int write_news(saving *save, fp_error *err)
{
    for (size_t i = 0; i < json_array_size(save->task->news); i++) {
        json_t *event = json_array_get(save->task->news, i);
        g_autofree char *text = fp_json_text(event, JSON_COMPACT);
        save->bytes += (int64_t)strlen(text);
        if (fp_execute(err, "INSERT INTO task_events VALUES (?, ?, ?)", "tit", save->task->id,
                       fp_member_count(event, "seq"), text) < 0)
            return -1;
    }
    return 0;
}

/* Nothing will run again, so the keys and the steps' secrets go. */
static int close_books(const char *id, fp_error *err)
{
    return fp_db_run("UPDATE tasks SET brief = NULL WHERE id = ?", id, err) < 0
               ? -1
               : fp_db_run("UPDATE task_steps SET spec = NULL, record = iif(" STEP_IS_OPEN
                           ", json_set(record, '$.state', iif(record ->> 'state' = 'in_review', "
                           "'failed', 'skipped')), record) WHERE task = ?",
                           id, err);
}

static int add_row(saving *save, fp_error *err)
{
    const fp_task *task = save->task;
    int full = fp_execute(
        err, "SELECT 1 FROM tasks WHERE tenant IS ? AND NOT " ENDED " LIMIT 1 OFFSET ? - 1", "ti",
        save->tenant, (int64_t)FP_MOST_UNFINISHED_TASKS);
    if (full > 0)
        return fp_fail_for_now(err, 10, FP_OVER_QUOTA,
                               "%d tasks have not ended; answer or cancel some",
                               FP_MOST_UNFINISHED_TASKS);
    if (full < 0 || fp_execute(err,
                               "DELETE FROM tasks WHERE id IN (SELECT id FROM tasks WHERE tenant "
                               "IS ? AND " ENDED " ORDER BY created_us DESC LIMIT -1 OFFSET ?)",
                               "ti", save->tenant, (int64_t)FP_MOST_TASKS_KEPT) < 0)
        return -1;
    return run_with_sealed(
        save,
        fp_select_rows(err,
                       "INSERT INTO tasks (id, sandbox, tenant, title, created_us, brief) "
                       "VALUES (?, ?, ?, ?, ?, ?)",
                       "tdtbi", task->id, &task->sandbox, save->tenant, save->title,
                       g_get_real_time()),
        task->brief, err);
}

static int write_all(void *context, fp_error *err)
{
    saving save = *(saving *)context;
    const fp_task *task = save.task;
    fp_id sandbox;
    if ((save.title ? add_row(&save, err) : fp_task_find_sandbox(task->id, &sandbox, err)) < 0 ||
        (task->step.position && write_step(&save, err) < 0) ||
        (task->plan && write_plan(&save, err) < 0) || write_news(&save, err) < 0 ||
        (fp_task_has_ended(task->state) && close_books(task->id, err) < 0))
        return -1;
    g_autofree char *progress = fp_json_text(task->progress, JSON_COMPACT);
    return fp_execute(err,
                      "UPDATE tasks SET state = ?, progress = ?, last_event = last_event + ?, "
                      "bytes = bytes + ? WHERE id = ?",
                      "ttiit", fp_task_states[task->state], progress,
                      (int64_t)json_array_size(task->news), save.bytes + task->unsaved_bytes,
                      task->id);
}

static void put_step_down(fp_task *task)
{
    task->step.position = 0;
    g_clear_pointer(&task->step.spec, json_decref);
    g_clear_pointer(&task->step.record, json_decref);
}

static void publish(const fp_task *task, const json_t *event)
{
    if (fp_events_are_wanted() && !fp_member_is(event, "type", "output"))
        fp_events_publish("task", &task->sandbox,
                          json_pack("{ss sO sO sO*}", "task_id", task->id, "seq",
                                    json_object_get(event, "seq"), "type",
                                    json_object_get(event, "type"), "step",
                                    json_object_get(event, "step")));
}

static int commit(saving save, fp_error *err)
{
    fp_task *task = save.task;
    fp_task_count_time(task);
    if (fp_db_transaction(write_all, &save, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(task->news); i++)
        publish(task, json_array_get(task->news, i));
    task->last_event += (int64_t)json_array_size(task->news);
    json_array_clear(task->news);
    task->unsaved_bytes = 0;

    g_clear_pointer(&task->plan, json_decref);
    fp_task_wake_watchers(task->id);
    return 0;
}

int fp_task_insert(fp_task *task, const char *tenant, const char *title, fp_error *err)
{
    return commit((saving){ task, tenant, title }, err);
}

int fp_task_save(fp_task *task, fp_error *err)
{
    return commit((saving){ task }, err);
}

int fp_task_load_step(fp_task *task, fp_error *err)
{
    int64_t from = task->step.position;
    put_step_down(task);
    if (json_object_get(task->progress, "wants_plan"))
        return 0;
    g_autoptr(fp_query) query =
        fp_select_rows(err,
                       "SELECT position, record, spec FROM task_steps WHERE task = ? AND "
                       "position >= ? AND " STEP_IS_OPEN " ORDER BY position LIMIT 1",
                       "ti", task->id, from);
    int found = query ? fp_query_step(query, err) : -1;
    if (found <= 0)
        return found;
    if (!(task->step.spec = sealed_in(query, 2, task, err)))
        return -1;
    task->step.position = sqlite3_column_int64(query, 0);
    task->step.record = json_in(query, 1);
    return 0;
}

int fp_task_load(fp_task *task, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err, "SELECT sandbox, state, progress, last_event, brief FROM tasks WHERE id = ?", "t",
        task->id);
    if (find_row(query, task->id, err) < 0)
        return -1;
    task->sandbox = fp_query_id(query, 0);
    task->state = fp_task_state_named(fp_query_text(query, 1));
    task->progress = json_in(query, 2);
    task->last_event = sqlite3_column_int64(query, 3);
    if (fp_task_has_ended(task->state))
        return 0;
    return (task->brief = sealed_in(query, 4, task, err)) ? fp_task_load_step(task, err) : -1;
}

static int delete_row(void *id, fp_error *err)
{
    return fp_db_run("DELETE FROM tasks WHERE id = ? AND " ENDED " RETURNING 1", id, err);
}

int fp_task_delete(const char *id, fp_error *err)
{
    fp_id sandbox;
    if (fp_db_transaction(delete_row, (void *)id, err) < 0)
        return -1;
    if (fp_task_find_sandbox(id, &sandbox, err) == 0)
        return fp_fail(err, FP_CONFLICT, "task %s has not ended; cancel it first", id);
    return err->code == FP_NOT_FOUND ? 0 : -1;
}

/* Takes over the query. It stops once the first column has added up to `most_bytes`. */
static json_t *collect(fp_query *given, size_t most_bytes, fp_error *err)
{
    g_autoptr(fp_query) query = given;
    g_autoptr(json_t) rows = json_array();
    int status = -1;
    for (size_t bytes = 0;
         query && bytes < most_bytes && (status = fp_query_step(query, err)) > 0;) {
        json_array_append_new(rows, json_in(query, 0));
        bytes += (size_t)sqlite3_column_bytes(query, 0);
    }
    return status < 0 ? NULL : g_steal_pointer(&rows);
}

GStrv fp_tasks_under_way(fp_error *err)
{
    g_autoptr(json_t) ids = collect(fp_query_new("SELECT json_quote(id) FROM tasks WHERE state IN "
                                                 "('running', 'awaiting_permission')",
                                                 err),
                                    SIZE_MAX, err);
    return ids ? fp_json_strv(ids) : NULL;
}

int fp_task_find_sandbox(const char *id, fp_id *sandbox, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_select_rows(err, "SELECT sandbox FROM tasks WHERE id = ?", "t", id);
    if (find_row(query, id, err) < 0)
        return -1;
    *sandbox = fp_query_id(query, 0);
    return 0;
}

#define DESCRIPTION                                                                              \
    "SELECT t.id, t.state, title, sandbox, name, t.created_us, last_event, progress FROM tasks " \
    "AS t JOIN sandboxes AS s ON s.id = sandbox"

static json_t *describe_row(fp_query *query)
{
    g_autoptr(json_t) progress = json_in(query, 7);
    const char *name = fp_query_text(query, 4), *slash = strchr(name, '/');
    return json_pack(
        "{ss ss so ss ss so sI sO* sI sO* sO*}", "task_id", fp_query_text(query, 0), "state",
        fp_query_text(query, 1), "title", fp_json_bytes(fp_query_text(query, 2)), "sandbox_id",
        fp_query_text(query, 3), "sandbox", slash ? slash + 1 : name, "created",
        fp_json_time(sqlite3_column_int64(query, 5)), "last_event", sqlite3_column_int64(query, 6),
        "elapsed_s", json_object_get(progress, "elapsed_s"), "replans",
        (json_int_t)fp_member_count(progress, "replans"), "question",
        json_object_get(progress, "question"), "error", json_object_get(progress, "error"));
}

json_t *fp_task_describe(const char *id, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(err, DESCRIPTION " WHERE t.id = ?", "t", id);
    return find_row(query, id, err) < 0 ? NULL : describe_row(query);
}

json_t *fp_tasks_list(const char *tenant, const char *sandbox, int64_t offset, int64_t limit,
                      fp_error *err)
{
    g_autoptr(json_t) list = json_array();
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        DESCRIPTION " WHERE (?1 IS NULL OR t.tenant = ?1) AND ifnull(sandbox = ?2, 1)"
                    " ORDER BY t.created_us DESC LIMIT ?3 OFFSET ?4",
        "ttii", tenant, sandbox, limit, offset);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0)
        json_array_append_new(list, describe_row(query));
    return status < 0 ? NULL : g_steal_pointer(&list);
}

json_t *fp_task_steps(const char *id, const char *only, int64_t most_bytes, fp_error *err)
{
    return collect(
        fp_select_rows(
            err,
            "SELECT json_remove(record, '$.mark', '$.approval_id', '$.permitted', "
            " iif(later > ?3, "
            "'$.result', '$.permitted')) FROM task_steps JOIN (SELECT position, "
            "total(length(record)) OVER (ORDER BY position DESC) - length(record) AS later "
            "FROM task_steps WHERE task = ?1 AND (?2 IS NULL OR record ->> 'id' = ?2)) "
            "USING (position) WHERE task = ?1 ORDER BY position",
            "tti", id, only, most_bytes),
        SIZE_MAX, err);
}

json_t *fp_task_answer_to(const char *id, const char *step, fp_error *err)
{
    g_autoptr(json_t) answers = collect(
        fp_select_rows(err,
                       "SELECT record -> 'answer' FROM task_steps WHERE task = ? AND record ->> "
                       "'id' = ? AND record -> 'answer' NOT NULL ORDER BY position DESC LIMIT 1",
                       "tt", id, step),
        SIZE_MAX, err);
    if (!answers)
        return NULL;
    return json_array_size(answers) ? json_incref(json_array_get(answers, 0)) : json_string("");
}

json_t *fp_task_events(const char *id, int64_t after, size_t most_bytes, fp_error *err)
{
    return collect(
        fp_select_rows(err, "SELECT event FROM task_events WHERE task = ? AND seq > ? ORDER BY seq",
                       "ti", id, after),
        most_bytes, err);
}
