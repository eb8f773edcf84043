#include "fronts/cli/rollouts/progress.h"

#include <math.h>

#include "base/units.h"

enum {
    BAR_WIDTH = 24,
    REDRAW_EVERY_US = 100000,
};

typedef struct {
    const fp_invocation *cli;
    GString *line;
    gint64 began, drawn;
    double done_before; /* by an earlier run */
} progress;

static void draw(const progress *self, const char *text)
{
    const fp_session *session = self->cli->session;
    if (session->err_is_terminal)
        fprintf(session->err, "%.*s\033[K\r",
                session->columns ? (int)session->columns - 1 : G_MAXINT, text);
    fflush(session->err);
}

static void draw_bar(progress *self, const json_t *event)
{
    double done = json_number_value(json_object_get(event, "done"));
    double total = json_number_value(json_object_get(event, "total"));
    double errors = json_number_value(json_object_get(event, "errors"));
    gint64 now = g_get_monotonic_time();
    if (!self->began)
        *self = (progress){ self->cli, self->line, now, 0, done };
    if (now - self->drawn < REDRAW_EVERY_US && done < total)
        return;
    self->drawn = now;
    g_autoptr(GString) bar = g_string_new("[");
    for (int i = 0; i < BAR_WIDTH; i++)
        g_string_append_c(bar, (i + 1) * total <= done * BAR_WIDTH ? '#' : '-');
    g_string_append_printf(bar, "] %.0f/%.0f", done, total);
    if (errors > 0)
        g_string_append_printf(bar, ", %.0f failed", errors);
    double each_s = (double)(now - self->began) / G_USEC_PER_SEC / (done - self->done_before);
    if (done > self->done_before && done < total)
        g_string_append_printf(bar, ", %s left",
                               fp_format_duration(ceil((total - done) * each_s)).text);
    draw(self, bar->str);
}

static ssize_t hear(void *cookie, const char *data, size_t size)
{
    progress *self = cookie;
    g_string_append_len(self->line, data, (gssize)size);
    if (size == 0 || data[size - 1] != '\n')
        return (ssize_t)size;
    g_autoptr(json_t) event = json_loads(self->line->str, 0, NULL);
    g_string_truncate(self->line, 0);
    if (json_object_get(event, "total"))
        draw_bar(self, event);
    else
        fp_cli_note(self->cli, "forkpen: skipped %s", fp_cli_text(event, "message"));
    return (ssize_t)size;
}

static int finish(void *cookie)
{
    g_autofree progress *self = cookie;
    draw(self, "");
    g_string_free(self->line, TRUE);
    return 0;
}

FILE *fp_cli_open_progress(const fp_invocation *cli)
{
    progress *self = g_memdup2(&(progress){ cli, g_string_new(NULL) }, sizeof *self);
    return fopencookie(self, "w", (cookie_io_functions_t){ .write = hear, .close = finish });
}
