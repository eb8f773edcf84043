#include "rollout/cluster/submit.h"

#include "drive/feed.h"
#include "ledger/canonical.h"
#include "rollout/cluster/follow.h"
#include "rollout/cluster/job.h"
#include "rollout/cluster/parcels.h"
#include "rollout/cluster/shard.h"

#define USUAL_MEMORY (INT64_C(4) << 30)

enum {
    USUAL_PODS = 2,
    USUAL_CPUS = 2,
    MOST_PODS = 1024,
};

static const char *pod_image(const fp_call *call)
{
    const char *given = fp_arg_string(call, "cluster_image");
    return given ? given : g_environ_getenv(call->caller->environment, "FORKPEN_POD_IMAGE");
}

int fp_cluster_check_args(const fp_call *call, fp_error *err)
{
    static const char *const local[] = { "shard", "from", "keep", "ro", "secrets", "app", NULL };
    bool is_for_cluster = fp_arg_boolean(call, "cluster");
    int64_t pods = fp_arg_integer(call, "cluster_pods", USUAL_PODS);
    const char *name;
    json_t *value;
    json_object_foreach (call->args, name, value) {
        if (is_for_cluster && g_strv_contains(local, name))
            return fp_fail(err, FP_INVALID_ARGS,
                           "'%s' works only on this machine; leave out either it or --cluster",
                           name);
        if (!is_for_cluster && g_str_has_prefix(name, "cluster_"))
            return fp_fail(err, FP_INVALID_ARGS, "'%s' needs --cluster", name);
    }
    if (pods < 1 || pods > MOST_PODS)
        return fp_fail(err, FP_INVALID_ARGS, "--pods must be from 1 to %d", MOST_PODS);
    return !is_for_cluster || pod_image(call)
               ? 0
               : fp_fail(err, FP_MISSING_ARGS,
                         "name forkpen's image, as the cluster's nodes pull it, with --pod-image");
}

/* In a pod that would be the pod itself, and every attempt would wait out its retries. */
static int refuse_loopback(const char *what, const char *url, fp_error *err)
{
    return url && g_regex_match_simple("^https?://(localhost|127(\\.\\d+){3}|\\[::1])([:/]|\\z)",
                                       url, G_REGEX_CASELESS | G_REGEX_RAW, 0)
               ? fp_fail(err, FP_INVALID_ARGS,
                         "%s is on this machine's loopback; give an address that pods can reach",
                         what)
               : 0;
}

static json_t *hash_request(const fp_rollout *rollout)
{
    guint64 tasks = 0;
    for (guint i = 0; i < rollout->tasks->entries->len; i++)
        tasks = tasks * 31 + ((const fp_task_entry *)rollout->tasks->entries->pdata[i])->mark;
    g_autoptr(json_t) request = json_pack("[OIo]", rollout->settings, (json_int_t)rollout->attempts,
                                          json_sprintf("%jx", (uintmax_t)tasks));
    g_autoptr(GString) text = fp_canonical(request);
    return json_string(fp_sha256(text->str, text->len).text);
}

static json_t *args_for_pods(const fp_call *call, const fp_model *model)
{
    json_t *args = json_object(), *value;
    const char *name;
    json_object_foreach (call->args, name, value)
        if (!g_str_has_prefix(name, "cluster") &&
            !g_strv_contains(FP_WORDS("out", "generate", "api_key_env"), name))
            json_object_set(args, name, value);
    if (model)
        json_object_set_new(args, "endpoint", fp_json_bytes(model->url));
    return args;
}

static int launch(const fp_call *call, const fp_rollout *rollout, const fp_ticket *ticket,
                  fp_error *err)
{
    const fp_model *model = rollout->plan.model;
    json_int_t pods = (json_int_t)json_array_size(json_object_get(ticket->facts, "parts"));
    g_autoptr(json_t) args = args_for_pods(call, model);
    g_autoptr(json_t) parcels = fp_parcels_send(&ticket->depot, rollout, call->policy, args, err);
    if (!parcels)
        return -1;
    if (fp_caller_is_gone(call->caller))
        return fp_fail(err, FP_INTERRUPTED, "it was interrupted before it had a Job");
    g_autoptr(json_t) orders = json_pack(
        "{si ss sI ss sO ss* sO sO}", "format", FP_ORDERS_FORMAT, "run", ticket->depot.run,
        "shards", pods, "storage", ticket->bucket->name, "bucket", ticket->bucket->values, "key",
        model ? model->key : NULL, "args", args, "parcels", parcels);
    fp_job_spec job = { ticket->depot.run,
                        pod_image(call),
                        pods,
                        fp_arg_integer(call, "cluster_memory", USUAL_MEMORY),
                        fp_arg_number(call, "cluster_cpus", USUAL_CPUS),
                        orders };
    if (fp_kube_job_create(&ticket->kubectl, &job, err) < 0)
        return -1;
    json_object_set_new(ticket->facts, "submitted", json_true());
    return fp_ticket_save(ticket, rollout->folder, err);
}

