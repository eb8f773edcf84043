#include "shell/shell.h"

#include <poll.h>
#include <sys/mman.h>

#include "base/files.h"
#include "base/units.h"
#include "live/away.h"
#include "sandbox/shell_state.h"
#include "shell/dump.h"

#define PLACE FP_SHELL_PLACE
#define CARRIER "__forkpen_state_"

enum {
    /* The kernel passes no variable of more than 128 KiB. */
    LARGEST_CARRIER = 100 << 10
};

typedef struct {
    fp_live *live;
    int keeper;
} resident;

struct fp_shell_call {
    fp_live *live;
    int socket;
    int dump;
    char *state; /* as it was saved before the call */
    bool keeper_was_dead;
};

static bool has_ended(void *data)
{
    return poll(&(struct pollfd){ ((resident *)data)->keeper, POLLRDHUP }, 1, 0) > 0;
}

/* The keeper then ends the shell, and stays for what that left running. */
static void release(void *data)
{
    g_autofree resident *shell = data;
    fp_live *live = shell->live;
    fp_close(&shell->keeper);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    live->running--;
    live->lingering = true;
    live->resident.left_processes = false;
}

static int settle_in(fp_live *live)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    resident shell = { live, fp_keeper_order(live->instance) };
    if (shell.keeper < 0)
        return -1;
    live->running++;
    live->resident = (fp_resident){ g_memdup2(&shell, sizeof shell), has_ended, release,
                                    g_get_monotonic_time(), live->instance->keepers };
    return 0;
}

static char *quote_path(const fp_live *live, const char *path)
{
    g_autofree char *there = live->away ? fp_site_path(live->away->site, path) : NULL;
    return g_shell_quote(there ? there : path);
}

static char *restoring_script(const fp_live *live, const char *state, const char *first_folder)
{
    g_autofree char *folder = quote_path(live, first_folder);
    GString *script = g_string_new(NULL);
    g_string_printf(script, PLACE "=(0 %s '')\n%s", folder, state);
    if (live->away)
        g_string_replace(script, FP_ANY_SITE, fp_site_folder(live->away->site), 0);
    return g_string_free(script, FALSE);
}

static char *entering_script(const fp_live *live)
{
    g_autofree char *root = quote_path(live, fp_settings_root(live->settings));
    return g_strconcat("[[ ${" PLACE "[1]} ]] && \\builtin cd -- \"${" PLACE
                       "[1]}\" && OLDPWD=${" PLACE "[2]} || ! \\builtin cd -- ",
                       root, "\n", NULL);
}

fp_shell_call *fp_shell_call_begin(fp_live *live, const char *script, fp_program *program,
                                   fp_error *err)
{
    g_autoptr(fp_shell_call) call = g_new(fp_shell_call, 1);
    *call = (fp_shell_call){ live, -1, memfd_create("shell-state", MFD_CLOEXEC),
                             fp_shell_state_load(&live->sandbox),
                             live->resident.data && has_ended(live->resident.data) };
    if (call->keeper_was_dead)
        release(g_steal_pointer(&live->resident.data));
    if (call->dump < 0 || (!live->resident.data && settle_in(live) < 0) ||
        (call->socket =
             fp_keeper_order_call(((resident *)live->resident.data)->keeper, call->dump)) < 0) {
        fp_error_set_errno(err, "reach the sandbox's shell");
        return NULL;
    }
    program->keeper = &call->socket;
    program->argv = g_new0(char *, FP_SHELL_ARGUMENT_COUNT + 1);
    program->argv[FP_SHELL_PROGRAM] = g_strdup("bash");
    program->argv[FP_SHELL_SCRIPT] = g_strdup(script);
    program->argv[FP_SHELL_RESTORE] = restoring_script(live, call->state, program->folder);
    program->argv[FP_SHELL_ENTER] = entering_script(live);
    return g_steal_pointer(&call);
}

/* Held, so that the file cannot outlive a sandbox that is being removed. */
static int replace_state(const fp_shell_call *call, const char *state, fp_error *err)
{
    if (g_str_equal(state, call->state))
        return 0;
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(call->live->sandbox.text, err);
    return held ? fp_shell_state_save(&held->id, state, err) : -1;
}

