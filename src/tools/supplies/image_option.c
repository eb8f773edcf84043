#include "tools/supplies/image_option.h"

#include "base/clock.h"
#include "base/stopping.h"
#include "images/reference.h"

static void tell(void *context, const char *line, bool is_passing)
{
    fp_call *call = context;
    fp_call_mark_started(call);
    if (call->caller->tell)
        call->caller->tell(call->caller->progress_context, line, is_passing);
}

bool fp_call_is_abandoned(void *context)
{
    const fp_call *call = context;
    struct pollfd sources[] = { { call->caller->connection, POLLRDHUP },
                                { fp_stopping_fd(), POLLIN } };
    return fp_poll_until(sources, G_N_ELEMENTS(sources), 0) > 0;
}

fp_image_puller fp_image_puller_for(fp_call *call)
{
    return (fp_image_puller){ call->caller->cwd,
                              call->caller->environment,
                              { tell, fp_call_is_abandoned, call } };
}

/* The same words for what is absent and for what is not shared. */
static fp_image *hold_shared(const char *text, fp_error *err)
{
    g_auto(fp_image_reference) reference = { 0 };
    if (fp_image_reference_parse(text, &reference, err) < 0)
        return NULL;
    g_autoptr(fp_image) image =
        reference.kind == FP_IMAGE_AT_PATH ? NULL : fp_image_hold_named(reference.name, NULL, err);
    if (image && image->is_shared)
        return g_steal_pointer(&image);
    fp_error_set(err, FP_DENIED,
                 "the image %.300s is not shared with you; the administrator can share it with "
                 "`forkpen image pull --share`",
                 text);
    return NULL;
}

fp_image *fp_image_for_call(const fp_call *call, const char *reference, fp_error *err)
{
    if (!fp_caller_is_administrator(call->caller))
        return hold_shared(reference, err);
    fp_image_puller puller = fp_image_puller_for((fp_call *)call);
    return fp_image_pull(&puller, reference, false, err);
}

static void replace(char **text, const char *with)
{
    char *copy = g_strdup(with);
    g_free(*text);
    *text = copy;
}

/* Of the creator's variables, the locale would name one that the image lacks. */
static GStrv environment_in(const fp_image *image, char **creators)
{
    static const char *const kept[] = { "TERM", "TZ" };
    g_autofree char *home = g_strconcat("HOME=", image->home, NULL);
    GStrv all = g_strdupv((char *[]){ home, "USER=root", "LANG=C.UTF-8", NULL });
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        if (g_environ_getenv(creators, kept[i]))
            all = g_environ_setenv(all, kept[i], g_environ_getenv(creators, kept[i]), TRUE);
    for (char **variable = image->config.environment; *variable; variable++) {
        g_auto(GStrv) parts = g_strsplit(*variable, "=", 2);
        all = g_environ_setenv(all, parts[0], parts[1], TRUE);
    }
    return all;
}

int fp_image_option_apply(const fp_call *call, fp_settings *settings, fp_error *err)
{
    if (!settings->image.reference)
        return 0;
    fp_image *image = settings->image.held =
        fp_image_for_call(call, settings->image.reference, err);
    if (!image)
        return -1;
    /* A path of the host is for the administrator to know. */
    if (image->source && (*image->source != '/' || fp_caller_is_administrator(call->caller)))
        replace(&settings->image.reference, fp_image_short_name(image->source));
    settings->image.digest = g_strdup(image->digest);
    settings->image.workdir = settings->project.path ? NULL : g_strdup(image->workdir);
    g_auto(GStrv) creators = settings->environment;
    settings->environment = environment_in(image, creators);
    if (settings->is_guest)
        settings->environment =
            g_environ_setenv(settings->environment, "HOME", settings->home, TRUE);
    else /* where the creator's git settings are */
        settings->host_environment =
            g_environ_setenv(settings->host_environment, "HOME", settings->home, FALSE);
    g_autofree char *home =
        fp_image_clean_path(g_environ_getenv(settings->environment, "HOME"), "/");
    replace(&settings->home, home);
    replace(&settings->user, "root");
    return 0;
}
