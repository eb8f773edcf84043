#include "net/egress.h"

#include <sys/resource.h>
#include <sys/timerfd.h>

#include "base/fd.h"
#include "call/protocol.h"
#include "net/audit.h"
#include "quota/tenant.h"

enum {
    MOST_IN_ONE_SANDBOX = 512,
    MOST_IN_ALL = 4096,
    /* Each takes three descriptors, and the rest of the server needs its share. */
    DESCRIPTORS_FOR_EACH = 6,
    GRACE_US = 250000,
};

struct fp_egress {
    fp_id sandbox;
    fp_inside inside;
    fp_audit audit;
    /* Guarded by `lock`. */
    GMutex lock;
    fp_settings *settings;
    GArray *allow, *deny; /* of fp_destination_rule; NULL until they are needed */
    GQueue passages;
    bool has_ended;
    char *refusal;
    gint64 refused_at;
    unsigned calls;
    gint64 next_call_at;
};

static gint open_in_all;

fp_egress *fp_egress_new(const fp_id *sandbox, fp_settings *settings)
{
    fp_egress *egress = g_atomic_rc_box_new0(fp_egress);
    egress->sandbox = *sandbox;
    egress->inside.channel = -1;
    egress->settings = fp_settings_ref(settings);
    return egress;
}

fp_egress *fp_egress_ref(fp_egress *egress)
{
    return g_atomic_rc_box_acquire(egress);
}

static void drop_rules(fp_egress *egress)
{
    g_clear_pointer(&egress->allow, g_array_unref);
    g_clear_pointer(&egress->deny, g_array_unref);
    fp_settings_unref(egress->settings);
}

static void clear(void *data)
{
    fp_egress *egress = data;
    fp_audit_finish(&egress->audit, &egress->sandbox, egress->settings);
    fp_close(&egress->inside.channel);
    drop_rules(egress);
    g_free(egress->refusal);
}

void fp_egress_unref(fp_egress *egress)
{
    g_atomic_rc_box_release_full(egress, clear);
}

const fp_id *fp_egress_sandbox(const fp_egress *egress)
{
    return &egress->sandbox;
}

fp_inside *fp_egress_inside(fp_egress *egress)
{
    return &egress->inside;
}

fp_settings *fp_egress_settings(fp_egress *egress)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);
    return fp_settings_ref(egress->settings);
}

static bool add_rule(GArray *rules, const char *text)
{
    fp_error ignored;
    fp_destination_rule rule;
    return fp_destination_rule_parse(text, &rule, &ignored) == 0 && g_array_append_val(rules, rule);
}

static bool add_entries(GArray *rules, const GArray *entries)
{
    for (guint i = 0; i < entries->len; i++)
        if (!add_rule(rules, g_array_index(entries, fp_policy_entry, i).text))
            return false;
    return true;
}

static fp_destination_rules as_rules(const GArray *allow, const GArray *deny)
{
    return (fp_destination_rules){ (fp_destination_rule *)allow->data,
                                   (fp_destination_rule *)deny->data, allow->len, deny->len };
}

static fp_destination_rules rules_in_force(fp_egress *egress)
{
    const fp_settings *settings = egress->settings;
    if (!egress->allow) {
        egress->allow = g_array_new(FALSE, FALSE, sizeof(fp_destination_rule));
        egress->deny = g_array_new(FALSE, FALSE, sizeof(fp_destination_rule));
        /* With a denial that cannot be read, nothing is allowed. */
        if (!settings->offline && add_entries(egress->deny, settings->policy->network.deny) &&
            (settings->owner.tenant || add_entries(egress->allow, settings->policy->network.allow)))
            for (char **text = settings->network.allow; text && *text; text++)
                add_rule(egress->allow, *text);
    }
    return as_rules(egress->allow, egress->deny);
}

static fp_destination_verdict judge_by(fp_destination_rules rules, const fp_destination *to,
                                       const fp_address *address)
{
    fp_destination_verdict by_name = fp_destination_judge(&rules, to);
    return address && by_name != FP_DESTINATION_DENIED
               ? MAX(by_name, fp_destination_judge_address(&rules, to, address))
               : by_name;
}

