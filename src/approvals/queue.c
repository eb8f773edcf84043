#include "approvals/queue.h"

#include "approvals/standing.h"
#include "approvals/unwritten.h"
#include "database/db.h"
#include "sandbox/events.h"

static const char *const state_names[] = {
    [FP_APPROVAL_NONE] = "gone",
    [FP_APPROVAL_PENDING] = "pending",
    [FP_APPROVAL_APPROVED] = "approved",
    [FP_APPROVAL_DENIED] = "denied",
};

const char *fp_approval_state_name(fp_approval_state state)
{
    return state_names[state];
}

static fp_approval_state state_in(fp_query *query, int column)
{
    fp_approval_state state = FP_APPROVAL_DENIED;
    while (state && g_strcmp0(fp_query_text(query, column), state_names[state]) != 0)
        state--;
    return state;
}

static json_t *json_in(fp_query *query, int column)
{
    const char *text = fp_query_text(query, column);
    return text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
}

static void bind_json(fp_query *query, int index, json_t *value)
{
    g_autofree char *text = value ? fp_json_text(value, JSON_COMPACT) : NULL;
    fp_query_bind_text(query, index, text);
}

/* In every statement here, ?1 is the time and ?2 a text. */
static fp_query *begin(const char *sql, const char *text, fp_error *err)
{
    fp_query *query = fp_query_new(sql, err);
    if (query)
        sqlite3_bind_int64(query, 1, g_get_real_time());
    if (query && text)
        fp_query_bind_text(query, 2, text);
    return query;
}

void fp_answer_clear(fp_answer *answer)
{
    g_free(answer->reason);
    json_decref(answer->effect);
    *answer = (fp_answer){ 0 };
}

typedef struct {
    const fp_question *question;
    char *key;
    bool adds;
    fp_answer *answer;
} asking;

static char *key_of(const fp_question *question)
{
    const char *parts[] = { question->kind, question->realm,
                            question->sandbox ? question->sandbox->text : "", question->identity };
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        g_checksum_update(hash, (const guchar *)parts[i], (gssize)strlen(parts[i]) + 1);
    return g_strdup(g_checksum_get_string(hash));
}

static int look_up(const asking *ask, fp_error *err)
{
    g_autoptr(fp_query) query =
        begin("SELECT id, state, reason, effect FROM approvals WHERE expires_us > ?1 AND key = ?2",
              ask->key, err);
    int found = query ? fp_query_step(query, err) : -1;
    if (found <= 0)
        return found;
    *ask->answer = (fp_answer){ state_in(query, 1), .reason = g_strdup(fp_query_text(query, 2)),
                                .effect = json_in(query, 3) };
    g_strlcpy(ask->answer->id, fp_query_text(query, 0), sizeof ask->answer->id);
    return 1;
}

int fp_approvals_check_room(const char *realm, fp_error *err)
{
    g_autoptr(fp_query) query = begin("SELECT count(*) FROM approvals WHERE expires_us > ?1 AND "
                                      "realm = ?2 AND state = 'pending'",
                                      NULL, err);
    if (!query)
        return -1;
    fp_query_bind_bytes(query, 2, realm);
    if (fp_query_step(query, err) < 0)
        return -1;
    return sqlite3_column_int(query, 0) < FP_MOST_PENDING
               ? 0
               : fp_fail(err, FP_UNAVAILABLE,
                         "%d requests already wait for approval; the operator has to answer some",
                         FP_MOST_PENDING);
}

static int insert(const asking *ask, fp_error *err)
{
    const fp_question *question = ask->question;
    g_autoptr(json_t) request =
        json_pack("{ss so so sO*}", "kind", question->kind, "subject",
                  fp_json_bytes(question->subject), "why", fp_json_bytes(question->why), "always",
                  json_array_size(question->rules) ? question->rules : NULL);
    g_autoptr(fp_query) query = begin(
        "INSERT INTO approvals (created_us, key, id, realm, sandbox, fork, lasts_us, always_s, "
        "request, effect, shown, expires_us, state) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?1 + ?7, 'pending')",
        ask->key, err);
    if (!query)
        return -1;
    *ask->answer = (fp_answer){ FP_APPROVAL_PENDING, .effect = json_incref(question->effect) };
    g_strlcpy(ask->answer->id, fp_id_new().text, sizeof ask->answer->id);
    fp_query_bind_text(query, 3, ask->answer->id);
    fp_query_bind_bytes(query, 4, question->realm);
    fp_query_bind_text(query, 5, question->sandbox ? question->sandbox->text : NULL);
    fp_query_bind_text(query, 6, question->fork ? question->fork->text : NULL);
    sqlite3_bind_int64(query, 7, (int64_t)(question->pending_s * G_USEC_PER_SEC));
    sqlite3_bind_double(query, 8, question->always_s);
    bind_json(query, 9, request);
    bind_json(query, 10, question->effect);
    bind_json(query, 11, question->shown);
    return fp_query_step(query, err);
}

