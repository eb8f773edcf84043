#include "rollout/cluster/job.h"

#include <math.h>

#include "base/clock.h"

#define ORDERS_FOLDER "/run/forkpen/rollout"

enum {
    RETRIES = 4, /* of each shard */
    KEPT_S = 24 * 60 * 60,
    GRACE_S = 5,
    DELETION_S = 120,
    LOOK_EVERY_US = 300000,
};

int fp_kube_job_check_permissions(const fp_kubectl *kubectl, fp_error *err)
{
    static const char *const needs[][3] = {
        { "create", "jobs", "batch" }, { "get", "jobs", "batch" }, { "delete", "jobs", "batch" },
        { "create", "secrets", "" },   { "list", "pods", "" },     { "list", "events", "" },
    };
    json_t *reviews = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(needs); i++)
        json_array_append_new(
            reviews, json_pack("{ss ss s{s{ss ss ss ss}}}", "apiVersion", "authorization.k8s.io/v1",
                               "kind", "SelfSubjectAccessReview", "spec", "resourceAttributes",
                               "namespace", kubectl->namespace, "verb", needs[i][0], "resource",
                               needs[i][1], "group", needs[i][2]));
    g_autoptr(json_t) list =
        json_pack("{ss ss so}", "apiVersion", "v1", "kind", "List", "items", reviews);
    g_autoptr(GString) said = fp_kubectl_run(
        kubectl, list,
        FP_WORDS("create", "--filename=-", "--validate=false", "-ojsonpath={.status.allowed},"),
        err);
    if (!said)
        return -1;
    g_auto(GStrv) answers = g_strsplit(said->str, ",", -1);
    g_autoptr(GString) lacking = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(needs); i++)
        if (i >= g_strv_length(answers) || !g_str_equal(answers[i], "true"))
            g_string_append_printf(lacking, "%s%s %s", lacking->len ? ", " : "", needs[i][0],
                                   needs[i][1]);
    return lacking->len == 0
               ? 0
               : fp_fail(err, FP_DENIED,
                         "in the namespace %.100s you lack the permission to %s; ask for a Role "
                         "that has it, or pass --namespace",
                         kubectl->namespace, lacking->str);
}

/* What the chart's pods have: see docs/cluster.md. */
static json_t *privileges(void)
{
    return json_pack("{si sb sb s{ss} s{ss} s{s[s] s[sss]}}", "runAsUser", 0,
                     "allowPrivilegeEscalation", false, "readOnlyRootFilesystem", true,
                     "seccompProfile", "type", "Unconfined", "appArmorProfile", "type",
                     "Unconfined", "capabilities", "drop", "ALL", "add", "SYS_ADMIN", "SETUID",
                     "SETGID");
}

static json_t *volume_mount(const char *name, const char *path)
{
    return json_pack("{ss ss}", "name", name, "mountPath", path);
}

/* Requests are taken to be the limits, so an attempt's speed does not depend on its node's load. */
static json_t *container(const fp_job_spec *spec)
{
    json_t *limits = json_pack("{so sI}", "cpu", json_sprintf("%.0fm", ceil(spec->cpus * 1000)),
                               "memory", (json_int_t)spec->memory);
    return json_pack("{ss so s[ssss] ss so s{so} s[ooo]}", "name", "forkpen", "image",
                     fp_json_bytes(spec->image), "args", "forkpen", "rollout", "shard",
                     ORDERS_FOLDER "/orders", "terminationMessagePolicy", "FallbackToLogsOnError",
                     "securityContext", privileges(), "resources", "limits", limits, "volumeMounts",
                     volume_mount("state", "/var/lib/forkpen"), volume_mount("work", FP_POD_FOLDER),
                     volume_mount("orders", ORDERS_FOLDER));
}

static json_t *pod(const fp_job_spec *spec)
{
    json_t *volumes = json_pack("[{ss s{}} {ss s{}} {ss s{ss si}}]", "name", "state", "emptyDir",
                                "name", "work", "emptyDir", "name", "orders", "secret",
                                "secretName", spec->name, "defaultMode", 0440);
    return json_pack("{ss sb sb si s{si} s[o] so}", "restartPolicy", "Never",
                     "automountServiceAccountToken", false, "enableServiceLinks", false,
                     "terminationGracePeriodSeconds", GRACE_S, "securityContext", "fsGroup", 1000,
                     "containers", container(spec), "volumes", volumes);
}

static json_t *labels(void)
{
    return json_pack("{ss}", "app.kubernetes.io/name", "forkpen-rollout");
}

