#include "cluster/peers.h"

#include "base/clock.h"
#include "cluster/connections.h"
#include "cluster/documents.h"
#include "cluster/rows.h"
#include "cluster/self.h"

enum {
    AT_A_TIME = 32,
    ANNOUNCE_S = 10,
};

json_t *fp_peers(bool with_self, fp_error *err)
{
    g_autoptr(json_t) left_out = json_pack("{ss}", "name", with_self ? "" : fp_self.name);
    return fp_rows("SELECT * FROM members WHERE name != :name ORDER BY name", left_out, err);
}

int fp_peer_with_life(const char *life, json_t **member, fp_error *err)
{
    g_autoptr(json_t) wanted = json_pack("{ss?}", "life", life);
    g_autoptr(json_t) found = fp_rows("SELECT * FROM members WHERE life = :life", wanted, err);
    *member = json_incref(json_array_get(found, 0));
    return found ? *member != NULL : -1;
}

static bool has_hung_up(void *message)
{
    struct pollfd caller = { ((const fp_peer_message *)message)->connection, POLLRDHUP };
    return fp_poll_until(&caller, 1, 0) > 0;
}

fp_peer_answer fp_peer_ask(const json_t *member, const fp_peer_message *message)
{
    fp_peer_answer answer = { 0 };
    g_auto(fp_http_reply) reply = { 0 };
    g_autofree char *target = g_strconcat(FP_PEER_PATH, message->verb, NULL);
    g_autoptr(json_t) nothing = json_object();
    fp_http_request request = { .method = "POST",
                                .headers = (const char *[]){ FP_MESSAGE_HEADER ": 1", NULL },
                                .json = message->body ? message->body : nothing,
                                .is_cancelled = has_hung_up,
                                .context = (void *)message,
                                .timeout_s = message->timeout_s };
    if (fp_peer_send(member, target, request, &reply, &answer.err) < 0) {
        answer.may_have_acted = reply.may_have_arrived;
        return answer;
    }
    g_autoptr(json_t) value = json_loadb(reply.body->str, reply.body->len, JSON_ALLOW_NUL, NULL);
    const json_t *error = json_object_get(value, "error");
    const char *code = fp_text_in(error, "code"), *why = fp_text_in(error, "message");
    answer.may_have_acted = reply.status != FP_PEER_NOT_HERE;
    if (reply.status == 200 && value)
        answer.value = g_steal_pointer(&value);
    else
        fp_error_set(&answer.err, code ? fp_code_named(code) : FP_UNAVAILABLE, "%s: %s",
                     fp_text_in(member, "name"), why ? why : "it gave no answer");
    answer.is_in_motion = !answer.may_have_acted && answer.err.code == FP_UNAVAILABLE;
    if (answer.is_in_motion) /* and so is worth a longer wait than one that does not answer */
        answer.err.code = FP_CONFLICT;
    return answer;
}

typedef struct {
    const json_t *members;
    json_t *(*work)(const json_t *member, void *context);
    void *context;
    json_t **results;
    gint next; /* atomic */
} round_of_work;

static void *take_turns(void *context)
{
    round_of_work *all = context;
    for (size_t i; (i = (size_t)g_atomic_int_add(&all->next, 1)) < json_array_size(all->members);)
        all->results[i] = all->work(json_array_get(all->members, i), all->context);
    return NULL;
}

json_t *fp_peers_each(const json_t *members, json_t *(*work)(const json_t *member, void *context),
                      void *context)
{
    size_t count = json_array_size(members);
    g_autofree json_t **results = g_new0(json_t *, count);
    round_of_work all = { members, work, context, results };
    GThread *helpers[AT_A_TIME] = { 0 };
    for (size_t i = 1; i < MIN(count, AT_A_TIME); i++)
        helpers[i] = g_thread_try_new("peer", take_turns, &all, NULL);
    take_turns(&all);
    for (size_t i = 0; i < AT_A_TIME; i++)
        if (helpers[i])
            g_thread_join(helpers[i]);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, results[i] ? results[i] : json_null());
    return list;
}

static json_t *ask_one(const json_t *member, void *message)
{
    return fp_peer_ask(member, message).value;
}

json_t *fp_peers_ask(const json_t *members, const fp_peer_message *message)
{
    return fp_peers_each(members, ask_one, (void *)message);
}

void fp_peers_announce(void)
{
    fp_error ignored;
    g_autoptr(json_t) others = fp_peers(false, &ignored);
    json_decref(fp_peers_ask(others, &(fp_peer_message){ "pull", NULL, -1, ANNOUNCE_S }));
}