static int delete_row(void *id, fp_error *err)
{
    return fp_db_run("DELETE FROM approvals WHERE id = ?", id, err);
}

static int take_or_add(void *context, fp_error *err)
{
    const asking *ask = context;
    fp_answer_clear(ask->answer);
    int found = look_up(ask, err);
    if (found > 0 && ask->answer->state != FP_APPROVAL_PENDING)
        return delete_row(ask->answer->id, err);
    if (found > 0 &&
        ask->question->fork) /* An equal question came first, with a fork of its own. */
        return fp_db_run("UPDATE sandboxes SET expires_us = 1 WHERE id = ?",
                         ask->question->fork->text, err);
    if (found != 0 || !ask->adds)
        return found;
    return fp_approvals_check_room(ask->question->realm, err) < 0 ? -1 : insert(ask, err);
}

static void announce(const char *id)
{
    fp_error ignored;
    fp_id sandbox;
    g_autoptr(fp_query) query =
        fp_events_are_wanted()
            ? begin("SELECT sandbox, state FROM approvals WHERE expires_us > ?1 AND id = ?2", id,
                    &ignored)
            : NULL;
    if (!query || fp_query_step(query, &ignored) <= 0)
        return;
    bool has_sandbox = fp_query_text(query, 0) && fp_id_parse(fp_query_text(query, 0), &sandbox);
    fp_events_publish("approval", has_sandbox ? &sandbox : NULL,
                      json_pack("{ss ss}", "approval_id", id, "state", fp_query_text(query, 1)));
}

static int consult(const fp_question *question, bool adds, fp_answer *answer, fp_error *err)
{
    g_autofree char *key = key_of(question);
    return fp_db_transaction(take_or_add, &(asking){ question, key, adds, answer }, err);
}

int fp_approval_take(const fp_question *question, fp_answer *answer, fp_error *err)
{
    return consult(question, false, answer, err);
}

int fp_approval_ask(const fp_question *question, fp_answer *answer, fp_error *err)
{
    int status = consult(question, true, answer, err);
    if (status >= 0 && answer->state == FP_APPROVAL_PENDING)
        announce(answer->id);
    return status;
}

fp_approval_state fp_approval_state_of(const char *id)
{
    fp_error ignored;
    g_autoptr(fp_query) query =
        begin("SELECT state FROM approvals WHERE expires_us > ?1 AND id = ?2", id, &ignored);
    return query && fp_query_step(query, &ignored) > 0 ? state_in(query, 0) : FP_APPROVAL_NONE;
}

void fp_approval_withdraw(const char *id)
{
    fp_error ignored;
    fp_db_transaction(delete_row, (void *)id, &ignored);
    fp_approvals_wake();
}

static int fail_gone(const char *id, fp_error *err)
{
    return fp_fail(err, FP_NOT_FOUND,
                   "no request '%.40s' is waiting: it may have expired or been answered; "
                   "`forkpen approvals` lists them",
                   id);
}

typedef struct {
    const char *id;
    const fp_reply *reply;
} answering;

