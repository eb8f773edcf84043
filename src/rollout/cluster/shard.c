#include "rollout/cluster/shard.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/later.h"
#include "core/dispatch.h"
#include "drive/feed.h"
#include "rollout/cluster/job.h"
#include "rollout/cluster/parcels.h"
#include "services/kinds.h"

#define OUT FP_POD_FOLDER "/out"
#define RECORDS OUT "/" FP_TRAJECTORIES

typedef struct {
    fp_depot depot;
    int64_t number, next_part;
    size_t sent; /* bytes of RECORDS */
    double interval_s;
    /* The rollout's thread has these. */
    fp_caller caller;
    json_t *args;
} shard;

/*
 * Begins the run's folder with all that is finished. The empty part stops an earlier pod that is
 * still alive, and tells the submitter that pods can work.
 */
static int take_over(shard *self, fp_error *err)
{
    fp_autoclose int records =
        mkdir(OUT, 0700) < 0 || rename(FP_POD_FOLDER "/" FP_FINISHED, RECORDS) < 0
            ? -1
            : open(RECORDS, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (records < 0)
        return fp_fail_errno(err, "create " RECORDS);
    if (fp_depot_read_log(&self->depot, self->number, &self->next_part, fp_note_finished, &records,
                          err) < 0)
        return -1;
    self->sent = (size_t)lseek(records, 0, SEEK_END);
    return fp_depot_put_part(&self->depot, self->number, self->next_part++, "", 0, err);
}

static int send_news(shard *self, fp_error *err)
{
    g_autoptr(GMappedFile) records = g_mapped_file_new(RECORDS, FALSE, NULL);
    if (!records)
        return fp_fail_errno(err, "read " RECORDS);
    size_t size = g_mapped_file_get_length(records);
    const char *news = size > self->sent ? g_mapped_file_get_contents(records) + self->sent : NULL;
    const char *last = news ? memrchr(news, '\n', size - self->sent) : NULL;
    if (!last)
        return 0;
    size_t whole = (size_t)(last + 1 - news);
    self->sent += whole;
    return fp_depot_put_part(&self->depot, self->number, self->next_part++, news, whole, err);
}

static void *roll_out(void *context)
{
    shard *self = context;
    json_t *envelope = fp_dispatch(&self->caller, "rollout", self->args);
    shutdown(self->caller.connection, SHUT_RDWR);
    fp_later_run();
    return envelope;
}

/* The rollout's envelope. It and this thread hang up on each other when either is done. */
static json_t *work(shard *self, const fp_caller *caller, fp_error *err)
{
    int pair[2] = { -1, -1 };
    int status = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair);
    fp_autoclose int near = pair[0], far = pair[1];
    self->caller.connection = far;
    GThread *thread = status < 0 ? NULL : g_thread_try_new("shard", roll_out, self, NULL);
    if (!thread) {
        fp_error_set_errno(err, "start the shard");
        return NULL;
    }
    for (bool has_ended = false; status == 0 && !has_ended;) {
        gint64 due = fp_deadline(g_get_monotonic_time(), self->interval_s);
        has_ended = fp_poll_until(&(struct pollfd){ near, POLLRDHUP }, 1, due) > 0;
        status = send_news(self, err);
        if (status == 0 && fp_caller_is_gone(caller))
            status = fp_fail(err, FP_INTERRUPTED, "the shard was interrupted");
    }
    shutdown(near, SHUT_RDWR);
    g_autoptr(json_t) envelope = g_thread_join(thread);
    return status < 0 ? NULL : g_steal_pointer(&envelope);
}

bool fp_orders_are_understood(const json_t *orders)
{
    const char *name;
    json_t *bucket = json_object_get(orders, "bucket"), *is_tree;
    json_object_foreach (json_object_get(orders, "parcels"), name, is_tree)
        if (!*name || name[strspn(name, G_CSET_a_2_z)]) /* it becomes a file's */
            return false;
    return fp_number(orders, "format", 0) == FP_ORDERS_FORMAT && fp_text(bucket, "bucket") &&
           fp_text(bucket, "region");
}

int fp_shard_work(fp_call *call, json_t *orders, int64_t number, fp_error *err)
{
    json_int_t shards = json_integer_value(json_object_get(orders, "shards"));
    fp_service bucket = { NULL, (char *)fp_text_at(orders, "storage"), &fp_kind_s3,
                          json_object_get(orders, "bucket"), .is_trusted = true };
    g_auto(GStrv) environment = g_environ_setenv(g_strdupv(call->caller->environment),
                                                 FP_KEY_VARIABLE, fp_text_at(orders, "key"), TRUE);
    shard self = { { &bucket, fp_text_at(orders, "run") },
                   number,
                   .interval_s = fp_depot_interval_s(shards),
                   fp_quiet_caller(call->caller),
                   json_object_get(orders, "args") };
    self.caller.environment = environment;
    json_object_update_new(self.args,
                           json_pack("{ss so}", "out", OUT, "shard",
                                     json_sprintf("%jd/%jd", (intmax_t)number, (intmax_t)shards)));
    if (fp_depot_probe(&self.depot, err) < 0 ||
        fp_parcels_receive(&self.depot, json_object_get(orders, "parcels"), err) < 0)
        return -1;
    g_autoptr(json_t) envelope = take_over(&self, err) < 0 ? NULL : work(&self, call->caller, err);
    const json_t *error = json_object_get(envelope, "error");
    if (error)
        fp_error_set(err, fp_code_named(fp_text(error, "code")), "%s", fp_text(error, "message"));
    if (!envelope || (error && err->code == FP_INTERRUPTED))
        json_object_set_new(call->details, "may_retry", json_true());
    return envelope && !error
               ? json_object_set(call->result, "made", fp_member_at(envelope, "result.made"))
               : -1;
}
