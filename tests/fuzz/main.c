/*
 * libFuzzer's entry points, for tests/fuzz/run. FUZZ_TARGET names the target, or if it is unset
 * they are listed. FUZZ_FOLDER is an empty folder for it to work in, and FUZZ_SECONDS its CPU time.
 */
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "mutate.h"
#include "runner.h"

#define SLOW_INPUT_S 3.0 /* the judge of scripts may take 2 */
#define SHARE_FOR_STRETCHING 0.2

enum {
    STRETCHED_SIZE = 100 << 10 /* fits a socket's buffer */
};

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

static const fuzz_target *chosen;
static const char *folder;

static double cpu_time_s(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static char *save(const char *name, const GString *content)
{
    char *path = g_build_filename(folder, name, NULL);
    MUST(g_file_set_contents_full(path, content->str, (gssize)content->len, 0, 0644, NULL));
    return path;
}

static void save_seeds(void)
{
    g_autoptr(GPtrArray) seeds = fuzz_seeds(chosen);
    for (guint i = 0; i < seeds->len; i++) {
        g_autofree char *name = g_strdup_printf("seeds/%u", i);
        g_free(save(name, seeds->pdata[i]));
    }
}

/* libFuzzer's own limit is by the clock, so a busy machine would do less. */
static void stop_after(time_t cpu_seconds)
{
    timer_t timer;
    struct sigevent stop = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
    MUST(timer_create(CLOCK_PROCESS_CPUTIME_ID, &stop, &timer) == 0);
    MUST(timer_settime(timer, 0, &(struct itimerspec){ .it_value = { cpu_seconds } }, NULL) == 0);
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv)
{
    const char *name = getenv("FUZZ_TARGET"), *seconds = getenv("FUZZ_SECONDS");
    for (guint i = 0; i < fuzz_targets()->len; i++) {
        const fuzz_target *target = fuzz_targets()->pdata[i];
        if (!name)
            puts(target->name);
        else if (g_str_equal(name, target->name))
            chosen = target;
    }
    if (!name)
        exit(0);
    MUST(chosen && seconds && (folder = getenv("FUZZ_FOLDER")));
    fuzz_start(folder);
    save_seeds();
    stop_after(strtol(seconds, NULL, 10));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    double began = cpu_time_s();
    fuzz_run(chosen, data, size);
    MUST(cpu_time_s() - began < SLOW_INPUT_S);
    return 0;
}

/*
 * Time that grows too fast shows only in a long input, and those would slow the search if they
 * joined the corpus. So they are run from here, where libFuzzer does not see them.
 */
static void try_stretched(const uint8_t *data, size_t size, GRand *dice)
{
    static double spent_s;
    double began = cpu_time_s();
    if (size == 0 || spent_s > began * SHARE_FOR_STRETCHING)
        return;
    g_autoptr(GString) input = stretch((const char *)data, size, STRETCHED_SIZE, dice);
    g_autofree char *evidence = save("stretched", input);
    LLVMFuzzerTestOneInput((const uint8_t *)input->str, input->len);
    unlink(evidence);
    spent_s += cpu_time_s() - began;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    static GRand *dice;
    dice = dice ? dice : g_rand_new_with_seed(seed);
    if (seed % 64 == 0)
        try_stretched(data, size, dice);
    size_t mutated = g_rand_boolean(dice) ? mutate_json((char *)data, size, room, dice) : 0;
    return mutated ? mutated : LLVMFuzzerMutate(data, size, room);
}