static json_t *manifest(const fp_job_spec *spec)
{
    json_t *rules = json_pack("[{ss s[{ss}]} {ss s{ss s[i]}}]", "action", "Ignore",
                              "onPodConditions", "type", "DisruptionTarget", "action", "FailJob",
                              "onExitCodes", "operator", "In", "values", FP_EXIT_FAILS_JOB);
    json_t *job = json_pack(
        "{ss sI sI si si si s{so} s{s{so} so}}", "completionMode", "Indexed", "completions",
        (json_int_t)spec->pods, "parallelism", (json_int_t)spec->pods, "backoffLimitPerIndex",
        RETRIES, "maxFailedIndexes", 0, "ttlSecondsAfterFinished", KEPT_S, "podFailurePolicy",
        "rules", rules, "template", "metadata", "labels", labels(), "spec", pod(spec));
    return json_pack("{ss ss s{ss so} so}", "apiVersion", "batch/v1", "kind", "Job", "metadata",
                     "name", spec->name, "labels", labels(), "spec", job);
}

static json_t *secret(const fp_job_spec *spec, const char *owner)
{
    g_autofree char *orders = fp_json_text(spec->orders, JSON_COMPACT);
    g_autofree char *encoded = g_base64_encode((const guchar *)orders, strlen(orders));
    return json_pack("{ss ss sb s{ss so s[{ss ss ss ss}]} s{ss}}", "apiVersion", "v1", "kind",
                     "Secret", "immutable", true, "metadata", "name", spec->name, "labels",
                     labels(), "ownerReferences", "apiVersion", "batch/v1", "kind", "Job", "name",
                     spec->name, "uid", owner, "data", "orders", encoded);
}

/* Takes over the object, and returns its uid. */
static GString *create(const fp_kubectl *kubectl, json_t *given, fp_error *err)
{
    g_autoptr(json_t) object = given;
    return fp_kubectl_run(
        kubectl, object,
        FP_WORDS("create", "--filename=-", "--validate=false", "-ojsonpath={.metadata.uid}"), err);
}

/* The Job comes first, so that the Secret is never without an owner. Its pods wait for it. */
int fp_kube_job_create(const fp_kubectl *kubectl, const fp_job_spec *spec, fp_error *err)
{
    g_autoptr(GString) job = create(kubectl, manifest(spec), err);
    g_autoptr(GString) orders = job ? create(kubectl, secret(spec, job->str), err) : NULL;
    return orders ? 0 : -1;
}

static json_t *get(const fp_kubectl *kubectl, const char *name, fp_error *err)
{
    return fp_kubectl_json(
        kubectl, NULL, FP_WORDS("get", "jobs.batch", name, "--ignore-not-found", "-ojson"), err);
}

/* In the foreground, a Job outlasts its pods. */
int fp_kube_job_delete(const fp_kubectl *kubectl, const char *name, fp_error *err)
{
    g_autoptr(GString) said =
        fp_kubectl_run(kubectl, NULL,
                       FP_WORDS("delete", "jobs.batch", name, "--ignore-not-found",
                                "--cascade=foreground", "--wait=false"),
                       err);
    for (gint64 deadline = fp_deadline(g_get_monotonic_time(), DELETION_S); said;) {
        g_autoptr(json_t) job = get(kubectl, name, err);
        if (json_object_size(job) == 0)
            return job ? 0 : -1;
        if (g_get_monotonic_time() > deadline)
            return fp_fail(err, FP_UNAVAILABLE,
                           "the pods of the Job %s have not ended in %d s; is a node down?", name,
                           DELETION_S);
        g_usleep(LOOK_EVERY_US);
    }
    return -1;
}

static const json_t *condition(const json_t *object, const char *type, const char *status)
{
    const json_t *all = fp_member_at(object, "status.conditions");
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *each = json_array_get(all, i);
        if (g_str_equal(fp_text_at(each, "type"), type) &&
            g_str_equal(fp_text_at(each, "status"), status))
            return each;
    }
    return NULL;
}

static void judge_pending(const json_t *pending, fp_job_health *health)
{
    const json_t *waiting = fp_member_at(pending, "status.containerStatuses.state.waiting");
    const json_t *unplaced = condition(pending, "PodScheduled", "False");
    const char *reason = fp_text_at(waiting, "reason"), *message = fp_text_at(waiting, "message");
    bool may_pass = g_strv_contains(
        FP_WORDS("ErrImagePull", "ImagePullBackOff", "RegistryUnavailable"), reason);
    if (may_pass || strstr(reason, "Image")) {
        health->state = may_pass ? FP_SHARDS_PULL : FP_SHARDS_STUCK;
        fp_error_set(&health->cause, FP_NOT_FOUND, "the image %.200s cannot be pulled (%s): %.600s",
                     fp_text_at(pending, "spec.containers.image"), reason, message);
    } else if (strstr(reason, "Error")) {
        health->state = FP_SHARDS_STUCK;
        fp_error_set(&health->cause, FP_UNAVAILABLE, "a pod cannot start (%s): %.600s", reason,
                     message);
    } else if (unplaced && health->state == FP_SHARDS_WORK) {
        health->state = FP_SHARDS_WAIT;
        fp_error_set(&health->cause, FP_FULL, "a pod waits for a node: %.600s",
                     fp_text_at(unplaced, "message"));
    }
}