/* Read each time, so that a change holds from the next connection on. */
static bool ceiling_allows(const char *name, const fp_destination *to, const fp_address *address)
{
    fp_error ignored;
    g_auto(fp_tenant) tenant = { 0 };
    g_autoptr(GArray) allow = g_array_new(FALSE, FALSE, sizeof(fp_destination_rule));
    g_autoptr(GArray) deny = g_array_new(FALSE, FALSE, sizeof(fp_destination_rule));
    return fp_tenant_find(name, &tenant, &ignored) == 0 &&
           add_entries(allow, tenant.policy->network.allow) &&
           add_entries(deny, tenant.policy->network.deny) &&
           judge_by(as_rules(allow, deny), to, address) == FP_DESTINATION_ALLOWED;
}

/* What a tenant's ceiling leaves out is denied, not unlisted: the tenant would be the one asked. */
static fp_destination_verdict judge(fp_egress *egress, const fp_destination *to,
                                    const fp_address *address)
{
    const char *tenant = egress->settings->owner.tenant;
    return tenant && !ceiling_allows(tenant, to, address)
               ? FP_DESTINATION_DENIED
               : judge_by(rules_in_force(egress), to, address);
}

static void cut_after(const fp_passage *passage, long delay_us)
{
    struct itimerspec once = { .it_value.tv_nsec = delay_us * 1000 + 1 };
    timerfd_settime(passage->patience.cut, 0, &once, NULL);
}

static void cut_soon(const fp_passage *passage)
{
    if (!passage->is_call)
        cut_after(passage, GRACE_US);
}

void fp_egress_update(fp_egress *egress, fp_settings *settings)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);
    fp_settings_ref(settings);
    drop_rules(egress);
    egress->settings = settings;
    for (GList *link = egress->passages.head; link; link = link->next) {
        const fp_passage *passage = link->data;
        const fp_address *address =
            passage->admitted.has_address ? &passage->admitted.address : NULL;
        if (passage->admitted.is_set &&
            judge(egress, &passage->admitted.to, address) != FP_DESTINATION_ALLOWED)
            cut_after(passage, 0);
    }
}

GArray *fp_egress_loopback_ports(fp_egress *egress)
{
    GArray *ports = g_array_new(FALSE, FALSE, sizeof(fp_destination));
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);
    fp_destination_rules rules = rules_in_force(egress);
    for (size_t i = 0; i < rules.allow_count; i++) {
        const fp_destination *named = &rules.allow[i].named;
        if (named->is_address && fp_address_classify(&named->address) == FP_ADDRESS_LOOPBACK &&
            judge(egress, named, NULL) == FP_DESTINATION_ALLOWED)
            g_array_append_val(ports, *named);
    }
    return ports;
}

void fp_egress_end(fp_egress *egress)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);
    egress->has_ended = true;
    for (GList *link = egress->passages.head; link; link = link->next)
        cut_soon(link->data);
}

char *fp_egress_refusal_since(fp_egress *egress, gint64 time)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);
    return egress->refused_at >= time ? g_strdup(egress->refusal) : NULL;
}

int fp_egress_begin_call(fp_egress *egress, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);
    if (egress->calls >= FP_CALL_MOST_AT_ONCE)
        return fp_fail(
            err, FP_DENIED,
            "%d calls from this sandbox are under way; wait for one, and nest them less deeply",
            FP_CALL_MOST_AT_ONCE);
    egress->calls++;
    /* A quiet sandbox saves up a second's worth. */
    gint64 now = g_get_monotonic_time(), turn = MAX(egress->next_call_at, now - G_USEC_PER_SEC);
    egress->next_call_at = turn + G_USEC_PER_SEC / FP_CALL_MOST_A_SECOND;
    g_clear_pointer(&locked, g_mutex_locker_free);
    if (turn > now)
        g_usleep((gulong)(turn - now));
    return 0;
}

void fp_egress_end_call(fp_egress *egress)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);
    egress->calls--;
}

