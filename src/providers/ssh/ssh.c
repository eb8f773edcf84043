/* A place is a folder of an account on another machine, and a session of a shared connection. */
#include "base/clock.h"
#include "base/fd.h"
#include "providers/remote/bootstrap.h"
#include "providers/remote/remote.h"
#include "providers/ssh/link.h"

enum {
    LEAVING_S = 30
};

/*
 * A forkpen-far that has not noticed the loss of its connection has the folder among its arguments
 * and sshd for its parent. Once it is killed, its children end the rest.
 */
static const char removal_script[] =
    "IFS= read -r folder && cd || exit; "
    "for found in $(grep -lsF -e \"$folder\" /proc/[0-9]*/cmdline); do "
    "set -- $(cat ${found%cmdline}stat); "
    "case $2 in \"(far-\"*) grep -qs ^sshd /proc/$4/comm && kill -9 $1;; esac; done; "
    "for try in 1 2 3; do [ -e \"$folder\" ] || exit 0; chmod -R u+rwX -- \"$folder\"; "
    "rm -rf -- \"$folder\" || sleep 1; done; exit 1";

typedef struct {
    fp_ssh_link *link;
    fp_ssh_client client;
    char *folder;
} place;

static char *folder_of(const fp_place_request *request)
{
    const char *parent = fp_service_text(request->service, "folder");
    return g_strconcat(g_str_has_prefix(parent, "~/") ? parent + 2 : parent, "/place-",
                       request->id.text, NULL);
}

static int remove_folder(const fp_ssh_link *link, const char *folder, fp_error *err)
{
    fp_ssh_client client;
    g_autofree char *line = g_strconcat(folder, "\n", NULL);
    fp_autoclose int stream = fp_ssh_link_run(link, removal_script, &client, err);
    if (stream < 0)
        return -1;
    fp_write_all(stream, line, strlen(line));
    return fp_ssh_client_end(&client, LEAVING_S)
               ? 0
               : fp_fail(err, FP_UNAVAILABLE, "cannot remove %s on %s", folder,
                         fp_ssh_link_login(link)->shown);
}

static void stop(void *state)
{
    place *here = state;
    fp_error ignored;
    if (here->client.pid && !fp_ssh_client_end(&here->client, LEAVING_S))
        remove_folder(here->link, here->folder, &ignored);
    fp_ssh_link_release(here->link);
    g_free(here->folder);
    g_free(here);
}

static int start(const fp_place_request *request, fp_place *made, fp_error *err)
{
    fp_ssh_link *link = fp_ssh_link_get(request->service, err);
    if (!link)
        return -1;
    place *here = g_new(place, 1);
    *here = (place){ link, .folder = folder_of(request) };
    int stream = fp_ssh_link_run(link, fp_bootstrap_script, &here->client, err);
    if (stream >= 0 && fp_bootstrap(stream, here->folder, err) == 0) {
        *made = (fp_place){ stream, here };
        return 0;
    }
    if (stream >= 0 && err->errnum == EPIPE)
        fp_ssh_client_explain(fp_ssh_link_login(link), &here->client, err);
    fp_close(&stream);
    fp_ssh_client_end(&here->client, 1);
    stop(here);
    return -1;
}

static char *explain_loss(void *state)
{
    const place *here = state;
    fp_error why;
    fp_ssh_client_explain(fp_ssh_link_login(here->link), &here->client, &why);
    return g_strdup(why.message);
}

static int remove_orphan(const fp_place_request *request, fp_error *err)
{
    g_autoptr(fp_ssh_link) link = fp_ssh_link_get(request->service, err);
    g_autofree char *folder = folder_of(request);
    return link ? remove_folder(link, folder, err) : -1;
}

static const fp_field fields[] = {
    { "host", FP_FIELD_HOST, "HOST or HOST:PORT", .required = true },
    { "user", FP_FIELD_TEXT, "The account there", .required = true },
    { "key", FP_FIELD_LINES, "A private key with no passphrase", .secret = true },
    { "key_file", FP_FIELD_PATH, "The same as a file, read at each connection" },
    { "agent", FP_FIELD_BOOLEAN, "Use an SSH agent's keys; it is never forwarded",
      .administrators = true },
    { "agent_socket", FP_FIELD_PATH, "That agent's socket", .variable = "SSH_AUTH_SOCK" },
    { "host_key", FP_FIELD_LINES, "The machine's public keys, one a line" },
    { "known_hosts", FP_FIELD_PATH, "Where to find them otherwise, if not in ~/.ssh/known_hosts" },
    { "folder", FP_FIELD_TEXT, "Where sandboxes' folders are made",
      .fallback = "~/.cache/forkpen" },
    { 0 },
};

/* A connection that is already open would say nothing of the keys as they are now. */
static int test(const fp_service *service, json_t *report, fp_error *err)
{
    fp_ssh_links_retire(service);
    return fp_provider_test(service, report, err);
}

const fp_service_kind fp_kind_ssh = {
    .name = "ssh",
    .help = "An account on another machine, with no isolation",
    .purpose = FP_RUNS_SANDBOXES,
    .fields = fields,
    .check = fp_ssh_check_settings,
    .test = test,
};

static json_t *guarantees(G_GNUC_UNUSED const json_t *config)
{
    return json_pack("{ss ss}", "files", "all that the remote account can reach", "kernel",
                     "another machine's");
}

const fp_provider fp_provider_ssh = {
    .name = "ssh",
    .shown = "the SSH machine",
    .network = FP_NETWORK_OPEN,
    .unconfined = true,
    .guarantees = guarantees,
    .start = start,
    .stop = stop,
    .explain_loss = explain_loss,
    .remove_orphan = remove_orphan,
};