static char *state_from(const fp_live *live, const GString *dump, const fp_program *program)
{
    if (!live->away)
        return fp_shell_state_from_dump(dump->str, program->environment);
    g_auto(GStrv) environment = fp_site_environment(live->away->site, program->environment);
    g_autofree char *state = fp_shell_state_from_dump(dump->str, environment);
    GString *portable = g_string_new(state);
    g_string_replace(portable, fp_site_folder(live->away->site), FP_ANY_SITE, 0);
    return g_string_free(portable, !state);
}

static int save_state(const fp_shell_call *call, const fp_program *program, fp_error *err)
{
    g_autoptr(GString) dump = fp_read_all(call->dump, FP_LARGEST_SHELL_STATE);
    g_autofree char *state = dump ? state_from(call->live, dump, program) : NULL;
    if (state)
        return replace_state(call, state, err);
    if (dump)
        return fp_fail(err, FP_CORRUPT, "the shell's state was not saved, as it made no sense");
    return fp_fail(err, FP_TOO_LARGE,
                   "the shell's variables and functions exceed %s, and are not saved until you "
                   "unset some",
                   fp_format_size(FP_LARGEST_SHELL_STATE).text);
}

static void note_use(fp_live *live, bool left_processes)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    live->resident.last_used = g_get_monotonic_time();
    live->resident.left_processes = left_processes;
}

void fp_shell_call_conclude(fp_shell_call *call, const fp_program *program, fp_outcome *outcome)
{
    fp_error err;
    uint32_t news = outcome->shell;
    note_use(call->live, news & FP_SHELL_LEFT_PROCESSES);
    if (!outcome->started)
        return;
    if (call->keeper_was_dead || news & FP_SHELL_WAS_DEAD)
        fp_outcome_add_message(outcome, "the shell had died, so a new one took up its saved state");
    if (news & FP_SHELL_LOST_FOLDER)
        fp_outcome_add_message(outcome,
                               "the shell's folder was gone, so this began at the project's root");
    bool state_is_to_blame = news & FP_SHELL_IS_NEW && !(news & FP_SHELL_ENTERED) && *call->state &&
                             outcome->limit != FP_LIMIT_MEMORY;
    if (state_is_to_blame && replace_state(call, "", &err) == 0)
        fp_outcome_add_message(outcome, "the script was not run: a new shell could not take up the "
                                        "saved state, which has been dropped; try again");
    else if (!(news & FP_SHELL_RETURNED))
        fp_outcome_add_message(outcome, "the shell ended; the next call gets a new one, with the "
                                        "folder and variables from before this call");
    else if (save_state(call, program, &err) < 0)
        fp_outcome_add_message(outcome, err.message);
    if (!(news & FP_SHELL_ENTERED) && !outcome->killed)
        outcome->exit_code = FP_EXIT_CODE_NOT_RUN;
}

void fp_shell_call_free(fp_shell_call *call)
{
    fp_close(&call->socket);
    fp_close(&call->dump);
    g_free(call->state);
    g_free(call);
}

/* The state travels in variables, which unlike arguments are hidden from the host's other users. */
void fp_shell_make_interactive(const fp_live *live, fp_program *program)
{
    static const char launcher[] =
        "exec bash --rcfile <(for v in ${!" CARRIER "@}; do printf %s \"${!v}\"; done) -i";
    const char *terminal = g_environ_getenv(program->environment, "TERM");
    g_autofree char *quoted_terminal = g_shell_quote(terminal ? terminal : "dumb");
    g_autofree char *state = fp_shell_state_load(&live->sandbox);
    g_autofree char *restore = restoring_script(live, state, program->folder);
    g_autofree char *enter = entering_script(live);
    g_autofree char *script =
        g_strconcat("unset ${!" CARRIER "@}\n", restore, "\\builtin set +eu\n", enter,
                    "\\builtin export TERM=", quoted_terminal, "\n", NULL);
    for (size_t done = 0, size = strlen(script); done < size; done += LARGEST_CARRIER) {
        g_autofree char *name = g_strdup_printf(CARRIER "%02zu", done / LARGEST_CARRIER);
        g_autofree char *piece = g_strndup(script + done, MIN(size - done, LARGEST_CARRIER));
        program->environment = g_environ_setenv(program->environment, name, piece, TRUE);
    }
    program->argv = g_strdupv((char *[]){ "bash", "-c", (char *)launcher, NULL });
}