static int enlist(fp_passage *passage, fp_error *err)
{
    fp_egress *egress = passage->egress;
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    int most_in_all = (int)MIN(files.rlim_cur / DESCRIPTORS_FOR_EACH, MOST_IN_ALL);
    guint most = MIN(MOST_IN_ONE_SANDBOX, most_in_all / 2);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);
    if (g_atomic_int_add(&open_in_all, 1) >= most_in_all || egress->passages.length >= most)
        return fp_fail(err, FP_UNAVAILABLE,
                       "too many connections are open, of %u for one sandbox and %d for all; close "
                       "some",
                       most, most_in_all);
    if ((passage->patience.cut = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0)
        return fp_fail_errno(err, "create a timer");
    g_queue_push_head(&egress->passages, passage);
    if (egress->has_ended)
        cut_soon(passage);
    return 0;
}

fp_passage *fp_passage_begin(fp_egress *egress, const char *via, bool is_call, fp_error *err)
{
    g_autoptr(fp_passage) passage = g_new(fp_passage, 1);
    *passage = (fp_passage){ fp_egress_ref(egress), via, is_call, { -1, -1, G_MAXINT64 } };
    if (enlist(passage, err) == 0)
        return g_steal_pointer(&passage);
    fp_passage_record_failure(passage, NULL, err);
    return NULL;
}

void fp_passage_end(fp_passage *passage)
{
    g_mutex_lock(&passage->egress->lock);
    g_queue_remove(&passage->egress->passages, passage);
    g_mutex_unlock(&passage->egress->lock);
    g_atomic_int_add(&open_in_all, -1);
    fp_close(&passage->patience.cut);
    g_clear_pointer(&passage->recorded_secrets, g_hash_table_unref);
    fp_egress_unref(passage->egress);
    g_free(passage);
}

fp_destination_verdict fp_passage_judge(fp_passage *passage, const fp_destination *to,
                                        const fp_address *address)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&passage->egress->lock);
    fp_destination_verdict verdict = judge(passage->egress, to, address);
    passage->admitted.is_set = verdict == FP_DESTINATION_ALLOWED;
    passage->admitted.to = *to;
    passage->admitted.has_address = address != NULL;
    if (address)
        passage->admitted.address = *address;
    return verdict;
}

static int record(const fp_passage *passage, const fp_destination *to, fp_net_row row,
                  fp_error *err)
{
    g_autoptr(fp_settings) settings = fp_egress_settings(passage->egress);
    fp_destination_text shown = to ? fp_destination_format(to) : (fp_destination_text){ "" };
    row.sandbox = &passage->egress->sandbox;
    row.settings = settings;
    row.via = row.via ? row.via : passage->via;
    row.destination = to ? shown.text : NULL;
    return fp_audit_record(&passage->egress->audit, &row, err) < 0
               ? fp_fail_prefix(err, "the ledger cannot record this connection")
               : 0;
}

int fp_passage_record(fp_passage *passage, const fp_destination *to, json_t *result, fp_error *err)
{
    g_autoptr(json_t) owned = result;
    return record(passage, to, (fp_net_row){ .result = owned }, err);
}

void fp_passage_record_failure(fp_passage *passage, const fp_destination *to,
                               const fp_error *failure)
{
    fp_error ignored;
    fp_egress *egress = passage->egress;
    record(passage, to, (fp_net_row){ .failure = failure }, &ignored);
    if (failure->code != FP_DENIED && failure->code != FP_APPROVAL_REQUIRED)
        return;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&egress->lock);
    g_free(egress->refusal);
    egress->refusal = g_strdup(failure->message);
    egress->refused_at = g_get_monotonic_time();
}

int fp_passage_record_secret(fp_passage *passage, const fp_destination *to, const char *name,
                             fp_error *err)
{
    if (!passage->recorded_secrets)
        passage->recorded_secrets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!g_hash_table_add(passage->recorded_secrets, g_strconcat(name, " ", to->host, NULL)))
        return 0;
    g_autoptr(json_t) result = json_pack("{ss}", "name", name);
    return record(passage, to, (fp_net_row){ .via = "secret", .result = result }, err);
}
