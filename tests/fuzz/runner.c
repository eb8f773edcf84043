#include "runner.h"

#include <signal.h>
#include <stdlib.h>

#include "base/state.h"
#include "base/stopping.h"
#include "core/dispatch.h"
#include "database/db.h"
#include "tools/tools.h"

typedef struct {
    void *thing;
    GDestroyNotify release;
} possession;

static GArray *possessions;
static fp_error error;
fp_error *const fuzz_err = &error;

GPtrArray *fuzz_targets(void)
{
    static GPtrArray *targets;
    return targets ? targets : (targets = g_ptr_array_new());
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const fuzz_target *const *)a)->name, (*(const fuzz_target *const *)b)->name);
}

void fuzz_register(const fuzz_target *target)
{
    g_ptr_array_add(fuzz_targets(), (void *)target);
    g_ptr_array_sort(fuzz_targets(), by_name);
}

void fuzz_fail(const char *claim, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this must hold: %s\nThe last error: %s\n", file, line, claim,
            error.message);
    abort();
}

bool succeeded(bool is_success)
{
    MUST(is_success || (*error.message && fp_code_name(error.code)));
    if (is_success)
        *error.message = '\0';
    return is_success;
}

void *keep(void *thing, GDestroyNotify release)
{
    if (thing)
        g_array_append_val(possessions, ((possession){ thing, release }));
    return thing;
}

static void fail_on_complaint(G_GNUC_UNUSED const char *domain, GLogLevelFlags level,
                              const char *message, G_GNUC_UNUSED void *unused)
{
    fp_error_set(&error, FP_CORRUPT, "%s", message);
    MUST(level >= G_LOG_LEVEL_MESSAGE);
}

void fuzz_start(const char *folder)
{
    g_autofree char *state = g_build_filename(folder, "state", NULL);
    g_log_set_default_handler(fail_on_complaint, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    umask(0);
    MUST(fp_state_open(state, &error) == 0 && fp_db_open(&error) == 0 && fp_stopping_fd() >= 0);
    fp_registry_set(fp_all_tools);
    fuzz_prepare_folders(folder);
    possessions = g_array_new(FALSE, FALSE, sizeof(possession));
}

static int first_free_fd(void)
{
    fp_autoclose int fd = copy_fd(STDERR_FILENO);
    return fd;
}

bool fuzz_run(const fuzz_target *target, const void *data, size_t size)
{
    int free_before = first_free_fd();
    *error.message = '\0';
    fuzz_set_input(data, size);
    bool is_accepted = target->run();
    for (guint i = possessions->len; i-- > 0;) {
        possession last = g_array_index(possessions, possession, i);
        last.release(last.thing);
    }
    g_array_set_size(possessions, 0);
    MUST(first_free_fd() == free_before);
    return is_accepted;
}
