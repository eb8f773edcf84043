#include "cluster/router.h"

#include "cluster/cached.h"
#include "cluster/directory.h"
#include "cluster/gather.h"
#include "cluster/locate.h"
#include "cluster/moves.h"
#include "cluster/peers.h"
#include "cluster/publish.h"
#include "cluster/shared.h"
#include "cluster/snapshots.h"
#include "core/args.h"
#include "core/dispatch.h"
#include "core/scope.h"
#include "core/tenancy.h"
#include "live/lifecycle.h"
#include "policy/shell/text.h"

static _Thread_local bool stays_here, has_turn;

/*
 * Another member knows a caller by its token, and would give it all that token's scope. With none,
 * it can only be the administrator.
 */
static bool can_travel(const fp_caller *caller)
{
    bool has_less = caller->scope && caller->scope->is_lent;
    return !stays_here && !has_less && (caller->token || fp_caller_is_administrator(caller));
}

static bool is(const fp_tool *tool, const char *name)
{
    return g_str_equal(tool->name, name);
}

static bool adds_shared_row(const fp_tool *tool)
{
    return fp_is_one_of(tool->name,
                        "token_create tenant_add secret_set provider_add tool_add workspace_link");
}

static bool changes_shared_tables(const fp_tool *tool)
{
    return adds_shared_row(tool) ||
           fp_is_one_of(tool->name, "token_revoke tenant_set tenant_remove secret_remove "
                                    "provider_remove provider_default tool_remove search_set "
                                    "environment_configure");
}

json_t *fp_router_describe_call(const fp_caller *caller, const char *tool, json_t *args)
{
    return json_pack("{ss sO ss ss* ss sf}", "tool", tool, "args", args, "front", caller->front,
                     "token", caller->token, "role", fp_role_name(caller->role), "wait_s",
                     caller->approval_wait_s);
}

json_t *fp_router_answer_here(const fp_caller *caller, const char *tool, json_t *args)
{
    stays_here = true;
    json_t *envelope = fp_dispatch(caller, tool, args);
    stays_here = false;
    return envelope;
}

typedef struct {
    const fp_caller *caller;
    const fp_tool *tool;
    json_t *args, *envelope;
    fp_subject subject;
} journey;

static int send_call(const json_t *member, void *context, fp_error *err)
{
    journey *call = context;
    const fp_caller *caller = call->caller;
    if (caller->attachment || caller->stream || caller->input || caller->code_listener)
        return fp_fail(err, FP_UNSUPPORTED, "the pod %s has that; run this there, or use HTTP",
                       fp_text_in(member, "name"));
    g_autoptr(json_t) body = fp_router_describe_call(caller, call->tool->name, call->args);
    json_object_update_new(body, json_pack("{ss so}", "kind", call->subject.kind, "key",
                                           fp_json_bytes(call->subject.key)));
    fp_peer_answer answer =
        fp_peer_ask(member, &(fp_peer_message){ "call", body, caller->connection });
    *err = answer.err;
    return (call->envelope = answer.value) ? 1 : answer.may_have_acted ? -1 : 0;
}

/* Gives the key, and sets the kind; or NULL if the call is about nothing that one member has. */
static char *find_subject(journey *call)
{
    static const char *const kinds[] = { "sandbox", "job_id", "approval_id", "task_id" };
    const fp_scope *scope = call->caller->scope;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        const char *text = fp_text_in(call->args, kinds[i]);
        text = text || i > 0 || !scope ? text : scope->sandbox;
        call->subject.kind = kinds[i];
        if (text && fp_tool_arg(call->tool, kinds[i]))
            return i == 0 ? fp_sandbox_key(call->caller->tenant, text) : g_strdup(text);
    }
    return NULL;
}

/* An operator, whom no policy stops from either, may remove a lost sandbox or restore it. */
static int revive(const journey *call, fp_document *entry, fp_error *err)
{
    const char *snapshot = fp_text_in(call->args, "snapshot");
    if (call->caller->role != FP_OPERATOR)
        return -1;
    if (is(call->tool, "sandbox_remove"))
        return fp_moves_revive(entry, NULL, err);
    g_autoptr(json_t) saved = is(call->tool, "sandbox_restore") && snapshot
                                  ? fp_snapshot_saved(fp_text_in(entry->value, "id"), snapshot)
                                  : NULL;
    return saved ? fp_moves_revive(entry, fp_text_in(saved, "archive"), err) : -1;
}

static int travel(journey *call, fp_error *err)
{
    g_autofree char *key = find_subject(call);
    if (!key)
        return 0;
    call->subject.key = key;
    fp_search search = { call->subject, call->caller, send_call, call };
    fp_finding found = fp_locate(&search, err);
    int status = found == FP_FOUND_LOST ? revive(call, &search.entry, err) : MIN(found, 0);
    fp_document_clear(&search.entry);
    return status;
}

