#include "jobs/records.h"

#include <signal.h>

#include "base/files.h"
#include "base/text.h"
#include "database/db.h"
#include "sandbox/belongings.h"

#define COLUMNS(result) \
    "id, sandbox, command, state, created_us, ended_us, " result ", secrets, tenant, user"

/* Of jobs that have ended, for each tenant. */
enum {
    MOST_KEPT = 1000,
    MOST_KEPT_PER_SANDBOX = 100,
    MOST_BYTES_KEPT = 1 << 30,
};

static const char *const state_names[] = { [FP_JOB_RUNNING] = "running",
                                           [FP_JOB_FINISHED] = "finished",
                                           [FP_JOB_KILLED] = "killed",
                                           [FP_JOB_INTERRUPTED] = "interrupted" };

const char *fp_job_state_name(fp_job_state state)
{
    return state_names[state];
}

fp_job *fp_job_new(const fp_id *sandbox, const fp_owner *owner, const char *command,
                   json_t *secrets)
{
    fp_job *job = g_new(fp_job, 1);
    *job = (fp_job){ .sandbox = *sandbox,
                     .tenant = g_strdup(owner->tenant),
                     .user = g_strdup(owner->user),
                     .command = fp_command_abridged(command),
                     .created_us = g_get_real_time(),
                     .secrets = json_incref(secrets) };
    g_strlcpy(job->id, fp_id_new().text, sizeof job->id);
    return job;
}

void fp_job_free(fp_job *job)
{
    g_free(job->tenant);
    g_free(job->user);
    g_free(job->command);
    json_decref(job->result);
    json_decref(job->secrets);
    g_free(job);
}

static char *log_name(const fp_job *job, int stream)
{
    return g_strconcat(job->id, stream ? ".stderr" : ".stdout", NULL);
}

int fp_job_open_log(const fp_job *job, int stream, fp_error *err)
{
    g_autofree char *name = log_name(job, stream);
    fp_autoclose int folder = fp_belongings_open(&job->sandbox, false);
    int log = folder < 0 ? -1 : fp_open_regular(folder, name);
    return log < 0 ? fp_fail_errno(err, "open the log %s", name) : log;
}

static int name_logs(const fp_job *job, fp_capture *output, fp_error *err)
{
    fp_autoclose int folder = fp_belongings_open(&job->sandbox, true);
    for (int stream = 0; stream < 2; stream++) {
        g_autofree char *name = log_name(job, stream);
        if (folder < 0 || fp_capture_spill(&output[stream]) < 0 ||
            fp_log_name(output[stream].log, folder, name) < 0)
            return fp_fail_errno(err, "create the log %s", name);
    }
    return 0;
}

static int delete_row(void *id, fp_error *err)
{
    return fp_db_run("DELETE FROM jobs WHERE id = ?", id, err);
}

static void forget(const fp_job *job)
{
    fp_error ignored;
    fp_autoclose int folder = fp_belongings_open(&job->sandbox, false);
    for (int stream = 0; stream < 2 && folder >= 0; stream++) {
        g_autofree char *name = log_name(job, stream);
        unlinkat(folder, name, 0);
    }
    fp_db_transaction(delete_row, (void *)job->id, &ignored);
}

static int insert_row(void *context, fp_error *err)
{
    const fp_job *job = context;
    g_autofree char *secrets = fp_json_text(job->secrets, JSON_COMPACT);
    g_autoptr(fp_query) query = fp_query_new(
        "INSERT INTO jobs (id, sandbox, command, created_us, secrets, tenant, user, state) "
        "VALUES (?, nullif(?, ''), ?, ?, ?, ?, ?, 'running')",
        err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, job->id);
    fp_query_bind_text(query, 2, job->sandbox.text);
    fp_query_bind_bytes(query, 3, job->command);
    sqlite3_bind_int64(query, 4, job->created_us);
    fp_query_bind_text(query, 5, secrets);
    fp_query_bind_text(query, 6, job->tenant);
    fp_query_bind_text(query, 7, job->user);
    return fp_query_step(query, err);
}

