#include "cluster/connections.h"

#include "cluster/documents.h"
#include "cluster/peers.h"
#include "cluster/self.h"

enum {
    MOST_IDLE = 32,
    LARGEST_ANSWER = 256 << 20,
};

static GMutex lock;
static GQueue idle;

fp_lent_client *fp_client_borrow(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return idle.length ? g_queue_pop_head(&idle) : fp_http_client_new();
}

void fp_client_return(fp_lent_client *client)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_queue_push_head(&idle, client);
    if (idle.length > MOST_IDLE)
        fp_http_client_free(g_queue_pop_tail(&idle));
}

int fp_peer_send(const json_t *member, const char *target, fp_http_request request,
                 fp_http_reply *reply, fp_error *err)
{
    g_autoptr(fp_lent_client) client = fp_client_borrow();
    g_autofree char *url = g_strconcat("https://", fp_text_in(member, "address"), target, NULL);
    g_autofree char *proof = g_strconcat(FP_PEER_HEADER ": ", fp_self.password, NULL);
    g_autoptr(GPtrArray) headers = g_ptr_array_new_null_terminated(0, NULL, true);
    g_ptr_array_add(headers, proof);
    for (const char *const *header = request.headers; header && *header; header++)
        g_ptr_array_add(headers, (void *)*header);
    request.service = fp_text_in(member, "name");
    request.url = url;
    request.headers = (const char *const *)headers->pdata;
    request.pinned_key = fp_self.tls_pin;
    request.max_reply = LARGEST_ANSWER;
    return fp_http_send(client, &request, reply, err);
}
