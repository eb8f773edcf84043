#include "rollout/cluster/follow.h"

#include "base/clock.h"
#include "base/stopping.h"
#include "drive/feed.h"
#include "rollout/cluster/job.h"
#include "rollout/output/summary.h"

enum {
    LONGEST_OUTAGE_S = 120, /* of the cluster or the bucket, before it stops following */
    LONGEST_PAUSE_S = 5,
    PULL_PATIENCE_S = 35, /* a node tries again 10 s after a failure, and 20 s after the next */
};

typedef struct {
    const fp_ticket *ticket;
    fp_run_folder *folder;
    GHashTable *ids; /* of the folder's records */
    json_int_t total, resumed, kept, made, errors;
    bool has_begun;       /* a pod has written to the bucket */
    int told;             /* the state of which the caller heard last */
    gint64 pull_deadline; /* 0 until a pull has failed */
} follower;

static void clear_follower(follower *self)
{
    g_clear_pointer(&self->ids, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(follower, clear_follower)

static void count(follower *self, const json_t *head)
{
    g_hash_table_add(self->ids, g_strdup(fp_text(head, "id")));
    bool is_the_jobs = self->kept-- <= 0;
    self->made += is_the_jobs;
    self->errors += is_the_jobs && fp_record_has_failed(head);
}

static int count_earlier(void *context, const json_t *head, G_GNUC_UNUSED fp_error *err)
{
    count(context, head);
    return 1;
}

static void announce(const follower *self, const json_t *head)
{
    fp_feed(self->ticket->kubectl.caller, "rollout",
            json_pack("{so sI sI sI sO* sO*}", "out", fp_json_bytes(self->folder->path), "done",
                      self->resumed + self->made, "total", self->total, "errors", self->errors,
                      "id", json_object_get(head, "id"), "reward",
                      json_object_get(head, "reward")));
}

static int begin(follower *self, const fp_ticket *ticket, fp_run_folder *folder, fp_error *err)
{
    *self = (follower){ ticket,
                        folder,
                        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                        json_integer_value(json_object_get(ticket->facts, "total")),
                        json_integer_value(json_object_get(ticket->facts, "resumed")),
                        json_integer_value(json_object_get(ticket->facts, "kept")) };
    g_autoptr(json_t) settings = fp_run_settings(folder->path, err);
    return settings ? fp_run_folder_resume(folder, settings, count_earlier, self, err) : -1;
}

/* A part is read again after a crash between its records and the ticket. */
static int take(void *context, const json_t *head, GString *line, fp_error *err)
{
    follower *self = context;
    if (g_hash_table_contains(self->ids, fp_text(head, "id")))
        return 0;
    if (fp_run_folder_add(self->folder, g_string_append_c(line, '\n'), err) < 0)
        return -1;
    count(self, head);
    announce(self, head);
    return 0;
}

static int collect(follower *self, fp_error *err)
{
    const json_t *parts = json_object_get(self->ticket->facts, "parts");
    json_int_t before = self->made;
    for (size_t shard = 0; shard < json_array_size(parts); shard++) {
        int64_t part = json_integer_value(json_array_get(parts, shard));
        if (fp_depot_read_log(&self->ticket->depot, (int64_t)shard, &part, take, self, err) < 0)
            return -1;
        json_integer_set(json_array_get(parts, shard), part);
        self->has_begun |= part > 0;
    }
    if (self->made == before)
        return 0;
    return fdatasync(self->folder->trajectories) < 0
               ? fp_fail_errno(err, "write %s/" FP_TRAJECTORIES, self->folder->path)
               : fp_ticket_save(self->ticket, self->folder, err);
}

static int wind_up(follower *self, fp_error *err)
{
    const fp_ticket *ticket = self->ticket;
    return fp_kube_job_delete(&ticket->kubectl, ticket->depot.run, err) < 0 ||
                   collect(self, err) < 0
               ? -1
               : fp_ticket_discard(ticket, self->folder, err);
}

static void report(const follower *self, json_t *result)
{
    json_object_update(result, json_object_get(self->ticket->facts, "result"));
    json_object_update_new(result, json_pack("{so sI sI}", "out", fp_json_bytes(self->folder->path),
                                             "made", self->made, "resumed", self->resumed));
}

static int conclude(follower *self, const fp_job_health *health, json_t *result, fp_error *err)
{
    if (wind_up(self, err) < 0)
        return -1;
    if (self->resumed + self->made < self->total) {
        *err = health->cause;
        if (health->state == FP_SHARDS_DONE)
            fp_error_set(err, FP_CORRUPT, "records are missing; the same command makes them again");
        return fp_fail_prefix(err, "stopped after %jd of %jd attempts",
                              (intmax_t)(self->resumed + self->made), (intmax_t)self->total);
    }
    g_autoptr(json_t) summary = fp_summarize(self->folder->path, err);
    if (!summary || fp_run_folder_finish(self->folder, summary, err) < 0)
        return -1;
    report(self, result);
    return json_object_update(result, summary);
}

/* Once a pod has worked, what keeps another from starting may pass. */
static bool is_hopeless(follower *self, const fp_job_health *health)
{
    gint64 now = g_get_monotonic_time();
    if (health->state == FP_SHARDS_PULL && !self->pull_deadline)
        self->pull_deadline = fp_deadline(now, PULL_PATIENCE_S);
    return !self->has_begun && (health->state == FP_SHARDS_STUCK ||
                                (health->state == FP_SHARDS_PULL && now > self->pull_deadline));
}

static int look(follower *self, fp_job_health *health, fp_error *err)
{
    const fp_ticket *ticket = self->ticket;
    const fp_caller *caller = ticket->kubectl.caller;
    if (fp_kube_job_examine(&ticket->kubectl, ticket->depot.run, health, err) < 0 ||
        collect(self, err) < 0)
        return -1;
    if (is_hopeless(self, health))
        health->state = FP_SHARDS_FAILED;
    bool is_held_up = health->state > FP_SHARDS_WORK && health->state < FP_SHARDS_FAILED;
    if (is_held_up && self->told != (int)health->state && caller->tell)
        caller->tell(caller->progress_context, health->cause.message, false);
    self->told = (int)health->state;
    return 0;
}

/* Returns whether the caller is still there. */
static bool rest(const fp_ticket *ticket)
{
    size_t shards = json_array_size(json_object_get(ticket->facts, "parts"));
    double pause_s = MIN(fp_depot_interval_s((int64_t)shards), LONGEST_PAUSE_S);
    struct pollfd sources[] = { { ticket->kubectl.caller->connection, POLLRDHUP },
                                { fp_stopping_fd(), POLLIN } };
    return fp_poll_until(sources, G_N_ELEMENTS(sources),
                         fp_deadline(g_get_monotonic_time(), pause_s)) <= 0;
}

int fp_cluster_follow(const fp_ticket *ticket, fp_run_folder *folder, bool detach, json_t *result,
                      fp_error *err)
{
    g_auto(follower) self = { 0 };
    fp_job_health health = { FP_SHARDS_GONE };
    if (begin(&self, ticket, folder, err) < 0)
        return -1;
    fp_error_set(&health.cause, FP_INTERRUPTED, "submitting it was cut short; run it again");
    if (!json_is_true(json_object_get(ticket->facts, "submitted")))
        return conclude(&self, &health, result, err);
    announce(&self, NULL);
    for (gint64 patient_until = 0;;) {
        if (look(&self, &health, err) == 0) {
            patient_until = fp_deadline(g_get_monotonic_time(), LONGEST_OUTAGE_S);
            if (health.state >= FP_SHARDS_FAILED)
                return conclude(&self, &health, result, err);
            if (detach && (self.has_begun || health.state == FP_SHARDS_WAIT))
                break;
        } else if (err->code != FP_UNAVAILABLE || g_get_monotonic_time() > patient_until) {
            return fp_fail_prefix(err, "the Job goes on, for `forkpen rollout attach`");
        }
        if (!rest(ticket))
            return fp_fail(err, FP_INTERRUPTED, "the Job goes on, for `forkpen rollout attach`");
    }
    report(&self, result);
    return json_object_set_new(result, "job", json_string(ticket->depot.run));
}

int fp_cluster_cancel(const fp_ticket *ticket, const char *out, json_t *result, fp_error *err)
{
    g_auto(follower) self = { 0 };
    if (fp_kube_job_delete(&ticket->kubectl, ticket->depot.run, err) < 0)
        return -1;
    json_object_set_new(result, "job", json_string(ticket->depot.run));
    g_autoptr(fp_run_folder) folder = fp_run_folder_open(out, ticket->kubectl.caller, err);
    if (!folder)
        return err->code == FP_CONFLICT ? 0 : -1;
    if (!fp_ticket_exists(out))
        return 0;
    return begin(&self, ticket, folder, err) < 0 ? -1 : wind_up(&self, err);
}
