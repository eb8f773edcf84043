/*
 * forkpend, one for each state folder. The `forkpen` program starts it with its first connection,
 * and it leaves when it has been idle for a while.
 */
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "approvals/approvals.h"
#include "base/draft.h"
#include "base/files.h"
#include "base/state.h"
#include "base/threads.h"
#include "base/units.h"
#include "core/dispatch.h"
#include "database/db.h"
#include "fronts/inside/calls.h"
#include "history/flush.h"
#include "jobs/records.h"
#include "ledger/ledger.h"
#include "live/expiry.h"
#include "live/lifecycle.h"
#include "live/mounted.h"
#include "providers/native/pool.h"
#include "server/claim.h"
#include "server/workers.h"
#include "tasks/claims.h"
#include "tasks/runner.h"
#include "tools/admin/retention.h"
#include "tools/changes/apply.h"
#include "tools/custom/custom.h"
#include "tools/network/network.h"
#include "tools/tools.h"

enum {
    DEFAULT_IDLE_S = 600,
    FLUSH_DELAY_US = 4 * G_USEC_PER_SEC,
    TRIM_EVERY_US = 10 * G_USEC_PER_SEC,
    MOST_DESCRIPTORS = 65536,
};

static sigset_t stop_signals;

/* Keeps nothing of the program that happened to start it. */
static void leave_parent_behind(void)
{
    closefrom(FP_FIRST_CONNECTION + 1);
    fcntl(FP_FIRST_CONNECTION, F_SETFD, FD_CLOEXEC);
    fp_autoclose int null = open("/dev/null", O_RDWR);
    for (int stream = 0; stream < 3; stream++)
        dup2(null, stream);
    umask(0);
    for (int number = 1; number < NSIG; number++)
        signal(number, number == SIGPIPE || number == SIGXFSZ ? SIG_IGN : SIG_DFL);
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGHUP);
    sigprocmask(SIG_SETMASK, &stop_signals, NULL);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < MOST_DESCRIPTORS) {
        files.rlim_cur = MIN(files.rlim_max, MOST_DESCRIPTORS);
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* It stays empty unless the server crashes, or cannot recover from a crash. */
static void open_log(void)
{
    fp_autoclose int log =
        fp_open_beneath(fp_state.fd, "server.log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    dup2(log, STDERR_FILENO);
}

static void empty_scratch(void)
{
    g_autoptr(DIR) scratch = fp_open_listing(fp_state.scratch_fd, "");
    for (const struct dirent *entry; scratch && (entry = fp_next_entry(scratch));) {
        fp_draft_discard(entry->d_name);
        fp_remove_tree(fp_state.scratch_fd, entry->d_name);
    }
}

static int start_up(fp_error *err)
{
    if (chdir("/") < 0)
        return fp_fail_errno(err, "enter /");
    open_log();
    if (fp_db_open(err) < 0 || fp_ledger_open(err) < 0 || fp_approvals_recover(err) < 0)
        return -1;
    fp_cgroups_start();
    /* An apply that cannot be recovered yet is no reason to refuse every other call. */
    if (fp_recover_applies(err) < 0)
        fprintf(stderr, "forkpend: %s\n", err->message);
    empty_scratch();
    return fp_sandboxes_recover(err) < 0 ? -1 : fp_jobs_recover(err);
}

/* Left alone, each of malloc's arenas stays as large as it has ever been. */
static void return_free_memory(void)
{
    static gint64 last;
    gint64 now = g_get_monotonic_time();
    if (now - last < TRIM_EVERY_US)
        return;
    last = now;
    malloc_trim(0);
}

static void wait_for_the_end(double idle_s)
{
    gint64 idle_us = (gint64)(idle_s * G_USEC_PER_SEC), tick_us = MIN(idle_us, G_USEC_PER_SEC);
    const struct timespec tick = { tick_us / G_USEC_PER_SEC, tick_us % G_USEC_PER_SEC * 1000 };
    while (sigtimedwait(&stop_signals, NULL, &tick) < 0 && fp_claim_stands() &&
           !fp_workers_close_if_idle(idle_us)) {
        fp_approvals_expire();
        fp_tasks_keep_time();
        fp_sandboxes_expire();
        fp_sandboxes_stop_expired();
        fp_mounted_retire_shells(idle_us);
        fp_mounted_expire();
        fp_pools_expire(idle_us);
        fp_flush_after(FLUSH_DELAY_US);
        fp_jobs_catch_up();
        fp_retry_applies();
        fp_retention_tick();
        return_free_memory();
    }
}

static void serve(const char *state, fp_connection *first)
{
    fp_error err;
    int listener = -1, claimed = -1;
    double idle_s = DEFAULT_IDLE_S;
    const char *idle = getenv("FORKPEN_IDLE");
    if (idle && fp_parse_duration(idle, &idle_s, &err) < 0)
        fp_error_prefix(&err, "FORKPEN_IDLE");
    else
        claimed = fp_claim_state(state, &listener, &err);
    if (claimed <= 0 || start_up(&err) < 0) {
        if (claimed == 0)
            fp_connection_ask_retry(first);
        else
            fp_connection_refuse(first, err.message);
        fp_connection_free(first);
        return;
    }
    fp_tasks_resume();
    fp_workers_start(listener, first);
    wait_for_the_end(idle_s);
    fp_approvals_close();
    fp_tasks_suspend();
    fp_workers_stop();
    fp_threads_await();
    fp_pools_expire(0);
    fp_flush_after(0);
    fp_cgroups_stop();
    fp_db_close();
}

int main(int argc, char **argv)
{
    struct stat st;
    if (argc != 2 || fstat(FP_FIRST_CONNECTION, &st) < 0 || !S_ISSOCK(st.st_mode)) {
        fputs("forkpend is started by forkpen, on first use; see `forkpen --help`\n", stderr);
        return 2;
    }
    leave_parent_behind();
    /* GLib's first parse of a number takes a lock, and can fail if another thread wants it too. */
    g_ascii_strtoull("", NULL, 10);
    fp_registry_set(fp_all_tools);
    fp_registry_set_source(&fp_custom_tools);
    fp_proxy_set_call_server(fp_serve_inside_call);
    fp_audit_set_writer(fp_record_connection);
    g_autoptr(fp_connection) first = fp_connection_accept(FP_FIRST_CONNECTION);
    if (!first)
        return 1;
    if (!fp_connection_is_same_version(first))
        fp_connection_refuse(first, "forkpen and forkpend are of different versions; reinstall");
    else if (!fp_cli_needs_server(first->session.argc, first->session.argv))
        fp_connection_finish(first, fp_cli_main(&first->session), false);
    else
        serve(argv[1], g_steal_pointer(&first));
    return 0;
}
