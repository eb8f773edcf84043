/* No isolation: commands run as the server's user, in a copy of the project. */
#include "providers/local/local.h"

static int start(const fp_place_request *request, fp_place *place, fp_error *err)
{
    const fp_settings *settings = request->settings;
    g_auto(GStrv) environment = g_new0(char *, 1);
    environment = g_environ_setenv(environment, "PATH",
                                   g_environ_getenv(settings->environment, "PATH"), TRUE);
    environment = g_environ_setenv(environment, "HOME", settings->home, TRUE);
    environment =
        g_environ_setenv(environment, "USER", geteuid() == 0 ? "root" : settings->user, TRUE);
    return fp_local_start(request, environment, place, err);
}

static json_t *guarantees(G_GNUC_UNUSED const json_t *config)
{
    return json_pack("{ss ss}", "files", "all that the server's user can reach", "kernel",
                     "shared");
}

const fp_provider fp_provider_host = {
    .name = "host",
    .shown = "this machine",
    .options = fp_local_options,
    .network = FP_NETWORK_OPEN,
    .unconfined = true,
    .on_this_host = true,
    .guarantees = guarantees,
    .start = start,
    .stop = fp_local_stop,
    .remove_orphan = fp_local_remove_orphan,
};
