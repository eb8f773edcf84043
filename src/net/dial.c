#include "net/dial.h"

#include "net/ask.h"
#include "net/io/socket.h"
#include "net/io/tls.h"
#include "net/own.h"
#include "net/upstream.h"

typedef struct {
    fp_passage *passage;
    const fp_settings *settings;
    const fp_destination *to;
    fp_dial_purpose purpose;
    bool approved; /* by the operator, where no rule allows it */
    fp_peer *peer;
    json_t *result; /* for the ledger */
} attempt;

static bool is_of_kind(const fp_destination *to, fp_address_kind kind)
{
    return to->is_address && fp_address_classify(&to->address) == kind;
}

static int refuse(const attempt *call, fp_destination_verdict verdict, fp_error *err)
{
    fp_destination_text shown = fp_destination_format(call->to);
    if (call->settings->offline)
        return fp_fail(err, FP_DENIED, "%s is out of reach: this sandbox has no network",
                       shown.text);
    if (is_of_kind(call->to, FP_ADDRESS_UNUSABLE))
        return fp_fail(err, FP_DENIED, "%s is a reserved address", shown.text);
    if (verdict == FP_DESTINATION_DENIED)
        return fp_fail(err, FP_DENIED, "%s is denied by the policy's network.deny", shown.text);
    return fp_fail(err, FP_DENIED, "%s is not allowed; the operator can add --allow-net %s",
                   shown.text, shown.text);
}

static bool stay_inside(attempt *call)
{
    fp_passage *passage = call->passage;
    if (call->purpose != FP_DIAL_FORWARDED && is_of_kind(call->to, FP_ADDRESS_LOOPBACK))
        call->peer->stream =
            fp_inside_connect(fp_egress_inside(passage->egress), call->to, &passage->patience);
    return call->peer->is_inside = call->peer->stream != NULL;
}

static int admit_unlisted(attempt *call, fp_destination_verdict verdict, fp_error *err)
{
    if (verdict == FP_DESTINATION_DENIED || call->settings->offline ||
        !call->settings->policy->network.asks_unlisted ||
        is_of_kind(call->to, FP_ADDRESS_LOOPBACK) || is_of_kind(call->to, FP_ADDRESS_LINK_LOCAL))
        return refuse(call, verdict, err);
    call->approved = fp_ask_about(call->passage, call->settings, call->to, err) == 0;
    return call->approved ? 0 : -1;
}

static int check_address(const attempt *call, const fp_address *address, fp_error *err)
{
    static const char *const kinds[] = { [FP_ADDRESS_PUBLIC] = "public",
                                         [FP_ADDRESS_PRIVATE] = "private",
                                         [FP_ADDRESS_LOOPBACK] = "loopback",
                                         [FP_ADDRESS_LINK_LOCAL] = "link-local",
                                         [FP_ADDRESS_UNUSABLE] = "reserved" };
    if (fp_own_port_is_closed(address, call->to->port, call->settings->owner.tenant))
        return fp_fail(err, FP_DENIED, "%s is a port of forkpen's own, which no rule can allow",
                       fp_destination_format(call->to).text);
    fp_destination_verdict verdict = fp_passage_judge(call->passage, call->to, address);
    fp_destination_rule own = { FP_DESTINATION_HOST, *call->to };
    if (verdict == FP_DESTINATION_UNLISTED && call->approved)
        verdict = fp_destination_judge_address(&(fp_destination_rules){ &own, .allow_count = 1 },
                                               call->to, address);
    if (verdict == FP_DESTINATION_ALLOWED)
        return 0;
    fp_destination literal = fp_destination_at(address, call->to->port);
    g_autofree char *fix = verdict == FP_DESTINATION_DENIED
                               ? g_strdup("that cannot be allowed")
                               : g_strconcat("if that is meant, the operator can add --allow-net ",
                                             fp_destination_format(&literal).text, NULL);
    return fp_fail(err, FP_DENIED, "%s resolves to the %s address %s; %s", call->to->host,
                   kinds[fp_address_classify(address)], literal.host, fix);
}