/* A run would otherwise learn that its name is taken only when its command is over. */
static int require_free_name(const journey *call, fp_error *err)
{
    g_auto(fp_document) entry = { 0 };
    const char *name = fp_text_in(call->args, "name");
    g_autofree char *key = name && !fp_id_parse(name, &(fp_id){ 0 })
                               ? fp_sandbox_key(call->caller->tenant, name)
                               : NULL;
    int is_taken = key ? fp_entry_find(key, &entry, err) : 0;
    return is_taken <= 0 ? is_taken
                         : fp_fail(err, FP_ALREADY_EXISTS,
                                   "a sandbox is already named '%s'; choose another name", name);
}

static int prepare(const journey *call, fp_error *err)
{
    const fp_tool *tool = call->tool;
    if (g_str_has_prefix(tool->name, "asset_") && tool->effect != FP_READS)
        return fp_fail(err, FP_UNSUPPORTED, "a cluster keeps no assets; put them in an image");
    if (is(tool, "run"))
        return require_free_name(call, err);
    const char *snapshot = is(tool, "sandbox_create") ? fp_text_in(call->args, "from")
                           : is(tool, "sandbox_restore") || is(tool, "snapshot_remove")
                               ? fp_text_in(call->args, "snapshot")
                               : NULL;
    bool uses_index = fp_tool_arg(tool, "snapshot") || is(tool, "snapshot_list");
    if ((snapshot || uses_index || changes_shared_tables(tool)) && fp_shared_pull(err) < 0)
        return -1;
    return snapshot ? fp_snapshots_fetch(call->caller->tenant, snapshot, err) : 0;
}

/* A tenant's calls take turns, so that many at once do not each find the same room. */
static int add_if_there_is_room(journey *call, fp_error *err)
{
    const char *tenant = call->caller->tenant;
    g_autofree char *turn = g_strconcat("shared/", tenant, NULL);
    G_GNUC_UNUSED g_autoptr(fp_entry_lock) lock = fp_entry_lock_take(turn);
    if (fp_shared_pull(err) < 0 ||
        fp_shared_require_room(tenant, json_dumpb(call->args, NULL, 0, JSON_COMPACT), err) < 0)
        return -1;
    has_turn = true;
    call->envelope = fp_dispatch(call->caller, call->tool->name, call->args);
    has_turn = false;
    return 0;
}

static int before(const fp_caller *caller, const fp_tool *tool, json_t *args, json_t **envelope,
                  fp_error *err)
{
    journey call = { caller, tool, args };
    if (has_turn || !fp_caller_may_call(caller, tool))
        return 0;
    if ((can_travel(caller) && travel(&call, err) < 0) ||
        (!call.envelope && adds_shared_row(tool) && add_if_there_is_room(&call, err) < 0))
        return -1;
    return (*envelope = call.envelope) ? 0 : prepare(&call, err);
}

/* Forks are made all or none, and a name may turn out to be taken. */
static int publish_forks(const fp_call *call, fp_error *err)
{
    fp_id id;
    fp_error ignored;
    int status = 0;
    const json_t *forks = json_object_get(call->result, "sandboxes");
    for (size_t i = 0; status == 0 && i < json_array_size(forks); i++)
        if (fp_id_parse(fp_text_in(json_array_get(forks, i), "id"), &id))
            status = fp_publish(&id, err);
    for (size_t i = 0; status < 0 && i < json_array_size(forks); i++)
        if (fp_sandbox_remove(fp_text_in(json_array_get(forks, i), "id"), &id, &ignored) == 0)
            fp_publish(&id, &ignored);
    return status;
}

static int share(const fp_call *call, fp_error *err)
{
    const char *tenant = is(call->tool, "tenant_remove") ? fp_arg_string(call, "tenant") : NULL;
    if (fp_shared_push(err) < 0)
        return fp_fail_prefix(err, "done on this pod, but not yet on the others");
    fp_peers_announce();
    return tenant && (fp_entries_remove_of_tenant(tenant, err) < 0 ||
                      fp_cached_remove_of_tenant(tenant, err) < 0)
               ? -1
               : 0;
}

static int after(fp_call *call, fp_error *err)
{
    const fp_tool *tool = call->tool;
    if (changes_shared_tables(tool))
        return share(call, err);
    if (is(tool, "snapshot_remove"))
        return fp_snapshots_forget(fp_text_in(call->result, "sandbox_id"),
                                   fp_text_in(call->result, "snapshot"), err);
    if (is(tool, "sandbox_fork"))
        return publish_forks(call, err);
    if (*call->sandbox.text)
        return fp_publish(&call->sandbox, err);
    if (fp_arg_string(call, "sandbox") || !can_travel(call->caller))
        return 0;
    return is(tool, "snapshot_list") ? fp_snapshots_list(call, err) : fp_gather(call, err);
}

static fp_settings *find_elsewhere(const char *key, fp_id *id, fp_error *err)
{
    g_auto(fp_document) entry = { 0 };
    int found = fp_entry_find(key, &entry, err);
    if (found == 0)
        fp_error_set(err, FP_NOT_FOUND, "no sandbox is named '%.80s'", key);
    if (found <= 0)
        return NULL;
    fp_id_parse(fp_text_in(entry.value, "id"), id);
    return fp_entry_settings(&entry, err);
}

const fp_router fp_cluster_router = { before, after, find_elsewhere };
