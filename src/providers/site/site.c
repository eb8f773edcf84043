#include "providers/site/inner.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "providers/admission.h"
#include "providers/kinds.h"
#include "providers/native/channel.h"
#include "providers/site/orphans.h"

enum {
    LONGEST_SILENCE_S = 120,
    /* A command can stop the warden, and must not escape its polled limits for long that way. */
    WARDENS_SILENCE_S = 15,
    LARGEST_HELLO = 512 << 10,
    LONGEST_PATH = 1024,
};

const fp_provider *fp_site_provider(const fp_site *site)
{
    return site->provider;
}

int fp_site_take_init(fp_site *site)
{
    return fp_take_fd(&site->lines[FP_LINE_INIT]);
}

static void *run_tunnel(void *context)
{
    fp_site *site = context;
    int lines[FP_LINE_COUNT];
    for (int line = 0; line < FP_LINE_COUNT; line++)
        lines[line] = fp_take_fd(&site->tunnel_lines[line]);
    fp_tunnel_run(site->place.stream, site->place.stream, lines, &site->tunnel_state);
    return NULL;
}

static char *explain_end(const fp_site *site)
{
    const fp_provider *provider = site->provider;
    if (g_atomic_int_get(&site->tunnel_state) == FP_TUNNEL_GARBLED)
        return g_strdup_printf("what came from %s was not forkpen-far's; make sure that no login "
                               "script prints anything",
                               provider->shown);
    g_autofree char *said =
        provider->explain_loss ? provider->explain_loss(site->place.state) : NULL;
    g_autofree char *shown = said && *said ? fp_printable(said) : NULL;
    return g_strdup_printf("the connection to the sandbox on %s was dropped%s%.300s%s",
                           provider->shown, shown ? " (" : "", shown ? shown : "",
                           shown ? ")" : "");
}

static const char *note_loss(fp_site *site, const char *why)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&site->lock);
    if (!site->loss)
        site->loss = why ? g_strdup(why) : explain_end(site);
    shutdown(site->place.stream, SHUT_RDWR);
    return site->loss;
}

int fp_site_lose(fp_site *site, const char *why, fp_error *err)
{
    return fp_fail(err, FP_UNAVAILABLE, "%s", note_loss(site, why));
}

const char *fp_site_loss(fp_site *site)
{
    struct pollfd ends[] = { { site->lines[FP_LINE_WARDEN], POLLRDHUP },
                             { site->place.stream, POLLRDHUP } };
    bool is_lost = g_atomic_int_get(&site->tunnel_state) != FP_TUNNEL_OPEN ||
                   poll(ends, G_N_ELEMENTS(ends), 0) > 0;
    return is_lost ? note_loss(site, NULL) : NULL;
}

static int await_for(fp_site *site, double seconds, int fd, short event, fp_error *err)
{
    gint64 deadline = fp_deadline(g_get_monotonic_time(), seconds);
    int ready;
    while ((ready = fp_poll_until(&(struct pollfd){ fd, event }, 1, deadline)) < 0)
        ;
    if (ready > 0)
        return 0;
    g_autofree char *why = g_strdup_printf("the sandbox on %s has not answered for %.0f s",
                                           site->provider->shown, seconds);
    return fp_site_lose(site, why, err);
}

int fp_site_await(void *site, int fd, short event, fp_error *err)
{
    return await_for(site, LONGEST_SILENCE_S, fd, event, err);
}

static int explain_failure(fp_site *site, const fp_message *message, fp_error *err)
{
    fp_failure failure = { 0 };
    memcpy(&failure, message->data, MIN(message->size, sizeof failure - 1));
    failure.action[sizeof failure.action - 1] = '\0';
    g_autofree char *action = fp_printable(failure.action);
    if (failure.cause == FP_CAUSE_LANDLOCK)
        return fp_fail(err, FP_UNSUPPORTED,
                       "cannot %s; the %s provider needs Linux 6.12 or later with Landlock enabled",
                       action, site->provider->name);
    return fp_fail(err, FP_UNAVAILABLE, "cannot %s on %s: %s", action, site->provider->shown,
                   g_strerror(CLAMP(failure.errnum, 0, EHWPOISON)));
}