/* Returns whether its failure is the one that ended the Job. */
static bool judge_failed(const json_t *failed, fp_job_health *health)
{
    const json_t *end = fp_member_at(failed, "status.containerStatuses.state.terminated");
    g_autofree char *log = g_strchomp(g_strdup(fp_text_at(end, "message")));
    const char *last = strrchr(log, '\n') ? strrchr(log, '\n') + 1 : log;
    if (g_str_has_prefix(last, "forkpen: "))
        last += strlen("forkpen: ");
    fp_error_set(&health->cause, FP_UNAVAILABLE, "the pod %s failed: %.800s",
                 fp_text_at(failed, "metadata.name"),
                 *last ? last
                 : end ? fp_text_at(end, "reason")
                       : fp_text_at(failed, "status.message"));
    return json_integer_value(json_object_get(end, "exitCode")) == FP_EXIT_FAILS_JOB;
}

static int judge_pods(const fp_kubectl *kubectl, const char *name, fp_job_health *health,
                      fp_error *err)
{
    bool has_failed = health->state == FP_SHARDS_FAILED;
    g_autofree char *own = g_strconcat("batch.kubernetes.io/job-name=", name, NULL);
    g_autoptr(json_t) list =
        fp_kubectl_json(kubectl, NULL,
                        FP_WORDS("get", "pods", "-ojson", "--selector", own, "--field-selector",
                                 has_failed ? "status.phase=Failed" : "status.phase=Pending"),
                        err);
    const json_t *pods = json_object_get(list, "items");
    for (size_t i = 0; i < json_array_size(pods); i++)
        if (!has_failed)
            judge_pending(json_array_get(pods, i), health);
        else if (judge_failed(json_array_get(pods, i), health))
            break;
    return list ? 0 : -1;
}

/* Only an event says why a pod was not admitted. */
static int judge_refusals(const fp_kubectl *kubectl, const json_t *job, fp_job_health *health,
                          fp_error *err)
{
    g_autofree char *own = g_strconcat(
        "reason=FailedCreate,involvedObject.uid=", fp_text_at(job, "metadata.uid"), NULL);
    g_autoptr(json_t) events = fp_kubectl_json(
        kubectl, NULL, FP_WORDS("get", "events", "-ojson", "--field-selector", own), err);
    const char *message = fp_text_at(events, "items.message");
    if (*message) {
        health->state = strstr(message, "exceeded quota") ? FP_SHARDS_WAIT : FP_SHARDS_STUCK;
        fp_error_set(&health->cause, FP_DENIED, "the cluster refuses the pods: %.800s", message);
    }
    return events ? 0 : -1;
}

int fp_kube_job_examine(const fp_kubectl *kubectl, const char *name, fp_job_health *health,
                        fp_error *err)
{
    g_autoptr(json_t) job = get(kubectl, name, err);
    const json_t *failure = condition(job, "Failed", "True");
    json_int_t active = json_integer_value(fp_member_at(job, "status.active"));
    *health = (fp_job_health){ FP_SHARDS_WORK };
    if (!job)
        return -1;
    if (json_object_size(job) == 0 || fp_member_at(job, "metadata.deletionTimestamp")) {
        health->state = FP_SHARDS_GONE;
        fp_error_set(&health->cause, FP_INTERRUPTED, "its Job was cancelled or deleted");
    } else if (condition(job, "Complete", "True")) {
        health->state = FP_SHARDS_DONE;
    } else if (failure) {
        health->state = FP_SHARDS_FAILED;
        fp_error_set(&health->cause, FP_UNAVAILABLE, "its Job failed: %.800s",
                     fp_text_at(failure, "message"));
        return judge_pods(kubectl, name, health, err);
    } else if (active == 0) {
        return judge_refusals(kubectl, job, health, err);
    } else if (json_integer_value(fp_member_at(job, "status.ready")) < active) {
        return judge_pods(kubectl, name, health, err);
    }
    return 0;
}
