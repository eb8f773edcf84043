#include "fronts/cluster/member.h"

#include "cluster/membership.h"
#include "cluster/peers.h"
#include "fronts/cluster/doors.h"

fp_listener *fp_member_start(const fp_member_request *request, const char *address,
                             fp_listener_request *public, fp_error *err)
{
    if (g_str_has_prefix(address, "0.0.0.0:") || g_str_has_prefix(address, "[::]:")) {
        fp_error_set(err, FP_INVALID_ARGS, "other members cannot call %s; give this one's address",
                     address);
        return NULL;
    }
    if (fp_cluster_prepare(request, err) < 0)
        return NULL;
    fp_listener_request own = *public;
    own.address = address;
    own.tls_certificate = fp_self.tls_certificate;
    own.tls_key = fp_self.tls_key;
    own.admit = fp_door_members;
    own.draining_status = FP_PEER_NOT_HERE;
    public->admit = fp_door_public;
    fp_listener *listener = fp_listener_start(&own, err);
    if (listener && fp_cluster_join(fp_listener_url(listener) + strlen("https://"), err) < 0)
        g_clear_pointer(&listener, fp_listener_stop);
    return listener;
}

int fp_member_stop(fp_listener *members, unsigned *saved, fp_error *err)
{
    int status = fp_cluster_leave(saved, err);
    fp_listener_stop(members);
    return status;
}