int fp_site_hear(fp_site *site, int line, uint32_t type, size_t max_size, fp_message *message,
                 fp_error *err)
{
    if (fp_site_await(site, site->lines[line], POLLIN, err) < 0)
        return -1;
    if (fp_wire_receive(site->lines[line], MAX(max_size, sizeof(fp_failure)), message) < 0)
        return fp_site_lose(site, NULL, err);
    if (message->type == FP_ISOLATE_FAILED)
        return explain_failure(site, message, err);
    return message->type == type ? 0 : fp_site_lose(site, "the sandbox answered out of turn", err);
}

static int open_tunnel(fp_site *site, fp_error *err)
{
    /* Half a message must not hold a thread for ever. */
    const struct timeval patience = { LONGEST_SILENCE_S };
    for (int line = 0, pair[2]; line < FP_LINE_COUNT; line++) {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
            return fp_fail_errno(err, "open a socket");
        site->lines[line] = pair[0];
        site->tunnel_lines[line] = pair[1];
        setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        setsockopt(pair[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    }
    site->tunnel = g_thread_try_new("tunnel", run_tunnel, site, NULL);
    return site->tunnel ? 0 : fp_fail(err, FP_FULL, "cannot start a thread; try again");
}

static void send_setup(const fp_site *site)
{
    const fp_place *place = &site->place;
    fp_far_setup setup = { FP_FAR_PROTOCOL,
                           (uint32_t)site->tree_count,
                           place->owns_tmp,
                           place->readable != NULL,
                           place->uid,
                           place->gid,
                           (uint32_t)site->settings->limits.pids,
                           place->readable ? g_strv_length(place->readable) : 0 };
    g_autoptr(GString) message = fp_channel_compose(&setup, sizeof setup);
    for (uint32_t i = 0; i < setup.readable_count; i++)
        fp_channel_add(message, place->readable[i]);
    fp_wire_send(site->lines[FP_LINE_WARDEN], FP_FAR_SETUP, message->str, message->len);
}

static int greet(fp_site *site, fp_error *err)
{
    fp_far_hello head = { 0 };
    fp_automessage fp_message hello = { 0 }, ready = { 0 };
    send_setup(site);
    if (fp_site_hear(site, FP_LINE_WARDEN, FP_FAR_HELLO, LARGEST_HELLO, &hello, err) < 0)
        return -1;
    size_t offset = MIN(hello.size, sizeof head);
    memcpy(&head, hello.data, offset);
    g_autofree char **texts = fp_message_strings(&hello, &offset, 2 + (size_t)head.variable_count);
    if (!texts || *texts[0] != '/' || strlen(texts[0]) > LONGEST_PATH)
        return fp_site_lose(site, "forkpen-far does not match this server; reinstall", err);
    site->folder = g_strdup(texts[0]);
    site->machine = g_strdup(texts[1]);
    site->environment = g_strdupv(texts + 2);
    for (int tree = 0; tree < site->tree_count; tree++)
        site->trees[tree] =
            g_build_filename(tree == FP_FAR_TMP && site->place.owns_tmp ? "/" : site->folder,
                             fp_far_tree_name(tree), NULL);
    return fp_site_hear(site, FP_LINE_INIT, FP_ISOLATE_READY, 0, &ready, err);
}

static int start(fp_site *site, const fp_provider_choice *choice, const fp_stack *files,
                 fp_error *err)
{
    fp_place_request request = { choice->config, fp_places_owner(), site->id,
                                 site->settings, choice->service,   choice->lent };
    if (fp_place_note(&site->id, choice, site->settings, err) < 0 ||
        choice->provider->start(&request, &site->place, err) < 0)
        return -1;
    site->is_started = true;
    return open_tunnel(site, err) < 0 || greet(site, err) < 0 ? -1 : fp_site_load(site, files, err);
}

static fp_site *open_as(const fp_provider_choice *choice, const fp_settings *settings,
                        const fp_stack *files, fp_error *err)
{
    fp_site *site = g_new(fp_site, 1);
    *site = (fp_site){ choice->provider,
                       fp_settings_ref((fp_settings *)settings),
                       fp_id_new(),
                       .lines = { -1, -1, -1 },
                       .tunnel_lines = { -1, -1, -1 },
                       .tree_count = choice->provider->unconfined ? 1 : FP_FAR_TREE_COUNT };
    if (start(site, choice, files, err) == 0)
        return site;
    fp_site_close(site);
    return NULL;
}

fp_site *fp_site_open(const fp_settings *settings, const fp_stack *files, fp_error *err)
{
    g_auto(fp_provider_choice) choice = { 0 };
    return fp_provider_admit(settings, err) < 0 || fp_provider_recall(settings, &choice, err) < 0
               ? NULL
               : open_as(&choice, settings, files, err);
}

void fp_site_close(fp_site *site)
{
    if (site->is_started)
        shutdown(site->place.stream, SHUT_RDWR);
    if (site->tunnel)
        g_thread_join(site->tunnel);
    for (int line = 0; line < FP_LINE_COUNT; line++) {
        fp_close(&site->lines[line]);
        fp_close(&site->tunnel_lines[line]);
    }
    if (site->is_started) {
        close(site->place.stream);
        site->provider->stop(site->place.state);
    }
    /* Where the provider was out of reach, the place may still be there. */
    if (!site->loss || !site->provider->remove_orphan)
        fp_place_forget(&site->id);
    for (int tree = 0; tree < FP_FAR_TREE_COUNT; tree++)
        g_free(site->trees[tree]);
    g_strfreev(site->place.readable);
    g_strfreev(site->environment);
    g_free(site->folder);
    g_free(site->machine);
    g_free(site->loss);
    fp_settings_unref(site->settings);
    g_free(site);
}

static int ask(fp_site *site, fp_far_message type, fp_far_question question, fp_far_sample *sample,
               fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&site->asking);
    fp_automessage fp_message answer = { 0 };
    fp_wire_send(site->lines[FP_LINE_WARDEN], type, &question, sizeof question);
    double patience_s = WARDENS_SILENCE_S * MAX(1, site->provider->slowest_answer_s);
    if (await_for(site, patience_s, site->lines[FP_LINE_WARDEN], POLLIN, err) < 0 ||
        fp_site_hear(site, FP_LINE_WARDEN, type, sizeof *sample, &answer, err) < 0)
        return fp_site_lose(site, NULL, err);
    int64_t figures[sizeof *sample / sizeof(int64_t)] = { 0 };
    memcpy(figures, answer.data, MIN(answer.size, sizeof figures));
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        figures[i] = CLAMP(figures[i], 0, INT64_C(1) << 52);
    memcpy(sample, figures, sizeof figures);
    return 0;
}

void fp_site_end_all(fp_site *site)
{
    fp_error ignored;
    ask(site, FP_FAR_END_ALL, (fp_far_question){ 0 }, &(fp_far_sample){ 0 }, &ignored);
}

int fp_site_sample(fp_site *site, fp_far_question question, fp_far_sample *sample, fp_error *err)
{
    return ask(site, FP_FAR_SAMPLE, question, sample, err);
}

void fp_site_measure(fp_site *site, fp_far_sample *sample)
{
    fp_error ignored;
    fp_place_usage usage;
    if (site->provider->measure &&
        site->provider->measure(site->place.state, &usage, &ignored) == 0) {
        sample->cpu_us = (int64_t)(usage.cpu_time_s * G_USEC_PER_SEC);
        sample->memory = usage.memory;
        sample->pids = usage.pids;
    }
}

json_t *fp_provider_try(const fp_provider *provider, const fp_service *service, fp_error *err)
{
    gint64 began = g_get_monotonic_time();
    g_autoptr(fp_settings) settings = fp_settings_new((char *[]){ NULL });
    g_autoptr(json_t) config = fp_provider_config(provider, service);
    if (!provider->start)
        return json_object();
    if (fp_limits_complete(&settings->limits, err) < 0)
        return NULL;
    fp_site *site = open_as(&(fp_provider_choice){ provider, NULL, config, (fp_service *)service },
                            settings, &(fp_stack){ 0 }, err);
    if (!site)
        return NULL;
    json_t *report = json_pack("{so so sf}", "machine", fp_json_bytes(site->machine), "folder",
                               fp_json_bytes(site->folder), "elapsed_ms",
                               (double)(g_get_monotonic_time() - began) / 1000);
    fp_site_close(site);
    return report;
}
