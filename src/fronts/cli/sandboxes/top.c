#include "base/clock.h"
#include "base/later.h"
#include "base/units.h"
#include "fronts/cli/commands.h"
#include "limits/soft.h"
#include "tools/tools.h"

enum {
    ROWS_ON_A_SCREEN = 20,
    MOST_ROWS = 1000,
    REFRESH_S = 1,
};

static double number(const json_t *object, const char *part, const char *key)
{
    return json_number_value(json_object_get(json_object_get(object, part), key));
}

static char *format_amount(fp_limit resource, double amount)
{
    if (resource == FP_LIMIT_CPUS)
        return g_strdup_printf("%.0f%%", amount * 100);
    return resource == FP_LIMIT_PIDS ? g_strdup_printf("%.0f", amount)
                                     : g_strdup(fp_format_size((int64_t)amount).text);
}

/* A star marks what is over its soft limit. */
static void add_usage(fp_table *table, const json_t *sandbox, fp_limit resource)
{
    const char *name = fp_limit_name(resource);
    double used = number(sandbox, "usage", name), limit = number(sandbox, "limits", name);
    double soft = number(sandbox, "soft_limits", name);
    g_autofree char *used_text = format_amount(resource, used);
    g_autofree char *limit_text = format_amount(resource, limit);
    fp_table_add(table, "%s%s%s%s", used_text, soft > 0 && used > soft ? "*" : "",
                 limit > 0 ? " / " : "", limit > 0 ? limit_text : "");
}

static void print_total(const fp_invocation *cli, const json_t *overview)
{
    fp_cli_print(cli, "Sandboxes: %lld, %lld running  CPU: %.0f%% of %.0f%%  Processes: %.0f",
                 json_integer_value(json_object_get(overview, "count")),
                 json_integer_value(json_object_get(overview, "running")),
                 number(overview, "usage", "cpus") * 100, number(overview, "host", "cpus") * 100,
                 number(overview, "usage", "pids"));
    fp_cli_print(cli, "Memory: %s of %s  Disk: %s, %s free",
                 fp_format_size((int64_t)number(overview, "usage", "memory")).text,
                 fp_format_size((int64_t)number(overview, "host", "memory")).text,
                 fp_format_size((int64_t)number(overview, "usage", "disk")).text,
                 fp_format_size((int64_t)number(overview, "host", "free_disk")).text);
}

static void print_overview(const fp_invocation *cli, json_t *overview)
{
    static const char *const headings[] = { "NAME", "STATE", "CPU", "MEMORY", "PROCESSES", "DISK" };
    const json_t *sandboxes = json_object_get(overview, "sandboxes");
    size_t shown = json_array_size(sandboxes);
    print_total(cli, overview);
    if (shown == 0)
        return;
    g_autoptr(fp_table) table = fp_table_new(G_N_ELEMENTS(headings));
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        fp_table_add(table, "%s", headings[i]);
    for (size_t row = 0; row < shown; row++) {
        const json_t *sandbox = json_array_get(sandboxes, row);
        bool running = json_is_true(json_object_get(sandbox, "running"));
        fp_table_add(table, "%s", fp_cli_text(sandbox, "name"));
        fp_table_add(table, "%s", running ? "running" : fp_cli_text(sandbox, "state"));
        for (size_t i = 0; i < FP_RESOURCE_COUNT; i++)
            add_usage(table, sandbox, fp_resources[i]);
    }
    fputc('\n', cli->session->out);
    fp_table_print(table, cli);
    size_t rest = (size_t)json_integer_value(json_object_get(overview, "count")) - shown;
    if (rest > 0)
        fp_cli_print(cli, "and %zu more", rest);
}

static bool is_still_watched(const fp_invocation *cli)
{
    fp_later_run(); /* this call may outlast many sandboxes */
    return fflush(cli->session->out) == 0 &&
           fp_poll_until(&(struct pollfd){ cli->caller.connection, POLLRDHUP }, 1,
                         fp_deadline(g_get_monotonic_time(), REFRESH_S)) <= 0;
}

static int top(fp_invocation *cli)
{
    bool live = cli->session->out_is_terminal && !cli->json && !fp_cli_option(cli, "--once");
    json_object_set_new(cli->args, "limit", json_integer(live ? ROWS_ON_A_SCREEN : MOST_ROWS));
    do {
        g_autoptr(json_t) overview = fp_cli_call(cli);
        if (!overview)
            return FP_EXIT_FAILURE;
        if (live)
            fputs("\033[H\033[J", cli->session->out);
        fp_cli_show(cli, overview);
    } while (live && is_still_watched(cli));
    return 0;
}

const fp_command fp_command_top = {
    .name = "top",
    .summary = "Show what sandboxes use, against their limits",
    .details = "On a terminal it keeps the busiest on the screen until Ctrl-C. A star marks an "
               "amount that is over its soft limit.",
    .examples =
        (const fp_example[]){ { "forkpen top --json", "One reading, for a script" }, { 0 } },
    .options =
        (const fp_option[]){ { "--once", .help = "One reading, even on a terminal" }, { 0 } },
    .tool = &fp_tool_dashboard,
    .reports = true,
    .run = top,
    .show = print_overview,
};
