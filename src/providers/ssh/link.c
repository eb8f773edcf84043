#include "providers/ssh/link.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/id.h"
#include "base/state.h"
#include "base/stopping.h"
#include "base/threads.h"
#include "providers/remote/bootstrap.h"

/* The master's own session ends with its input, so it does not outlive even a killed server. */
#define HOLDING_SCRIPT "echo; echo forkpen: ready; read -r nothing"

enum {
    MOST_USERS = 8, /* sshd allows ten sessions on a connection by default */
    LINGER_S = 60,
    CONNECT_S = 60,
    MOST_ATTEMPTS = 3,
    RETRY_PAUSE_US = 200000,
};

struct fp_ssh_link {
    char *settings; /* a digest */
    unsigned users; /* these two are under `lock` */
    gint64 last_used;

    GMutex setup; /* held by its first user while it connects */
    bool is_up;
    fp_error failure;
    fp_ssh_login login;
    fp_ssh_client master;
    int stream;
    char control[sizeof "ssh-" + sizeof(fp_id)];
};

static GMutex lock;
static GList *offered;

static void link_clear(void *box)
{
    fp_ssh_link *link = box;
    fp_close(&link->stream);
    fp_ssh_client_end(&link->master, 0);
    unlinkat(fp_state.scratch_fd, link->control, 0);
    fp_ssh_login_clear(&link->login);
    g_mutex_clear(&link->setup);
    g_free(link->settings);
}

static void withdraw(fp_ssh_link *link)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    offered = g_list_remove(offered, link);
}

static bool is_wanted(fp_ssh_link *link)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return g_list_find(offered, link) &&
           (link->users > 0 || g_get_monotonic_time() < fp_deadline(link->last_used, LINGER_S));
}

/* Holds the reference that keeps an idle link. */
static void watch(void *context)
{
    fp_ssh_link *link = context;
    struct pollfd ends[] = { { fp_stopping_fd(), POLLIN }, { link->master.pidfd, POLLIN } };
    while (poll(ends, G_N_ELEMENTS(ends), 1000) == 0 && is_wanted(link))
        continue;
    withdraw(link);
    g_atomic_rc_box_release_full(link, link_clear);
}

static int try_master(fp_ssh_link *link, fp_error *err)
{
    link->stream =
        fp_ssh_client_start(&link->login, link->control, true, HOLDING_SCRIPT, &link->master, err);
    if (link->stream < 0)
        return -1;
    g_autofree char *ready =
        fp_bootstrap_hear(link->stream, fp_deadline(g_get_monotonic_time(), CONNECT_S), err);
    if (ready)
        return 0;
    if (err->errnum == EPIPE)
        fp_ssh_client_explain(&link->login, &link->master, err);
    fp_close(&link->stream);
    fp_ssh_client_end(&link->master, 0);
    return -1;
}

static int connect_link(fp_ssh_link *link, const fp_service *service, fp_error *err)
{
    g_snprintf(link->control, sizeof link->control, "ssh-%s", fp_id_new().text);
    if (fp_ssh_login_prepare(service, &link->login, err) < 0)
        return -1;
    for (gulong attempt = 1; try_master(link, err) < 0; g_usleep(RETRY_PAUSE_US * attempt++))
        if (err->code != FP_FULL || attempt == MOST_ATTEMPTS)
            return -1;
    if (fp_thread_start(watch, g_atomic_rc_box_acquire(link), err) == 0)
        return 0;
    g_atomic_rc_box_release(link);
    return -1;
}

static char *digest_of(const fp_service *service)
{
    g_autoptr(json_t) all =
        json_pack("[s? b O]", service->tenant, service->is_trusted, service->values);
    g_autofree char *text = fp_json_text(all, JSON_SORT_KEYS);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

/* A new one comes with `setup` held. */
static fp_ssh_link *join(const char *settings, bool *is_new)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (GList *each = offered; each; each = each->next) {
        fp_ssh_link *link = each->data;
        if (link->users < MOST_USERS && g_str_equal(link->settings, settings)) {
            link->users++;
            return g_atomic_rc_box_acquire(link);
        }
    }
    fp_ssh_link *link = g_atomic_rc_box_new0(fp_ssh_link);
    *link = (fp_ssh_link){ g_strdup(settings), .users = 1, .stream = -1 };
    g_mutex_init(&link->setup);
    g_mutex_lock(&link->setup);
    offered = g_list_append(offered, link);
    *is_new = true;
    return link;
}

fp_ssh_link *fp_ssh_link_get(const fp_service *service, fp_error *err)
{
    bool is_new = false;
    g_autofree char *settings = digest_of(service);
    g_autoptr(fp_ssh_link) link = join(settings, &is_new);
    if (is_new)
        link->is_up = connect_link(link, service, &link->failure) == 0;
    else
        g_mutex_lock(&link->setup);
    g_mutex_unlock(&link->setup);
    if (link->is_up)
        return g_steal_pointer(&link);
    withdraw(link);
    *err = link->failure;
    return NULL;
}

void fp_ssh_link_release(fp_ssh_link *link)
{
    g_mutex_lock(&lock);
    link->users--;
    link->last_used = g_get_monotonic_time();
    g_mutex_unlock(&lock);
    g_atomic_rc_box_release_full(link, link_clear);
}

void fp_ssh_links_retire(const fp_service *service)
{
    g_autofree char *settings = digest_of(service);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (GList *each = offered, *next; each; each = next) {
        next = each->next;
        if (g_str_equal(((fp_ssh_link *)each->data)->settings, settings))
            offered = g_list_delete_link(offered, each);
    }
}

const fp_ssh_login *fp_ssh_link_login(const fp_ssh_link *link)
{
    return &link->login;
}

int fp_ssh_link_run(const fp_ssh_link *link, const char *script, fp_ssh_client *client,
                    fp_error *err)
{
    return fp_ssh_client_start(&link->login, link->control, false, script, client, err);
}