int fp_job_add(const fp_job *job, fp_capture *output, fp_error *err)
{
    /* The row comes first, so that no crash leaves a log that nothing would remove. */
    if (fp_db_transaction(insert_row, (void *)job, err) < 0)
        return -1;
    if (name_logs(job, output, err) == 0)
        return 0;
    forget(job);
    return -1;
}

static fp_job *read_row(fp_query *query)
{
    const char *sandbox = fp_query_text(query, 1), *result = fp_query_text(query, 6);
    fp_job *job = g_new(fp_job, 1);
    *job = (fp_job){ .tenant = g_strdup(fp_query_text(query, 8)),
                     .user = g_strdup(fp_query_text(query, 9)),
                     .command = g_strdup(fp_query_text(query, 2)),
                     .created_us = sqlite3_column_int64(query, 4),
                     .ended_us = sqlite3_column_int64(query, 5),
                     .result = result ? json_loads(result, 0, NULL) : NULL,
                     .secrets = json_loads(fp_query_text(query, 7), 0, NULL) };
    g_strlcpy(job->id, fp_query_text(query, 0), sizeof job->id);
    if (sandbox)
        fp_id_parse(sandbox, &job->sandbox);
    while (job->state < FP_JOB_INTERRUPTED &&
           !g_str_equal(state_names[job->state], fp_query_text(query, 3)))
        job->state++;
    return job;
}

static GPtrArray *read_rows(fp_query *query, fp_error *err)
{
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func((GDestroyNotify)fp_job_free);
    int status;
    while ((status = fp_query_step(query, err)) > 0)
        g_ptr_array_add(jobs, read_row(query));
    return status < 0 ? NULL : g_steal_pointer(&jobs);
}

static GPtrArray *select_surplus(fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new(
        "SELECT " COLUMNS(
            "NULL") " FROM jobs WHERE id IN (SELECT id FROM (SELECT id, "
                    "row_number() OVER newest AS rank, sum(bytes) OVER newest AS total, "
                    "row_number() OVER (PARTITION BY tenant, sandbox ORDER BY ended_us DESC) AS "
                    "own_rank "
                    "FROM jobs WHERE ended_us IS NOT NULL WINDOW newest AS (PARTITION BY tenant "
                    "ORDER BY ended_us "
                    "DESC)) "
                    "WHERE rank > ? OR own_rank > ? OR total > ?)",
        err);
    if (!query)
        return NULL;
    sqlite3_bind_int(query, 1, MOST_KEPT);
    sqlite3_bind_int(query, 2, MOST_KEPT_PER_SANDBOX);
    sqlite3_bind_int(query, 3, MOST_BYTES_KEPT);
    return read_rows(query, err);
}

typedef struct {
    char *id, *result;
    fp_job_state state;
    int64_t ended_us, bytes;
} ending;

/* Those that the database had no room for. No job starts meanwhile, so they cannot pile up. */
static GMutex unwritten_lock;
static GQueue unwritten;

static int update_row(void *context, fp_error *err)
{
    const ending *end = context;
    g_autoptr(fp_query) query = fp_query_new(
        "UPDATE jobs SET state = ?, ended_us = ?, result = ?, bytes = ? WHERE id = ?", err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, state_names[end->state]);
    sqlite3_bind_int64(query, 2, end->ended_us);
    fp_query_bind_text(query, 3, end->result);
    sqlite3_bind_int64(query, 4, end->bytes);
    fp_query_bind_text(query, 5, end->id);
    return fp_query_step(query, err);
}

/* Takes over `end`. */
static int write_ending(ending *end, fp_error *err)
{
    if (fp_db_transaction(update_row, end, err) < 0) {
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&unwritten_lock);
        g_queue_push_tail(&unwritten, end);
        return -1;
    }
    g_free(end->id);
    g_free(end->result);
    g_free(end);
    return 0;
}

void fp_jobs_catch_up(void)
{
    fp_error ignored;
    ending *end;
    do {
        g_mutex_lock(&unwritten_lock);
        end = g_queue_pop_head(&unwritten);
        g_mutex_unlock(&unwritten_lock);
    } while (end && write_ending(end, &ignored) == 0);
}

static int64_t size_of(int log)
{
    struct stat st;
    return fstat(log, &st) < 0 ? 0 : st.st_size;
}