static int open_ticket(const fp_call *call, const fp_rollout *rollout, fp_ticket *ticket,
                       fp_error *err)
{
    const fp_model *model = rollout->plan.model;
    json_t *facts = json_pack("{si so so so sO* sO* sO*}", "format", FP_TICKET_FORMAT, "job",
                              json_sprintf("forkpen-%.16s", fp_id_new().text), "request",
                              hash_request(rollout), "result", json_copy(call->result), "context",
                              json_object_get(call->args, "cluster_context"), "namespace",
                              json_object_get(call->args, "cluster_namespace"), "storage",
                              json_object_get(call->args, "cluster_storage"));
    bool failed =
        fp_ticket_open(ticket, call->caller, facts, err) < 0 ||
        refuse_loopback("the model", model ? model->url : NULL, err) < 0 ||
        refuse_loopback("the bucket", fp_service_text(ticket->bucket, "endpoint"), err) < 0;
    return failed ? -1 : fp_kube_job_check_permissions(&ticket->kubectl, err);
}

static void plan_shards(const fp_call *call, const fp_ticket *ticket, const fp_run_counts *counts)
{
    json_t *parts = json_array();
    for (int64_t i = MIN(fp_arg_integer(call, "cluster_pods", USUAL_PODS), counts->total); i > 0;
         i--)
        json_array_append_new(parts, json_integer(0));
    json_object_update_new(ticket->facts,
                           json_pack("{sI sI sI so}", "total", (json_int_t)counts->total, "resumed",
                                     (json_int_t)counts->resumed, "kept",
                                     (json_int_t)counts->records, "parts", parts));
}

/* The ticket is saved first, so that nothing is ever out there that the folder does not name. */
static int submit(const fp_call *call, const fp_rollout *rollout, const fp_ticket *ticket,
                  fp_error *err)
{
    fp_error ignored;
    if (fp_ticket_save(ticket, rollout->folder, err) < 0)
        return -1;
    if (launch(call, rollout, ticket, err) == 0)
        return 0;
    if (fp_kube_job_delete(&ticket->kubectl, ticket->depot.run, &ignored) == 0)
        fp_ticket_discard(ticket, rollout->folder, &ignored);
    return -1;
}

static int follow(fp_call *call, const fp_rollout *rollout, const fp_ticket *ticket, fp_error *err)
{
    bool detach = fp_arg_boolean(call, "cluster_detach");
    g_autofree char *news =
        g_strdup_printf("the Job %s runs in the namespace %s. Ctrl-C detaches; `forkpen rollout "
                        "cancel` ends it",
                        ticket->depot.run, ticket->kubectl.namespace);
    if (call->caller->tell && !detach)
        call->caller->tell(call->caller->progress_context, news, false);
    return fp_cluster_follow(ticket, rollout->folder, detach, call->result, err);
}

static int rejoin(fp_call *call, const fp_rollout *rollout, fp_error *err)
{
    g_auto(fp_ticket) ticket = { 0 };
    g_autoptr(json_t) request = hash_request(rollout);
    bool is_for_cluster = fp_arg_boolean(call, "cluster");
    if (is_for_cluster && fp_ticket_load(&ticket, call->caller, rollout->folder->path, err) < 0)
        return -1;
    return json_equal(request, json_object_get(ticket.facts, "request"))
               ? follow(call, rollout, &ticket, err)
               : fp_fail(err, FP_CONFLICT,
                         "%.400s has another run on a cluster; use `forkpen rollout attach` or "
                         "`forkpen rollout cancel` first",
                         rollout->folder->path);
}

int fp_rollout_run_anywhere(fp_call *call, const fp_rollout *rollout, fp_error *err)
{
    g_auto(fp_ticket) ticket = { 0 };
    fp_run_counts counts = { 0 };
    if (fp_ticket_exists(rollout->folder->path))
        return rejoin(call, rollout, err);
    if (fp_arg_boolean(call, "cluster") && fp_rollout_survey(rollout, &counts, err) < 0)
        return -1;
    if (counts.resumed == counts.total)
        return fp_rollout_run(rollout, call->result, err);
    if (open_ticket(call, rollout, &ticket, err) < 0)
        return -1;
    plan_shards(call, &ticket, &counts);
    return submit(call, rollout, &ticket, err) < 0 ? -1 : follow(call, rollout, &ticket, err);
}