/* Removes the addresses that are not allowed, and returns how many. `err` tells of the first. */
static guint sift(const attempt *call, GArray *addresses, fp_error *err)
{
    guint count = addresses->len;
    for (guint i = count; i-- > 0;)
        if (check_address(call, &g_array_index(addresses, fp_address, i), err) < 0)
            g_array_remove_index(addresses, i);
    return count - addresses->len;
}

static int go_direct(attempt *call, fp_error *err)
{
    const fp_patience *patience = &call->passage->patience;
    g_autoptr(GArray) addresses = fp_resolve(call->to, patience, err);
    if (!addresses || (sift(call, addresses, err) > 0 && addresses->len == 0))
        return -1;
    fp_address reached;
    if (!(call->peer->stream = fp_connect_any(addresses, call->to->port, patience, &reached)))
        return fp_fail_errno(err, "connect to %s", fp_destination_format(call->to).text);
    json_object_set_new(call->result, "address", json_string(fp_address_format(&reached).text));
    /* This ties the passage to the one that answered, under the rules as they are by now. */
    return check_address(call, &reached, err);
}

/*
 * Such a proxy filters by name, and is often alone in being able to resolve it. Where this host can
 * too, all of the addresses must pass, as the proxy may pick any.
 */
static int go_through(attempt *call, const fp_upstream *upstream, fp_error *err)
{
    const fp_patience *patience = &call->passage->patience;
    g_autoptr(GArray) addresses = fp_resolve(call->to, patience, err);
    if (addresses && sift(call, addresses, err) > 0)
        return -1;
    g_autoptr(GArray) own = fp_resolve(&upstream->at, patience, err);
    fp_address reached;
    if (!own)
        return fp_fail(err, FP_UNAVAILABLE, "cannot resolve the upstream proxy's name");
    if (!(call->peer->stream = fp_connect_any(own, upstream->at.port, patience, &reached)))
        return fp_fail_errno(err, "connect to the upstream proxy");
    json_object_set_new(call->result, "upstream",
                        json_string(fp_destination_format(&upstream->at).text));
    if (call->purpose != FP_DIAL_HTTP)
        return fp_upstream_tunnel(upstream, call->peer->stream, call->to, err);
    fp_peer_set_proxy(call->peer, upstream->authorization);
    return 0;
}

static int establish(attempt *call, fp_error *err)
{
    fp_destination_verdict verdict = fp_passage_judge(call->passage, call->to, NULL);
    if (verdict != FP_DESTINATION_ALLOWED && stay_inside(call))
        return json_object_set_new(call->result, "inside", json_true());
    if (verdict != FP_DESTINATION_ALLOWED && admit_unlisted(call, verdict, err) < 0)
        return -1;
    if (call->approved)
        json_object_set_new(call->result, "approved", json_true());
    g_auto(fp_upstream) upstream = { 0 };
    int indirect = fp_upstream_choose(call->settings->network.host_variables, call->to,
                                      call->purpose == FP_DIAL_HTTP, &upstream, err);
    return indirect < 0 ? -1 : indirect ? go_through(call, &upstream, err) : go_direct(call, err);
}

fp_peer *fp_dial(fp_passage *passage, const fp_destination *to, fp_dial_purpose purpose,
                 fp_error *err)
{
    g_autoptr(fp_settings) settings = fp_egress_settings(passage->egress);
    g_autoptr(fp_peer) peer = fp_peer_new(to);
    g_autoptr(json_t) result = json_object();
    attempt call = { passage, settings, to, purpose, .peer = peer, .result = result };
    if (establish(&call, err) < 0) {
        fp_passage_record_failure(passage, to, err);
        return NULL;
    }
    return fp_passage_record(passage, to, json_incref(result), err) < 0 ? NULL
                                                                        : g_steal_pointer(&peer);
}

int fp_dial_secure(fp_passage *passage, fp_peer *peer, const char *host, fp_error *err)
{
    g_autoptr(fp_settings) settings = fp_egress_settings(passage->egress);
    const char *roots = g_environ_getenv(settings->network.host_variables, "SSL_CERT_FILE");
    if (fp_tls_connect(peer->stream, host, roots, err) == 0)
        return 0;
    fp_passage_record_failure(passage, &peer->to, err);
    return -1;
}
