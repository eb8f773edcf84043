/* A sandbox's files, and what it is supplied with, on their way to its place. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/files.h"
#include "base/programs.h"
#include "base/state.h"
#include "base/text.h"
#include "providers/site/inner.h"
#include "tunnel/delta.h"

#define GIT_SETTINGS "gitconfig"

int fp_site_order(fp_site *site, fp_far_message type, const char *text, fp_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fp_fail_errno(err, "create a pipe");
    fp_autoclose int ours = ends[type != FP_FAR_SCAN], theirs = ends[type == FP_FAR_SCAN];
    if (fp_wire_send_fds(site->lines[FP_LINE_CLERK], type, text, strlen(text), &theirs, 1) < 0)
        return fp_site_lose(site, NULL, err);
    return fp_take_fd(&ours);
}

typedef int sender(const fp_site *site, fp_link *link, const void *what, fp_error *err);

static int upload(fp_site *site, fp_far_message type, const char *folder, sender *send,
                  const void *what, fp_error *err)
{
    fp_automessage fp_message answer = { 0 };
    fp_autoclose int pipe = fp_site_order(site, type, folder, err);
    if (pipe < 0)
        return -1;
    g_autoptr(fp_link) link = fp_link_new(pipe, pipe, fp_site_await, site);
    bool is_sent = send(site, link, what, err) == 0 && fp_link_flush(link, err) == 0;
    fp_close(&pipe);
    /* A clerk that fails closes the pipe, which cannot be read, and then says why. */
    if ((!is_sent && err->errnum != EBADF) ||
        fp_site_hear(site, FP_LINE_CLERK, FP_FAR_LOADED, sizeof err->message, &answer, err) < 0)
        return -1;
    g_autofree char *why = fp_printable(answer.data);
    return *why ? fp_fail(err, FP_UNAVAILABLE, "the files did not reach %s: %s",
                          site->provider->shown, why)
                : 0;
}

static int send_layers(const fp_site *site, fp_link *link, const void *files, fp_error *err)
{
    for (int tree = 0; tree < site->tree_count; tree++)
        if (fp_site_send_tree(link, files, fp_far_tree_name(tree), err) < 0)
            return -1;
    return 0;
}

static int send_cached(G_GNUC_UNUSED const fp_site *site, fp_link *link, const void *key,
                       fp_error *err)
{
    fp_autoclose int cache = fp_open_beneath(fp_state.fd, FP_CACHE_FOLDER, O_PATH, 0);
    if (faccessat(cache, key, F_OK, 0) < 0)
        return fp_fail(err, FP_NOT_FOUND,
                       "a skill's files or an app's assets are no longer in this machine's cache; "
                       "make another sandbox from the same skill or app to put them back");
    return fp_site_send_folder(link, cache, key, err);
}

typedef struct {
    const char *name;
    int fd;
} single_file;

static int send_single(G_GNUC_UNUSED const fp_site *site, fp_link *link, const void *what,
                       fp_error *err)
{
    const single_file *file = what;
    struct stat st = { 0 }, folder = { .st_mode = S_IFDIR | 0755 };
    fstat(file->fd, &st);
    st.st_mode &= ~(S_IWGRP | S_IWOTH);
    return fp_delta_send_entry(link, "", &folder, NULL, true, err) < 0 ||
                   fp_delta_send_file(link, file->name, file->fd, &st, err) < 0
               ? -1
               : fp_link_send_end(link, err);
}

/* The user's name and email. An account of their own has its own. */
static int supply_git_settings(fp_site *site, fp_error *err)
{
    fp_system_request asked = fp_settings_pool_request(site->settings).system;
    if (site->provider->unconfined || asked.is_guest || !asked.project->path)
        return 0;
    g_autofree char *text = fp_system_git_settings(&asked);
    g_autofree char *path = fp_site_path(site, FP_USUAL_SUPPLIES "/" GIT_SETTINGS);
    fp_autoclose int file = memfd_create(GIT_SETTINGS, MFD_CLOEXEC);
    if (fp_write_all(file, text, strlen(text)) < 0)
        return fp_fail_errno(err, "write git's settings");
    site->environment = g_environ_unsetenv(site->environment, "GIT_CONFIG_NOSYSTEM");
    site->environment = g_environ_setenv(site->environment, "GIT_CONFIG_SYSTEM", path, TRUE);
    return upload(site, FP_FAR_SUPPLY, "", send_single, &(single_file){ GIT_SETTINGS, file }, err);
}

int fp_site_load(fp_site *site, const fp_stack *files, fp_error *err)
{
    for (char **mount = site->settings->furnishing.mounts; mount && *mount; mount++) {
        fp_id key;
        g_auto(GStrv) parts = g_strsplit(*mount, ":" FP_USUAL_SUPPLIES "/", 2);
        if (g_strv_length(parts) != 2 || !fp_id_parse(parts[0], &key))
            return fp_fail(err, FP_UNSUPPORTED,
                           "the %s provider cannot take packages that were "
                           "installed for this machine",
                           site->provider->name);
        if (upload(site, FP_FAR_SUPPLY, parts[1], send_cached, key.text, err) < 0)
            return -1;
    }
    return supply_git_settings(site, err) < 0
               ? -1
               : upload(site, FP_FAR_LOAD, "", send_layers, files, err);
}

int fp_site_supply(fp_site *site, const char *program, fp_error *err)
{
    if (site->has_lua || !g_str_equal(program, FP_LUA_PROGRAM))
        return 0;
    g_autofree char *path = fp_program_path("forkpen-lua", site->machine);
    fp_autoclose int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fp_fail(err, FP_UNSUPPORTED, "Lua cannot run on %s without %s",
                       site->provider->shown, path);
    site->has_lua = upload(site, FP_FAR_SUPPLY, "", send_single,
                           &(single_file){ strrchr(program, '/') + 1, file }, err) == 0;
    return site->has_lua ? 0 : -1;
}