int fp_job_end(fp_job *job, fp_job_state state, json_t *result, const fp_capture *output,
               fp_error *err)
{
    json_incref(result);
    json_decref(job->result);
    job->result = result;
    job->state = state;
    job->ended_us = job->ended_us ? job->ended_us : g_get_real_time();
    ending end = { g_strdup(job->id), fp_json_text(result, JSON_COMPACT), state, job->ended_us,
                   size_of(output[0].log) + size_of(output[1].log) };
    if (write_ending(g_memdup2(&end, sizeof end), err) < 0)
        return -1;
    g_autoptr(GPtrArray) surplus = select_surplus(err);
    for (guint i = 0; surplus && i < surplus->len; i++)
        forget(surplus->pdata[i]);
    return 0;
}

static int mark_input(void *id, fp_error *err)
{
    return fp_db_run("UPDATE jobs SET took_input = 1 WHERE id = ? AND took_input IS NULL", id, err);
}

int fp_job_note_input(const char *id, fp_error *err)
{
    return fp_db_transaction(mark_input, (void *)id, err);
}

bool fp_job_may_have_taken_input(const char *id)
{
    fp_error ignored;
    g_autoptr(fp_query) query =
        fp_query_new("SELECT 1 FROM jobs WHERE id = ? AND took_input IS NULL", &ignored);
    if (query)
        fp_query_bind_text(query, 1, id);
    return !query || fp_query_step(query, &ignored) <= 0;
}

int fp_job_find(const char *id, fp_job **found, fp_error *err)
{
    fp_jobs_catch_up();
    g_autoptr(fp_query) query =
        fp_query_new("SELECT " COLUMNS("result") " FROM jobs WHERE id = ?", err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, id);
    int status = fp_query_step(query, err);
    if (status > 0)
        *found = read_row(query);
    return status;
}

GPtrArray *fp_job_list(const fp_id *sandbox, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new(
        "SELECT " COLUMNS("json_remove(result, '$.changed')") " FROM jobs "
                                                              "WHERE ?1 IS NULL OR sandbox = ?1 "
                                                              "ORDER BY created_us DESC",
        err);
    if (!query)
        return NULL;
    fp_query_bind_text(query, 1, sandbox ? sandbox->text : NULL);
    return read_rows(query, err);
}

int fp_jobs_forget_tenant(const char *tenant, fp_error *err)
{
    g_autoptr(GPtrArray) jobs = fp_job_list(NULL, err);
    for (guint i = 0; jobs && i < jobs->len; i++)
        if (g_strcmp0(((const fp_job *)jobs->pdata[i])->tenant, tenant) == 0)
            forget(jobs->pdata[i]);
    return jobs ? 0 : -1;
}

void fp_jobs_forget_ended_before(int64_t time_us)
{
    fp_error ignored;
    g_autoptr(fp_query) query =
        fp_query_new("SELECT " COLUMNS("NULL") " FROM jobs WHERE ended_us < ?", &ignored);
    if (!query)
        return;
    sqlite3_bind_int64(query, 1, time_us);
    g_autoptr(GPtrArray) old = read_rows(query, &ignored);
    g_clear_pointer(&query, fp_query_free);
    for (guint i = 0; old && i < old->len; i++)
        forget(old->pdata[i]);
}

int fp_jobs_recover(fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_query_new("SELECT " COLUMNS("NULL") " FROM jobs WHERE ended_us IS NULL", err);
    g_autoptr(GPtrArray) cut_short = query ? read_rows(query, err) : NULL;
    g_clear_pointer(&query, fp_query_free);
    for (guint i = 0; cut_short && i < cut_short->len; i++) {
        fp_job *job = cut_short->pdata[i];
        fp_autoclose int out = fp_job_open_log(job, 0, err), errors = fp_job_open_log(job, 1, err);
        g_autoptr(json_t) result =
            json_pack("{s:i, s:b, s:s}", "exit_code", 128 + SIGKILL, "timed_out", false, "message",
                      "the server ended while the job ran");
        /* A full disk is no reason to refuse every call. */
        fp_job_end(job, FP_JOB_INTERRUPTED, result,
                   (const fp_capture[]){ { .log = out }, { .log = errors } }, err);
    }
    return cut_short ? 0 : -1;
}
