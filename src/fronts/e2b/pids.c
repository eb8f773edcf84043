#include "fronts/e2b/pids.h"

#include "jobs/running.h"

enum {
    FIRST_PID = 1 << 23,
    PID_COUNT = 1 << 30,
    LEAST_BETWEEN_SWEEPS = 64,
};

static GMutex lock;
static json_t *by_sandbox; /* of arrays */
static guint32 counter;
static size_t until_sweep;

static bool runs(const json_t *process)
{
    g_autoptr(fp_running_job) running =
        fp_running_job_find(json_string_value(json_object_get(process, "job_id")));
    return running && !fp_running_job_left_processes(running);
}

static size_t drop_ended(json_t *processes)
{
    for (size_t i = json_array_size(processes); i-- > 0;)
        if (!runs(json_array_get(processes, i)))
            json_array_remove(processes, i);
    return json_array_size(processes);
}

static void sweep(void)
{
    const char *sandbox;
    void *next;
    json_t *processes;
    until_sweep = LEAST_BETWEEN_SWEEPS;
    json_object_foreach_safe(by_sandbox, next, sandbox, processes)
    {
        size_t left = drop_ended(processes);
        until_sweep += left;
        if (left == 0)
            json_object_del(by_sandbox, sandbox);
    }
}

void fp_pids_add(const fp_id *sandbox, json_t *process)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!by_sandbox) {
        by_sandbox = json_object();
        counter = g_random_int(); /* so that a number from an earlier server means nothing */
    }
    if (until_sweep-- == 0)
        sweep();
    json_object_set_new(process, "pid", json_integer(FIRST_PID + counter++ % PID_COUNT));
    if (!json_object_get(by_sandbox, sandbox->text))
        json_object_set_new(by_sandbox, sandbox->text, json_array());
    json_array_append_new(json_object_get(by_sandbox, sandbox->text), json_deep_copy(process));
}

json_t *fp_pids_list(const fp_id *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    json_t *processes = json_object_get(by_sandbox, sandbox->text);
    return drop_ended(processes) ? json_deep_copy(processes) : json_array();
}
