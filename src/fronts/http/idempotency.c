#include "fronts/http/idempotency.h"

#include "database/db.h"
#include "fronts/http/exchange.h"
#include "ledger/canonical.h"

enum {
    LONGEST_KEY = 255,
    MOST_BYTES_HELD = 64 << 20,
};
#define KEPT_US (24 * G_TIME_SPAN_HOUR)

typedef struct {
    fp_digest key, request;
    bool is_new;
} claim;

typedef struct {
    fp_digest key;
    char *envelope; /* NULL while the call runs */
} answer;

static GMutex lock;
static GHashTable *answers; /* by key */
static GQueue finished;     /* oldest first */
static size_t bytes_held;

static fp_digest hash_pair(const char *first, const char *second, size_t size)
{
    g_autofree char *both = g_strconcat(first, "\n", fp_sha256(second, size).text, NULL);
    return fp_sha256(both, strlen(both));
}

static int stake(void *context, fp_error *err)
{
    claim *wanted = context;
    int64_t now = g_get_real_time();
    g_autoptr(fp_query) expire =
        fp_query_new("DELETE FROM idempotency_keys WHERE time_us < ?", err);
    g_autoptr(fp_query) insert =
        fp_query_new("INSERT INTO idempotency_keys VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET "
                     "key = key RETURNING request, time_us = ?3",
                     err);
    if (!expire || !insert)
        return -1;
    sqlite3_bind_int64(expire, 1, now - KEPT_US);
    fp_query_bind_text(insert, 1, wanted->key.text);
    fp_query_bind_text(insert, 2, wanted->request.text);
    sqlite3_bind_int64(insert, 3, now);
    if (fp_query_step(expire, err) < 0 || fp_query_step(insert, err) < 0)
        return -1;
    wanted->is_new = sqlite3_column_int(insert, 1);
    return g_str_equal(fp_query_text(insert, 0), wanted->request.text)
               ? 0
               : fp_fail(err, FP_INVALID_ARGS, "this Idempotency-Key was used for another call");
}

static int release(void *key, fp_error *err)
{
    return fp_db_run("DELETE FROM idempotency_keys WHERE key = ?", key, err);
}

static void free_answer(void *data)
{
    g_autofree answer *held = data;
    g_free(held->envelope);
}

/* Returns 1 if the call is to run, 0 with its earlier envelope, or -1. */
static int begin(claim *wanted, json_t **earlier, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!answers)
        answers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_answer);
    if (fp_db_transaction(stake, wanted, err) < 0)
        return -1;
    answer *held = g_hash_table_lookup(answers, wanted->key.text);
    if (held && !held->envelope)
        return fp_fail(err, FP_CONFLICT, "the call with this Idempotency-Key is still running");
    if (wanted->is_new) {
        if (held && g_queue_remove(&finished, held))
            bytes_held -= strlen(held->envelope);
        held = g_memdup2(&(answer){ wanted->key }, sizeof *held);
        g_hash_table_replace(answers, held->key.text, held);
        return 1;
    }
    *earlier = held ? json_loads(held->envelope, JSON_ALLOW_NUL, NULL) : NULL;
    return *earlier ? 0
                    : fp_fail(err, FP_CONFLICT,
                              "the call with this Idempotency-Key was made, but its answer is no "
                              "longer held; see the ledger");
}

/* A call that was refused, or must wait, has done nothing, and may be tried again. */
static bool may_have_acted(const json_t *envelope)
{
    const json_t *error = json_object_get(envelope, "error");
    const char *code = json_string_value(json_object_get(error, "code"));
    return !code || json_is_true(json_object_get(error, "sent")) ||
           g_str_equal(code, fp_code_name(FP_TOO_LARGE)) || /* It may be the result that was. */
           g_str_equal(code, fp_code_name(FP_INTERRUPTED)) ||
           g_str_equal(code, fp_code_name(FP_UNAVAILABLE));
}

static void end(const claim *staked, json_t *envelope)
{
    fp_error ignored;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    answer *held = g_hash_table_lookup(answers, staked->key.text);
    if (!may_have_acted(envelope)) {
        fp_db_transaction(release, held->key.text, &ignored);
        g_hash_table_remove(answers, staked->key.text);
        return;
    }
    held->envelope = fp_json_text(envelope, JSON_COMPACT);
    bytes_held += strlen(held->envelope);
    g_queue_push_tail(&finished, held);
    while (bytes_held > MOST_BYTES_HELD) {
        answer *oldest = g_queue_pop_head(&finished);
        bytes_held -= strlen(oldest->envelope);
        g_hash_table_remove(answers, oldest->key.text);
    }
}

json_t *fp_once(fp_http_request *request, const char *key, json_t *(*call)(fp_http_request *),
                bool *replayed, fp_error *err)
{
    if (!*key || strlen(key) > LONGEST_KEY) {
        fp_error_set(err, FP_INVALID_ARGS, "an Idempotency-Key has 1 to %d characters",
                     LONGEST_KEY);
        return NULL;
    }
    /* A body may hold a secret. The token is stored nowhere, so no guess can be tested on this. */
    g_autofree char *salted = g_strconcat(request->exchange->token, " ", request->rest, NULL);
    claim wanted = { hash_pair(request->access.token.text, key, strlen(key)),
                     hash_pair(salted, request->body->str, request->body->len) };
    json_t *envelope = NULL;
    int status = begin(&wanted, &envelope, err);
    *replayed = status == 0;
    if (status <= 0)
        return envelope;
    /* Whoever sends a key means to come back for the answer, so the call outlives its connection.
     */
    request->access.caller.connection = -1;
    envelope = call(request);
    end(&wanted, envelope);
    return envelope;
}