static int write_reply(void *context, fp_error *err)
{
    const answering *given = context;
    const fp_reply *reply = given->reply;
    g_autoptr(fp_query) query =
        begin("UPDATE approvals SET state = ?3, reason = ?4, effect = coalesce(?5, effect), "
              "shown = NULL, expires_us = ?1 + lasts_us WHERE expires_us > ?1 AND id = ?2 AND "
              "state = 'pending' RETURNING request, realm, always_s",
              given->id, err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 3,
                       state_names[reply->approved ? FP_APPROVAL_APPROVED : FP_APPROVAL_DENIED]);
    fp_query_bind_bytes(query, 4, reply->reason);
    bind_json(query, 5, reply->effect);
    int found = fp_query_step(query, err);
    if (found <= 0)
        return found < 0 ? -1 : fail_gone(given->id, err);
    g_autoptr(json_t) request = json_in(query, 0);
    return reply->approved && reply->always
               ? fp_standing_add(fp_query_text(query, 1), json_object_get(request, "always"),
                                 sqlite3_column_double(query, 2), err)
               : 0;
}

int fp_approval_answer(const char *id, const fp_reply *reply, fp_error *err)
{
    int status = fp_db_transaction(write_reply, &(answering){ id, reply }, err);
    if (status >= 0)
        announce(id);
    fp_approvals_wake();
    return status;
}

#define DESCRIPTION                                                                             \
    "SELECT request, id, state, realm, coalesce((SELECT name FROM sandboxes AS s WHERE s.id = " \
    "sandbox), sandbox), created_us, expires_us, reason"

static json_t *describe_row(fp_query *query)
{
    json_t *description = json_pack(
        "{ss ss so ss? so so so*}", "id", fp_query_text(query, 1), "state", fp_query_text(query, 2),
        "realm", fp_json_bytes(fp_query_text(query, 3)), "sandbox", fp_query_text(query, 4),
        "created", fp_json_time(sqlite3_column_int64(query, 5)), "expires",
        fp_json_time(sqlite3_column_int64(query, 6)), "reason",
        fp_query_text(query, 7) ? fp_json_bytes(fp_query_text(query, 7)) : NULL);
    json_object_update_new(description, json_in(query, 0));
    return description;
}

json_t *fp_approvals_list(const char *realm, size_t offset, size_t limit, fp_error *err)
{
    g_autoptr(json_t) list = json_array();
    g_autoptr(fp_query) query =
        begin(DESCRIPTION " FROM approvals WHERE expires_us > ?1 AND state = 'pending' "
                          "AND ifnull(realm = ?4, 1) ORDER BY created_us LIMIT ?2 OFFSET ?3",
              NULL, err);
    if (!query)
        return NULL;
    sqlite3_bind_int64(query, 2, (int64_t)limit);
    sqlite3_bind_int64(query, 3, (int64_t)offset);
    fp_query_bind_bytes(query, 4, realm);
    int status;
    while ((status = fp_query_step(query, err)) > 0)
        json_array_append_new(list, describe_row(query));
    return status < 0 ? NULL : g_steal_pointer(&list);
}

json_t *fp_approval_describe_in(const char *realm, const char *id, json_t **effect, fp_error *err)
{
    g_autoptr(fp_query) query = begin(DESCRIPTION ", shown, effect FROM approvals WHERE expires_us "
                                                  "> ?1 AND id = ?2 AND ifnull(realm = ?3, 1)",
                                      id, err);
    if (query)
        fp_query_bind_bytes(query, 3, realm);
    int found = query ? fp_query_step(query, err) : -1;
    if (found == 0)
        fail_gone(id, err);
    if (found <= 0)
        return NULL;
    json_t *description = describe_row(query);
    json_object_update_missing_new(description, json_in(query, 8));
    json_object_update_new(json_object_get(description, "args"), fp_unwritten_find(id));
    if (effect)
        *effect = json_in(query, 9);
    return description;
}

json_t *fp_approval_describe(const char *id, json_t **effect, fp_error *err)
{
    return fp_approval_describe_in(NULL, id, effect, err);
}

int fp_approvals_recover(fp_error *err)
{
    return fp_db_run("UPDATE sandboxes SET expires_us = 1 WHERE NOT listed AND id NOT IN "
                     "(SELECT fork FROM approvals WHERE state = ? AND fork NOT NULL)",
                     state_names[FP_APPROVAL_PENDING], err);
}

void fp_approvals_expire(void)
{
    fp_error ignored;
    g_autoptr(fp_query) query =
        begin("DELETE FROM approvals WHERE expires_us <= ?1", NULL, &ignored);
    if (query)
        fp_query_step(query, &ignored);
    fp_approvals_wake(); /* also for those whose question went with its sandbox */
}
