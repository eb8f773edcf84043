#include "limits/cpu_meter.h"

#include "limits/processes.h"

#define NEGLIGIBLE_S 0.05

typedef enum {
    UNDECIDED,
    OURS,
    LEFT_OVER, /* under our keeper, from an earlier command */
    OTHERS,
    OWNER_COUNT,
} owner;

typedef struct {
    double of[OWNER_COUNT];
} shares;

struct fp_cpu_meter {
    const fp_watchdog_target *target;
    GArray *at_start; /* of fp_process; NULL if everything is the command's */
    double cgroup_at_start;
    bool begun;
    shares first, latest;
    double left_over_s; /* which lands on one of ours when that reaps them */
};

fp_cpu_meter *fp_cpu_meter_new(const fp_watchdog_target *target, bool is_only)
{
    fp_cpu_meter meter = { target };
    if (!is_only) {
        meter.at_start = fp_processes_list(target->proc_fd);
        meter.cgroup_at_start = fp_cgroup_cpu_time(target->cgroup);
    }
    return g_memdup2(&meter, sizeof meter);
}

void fp_cpu_meter_free(fp_cpu_meter *meter)
{
    g_clear_pointer(&meter->at_start, g_array_unref);
    g_free(meter);
}

/* A keeper starts the shell right after a helper, which has the keeper's name. */
static bool is_shell(GArray *processes, const fp_process *process, unsigned keeper)
{
    const fp_process *parent = fp_processes_find(processes, process->parent);
    if (!parent || parent->keeper != keeper)
        return false;
    for (ptrdiff_t older = process - (fp_process *)processes->data; older-- > 0;) {
        const fp_process *sibling = &g_array_index(processes, fp_process, older);
        if (sibling->parent == process->parent)
            return sibling->has_keepers_name;
    }
    return false;
}

/* Where the line of its ancestors ends, or UNDECIDED if it is as its parent. */
static owner judge(const fp_process *process, unsigned keeper)
{
    if (process->keeper == keeper)
        return OURS;
    return process->parent <= 1 ? OTHERS : UNDECIDED;
}

/* The keeper goes by its present name: at the start it may have been waiting, or not yet named. */
static bool was_left_over(const fp_cpu_meter *meter, const fp_process *process, unsigned keeper)
{
    const fp_process *then = fp_processes_find(meter->at_start, process->pid);
    return then && process->keeper != keeper && !is_shell(meter->at_start, then, keeper);
}

/* Climbs to the first ancestor that is decided, and decides all on the way back down. */
static void decide(const fp_cpu_meter *meter, GArray *processes, guint index, unsigned keeper,
                   guint8 *owners)
{
    const fp_process *all = (fp_process *)processes->data;
    g_autoptr(GPtrArray) line = g_ptr_array_new();
    owner found = UNDECIDED;
    for (const fp_process *at = all + index; at && !found && line->len < processes->len;
         at = fp_processes_find(processes, at->parent)) {
        found = owners[at - all] ? owners[at - all] : judge(at, keeper);
        g_ptr_array_add(line, (void *)at);
    }
    while (line->len > 0) {
        const fp_process *at = g_ptr_array_steal_index(line, line->len - 1);
        if (found == OURS && was_left_over(meter, at, keeper))
            found = LEFT_OVER;
        owners[at - all] = found ? found : OTHERS;
    }
}

static shares divide(const fp_cpu_meter *meter, GArray *processes, unsigned keeper)
{
    shares sums = { 0 };
    g_autofree guint8 *owners = g_new0(guint8, processes->len + 1);
    for (guint i = 0; i < processes->len; i++) {
        decide(meter, processes, i, keeper, owners);
        sums.of[owners[i]] += g_array_index(processes, fp_process, i).cpu_time_s;
    }
    return sums;
}

double fp_cpu_meter_read(fp_cpu_meter *meter, unsigned keeper)
{
    double in_cgroup = fp_cgroup_cpu_time(meter->target->cgroup);
    if (!meter->at_start && in_cgroup >= 0)
        return in_cgroup;
    g_autoptr(GArray) processes = fp_processes_list(meter->target->proc_fd);
    if (!meter->at_start)
        return fp_processes_total(processes).cpu_time_s;
    if (!meter->begun)
        meter->first = meter->latest = divide(meter, meter->at_start, keeper);
    meter->begun = true;
    shares now = divide(meter, processes, keeper);
    const double *first = meter->first.of;
    meter->left_over_s += MAX(now.of[LEFT_OVER] - meter->latest.of[LEFT_OVER], 0);
    meter->latest = now;
    double ours =
        now.of[OURS] + now.of[LEFT_OVER] - first[OURS] - first[LEFT_OVER] - meter->left_over_s;
    double others = now.of[OTHERS] - first[OTHERS] + meter->left_over_s;
    /* Only the cgroup knows of children that nobody waited for, but it cannot say whose. */
    if (in_cgroup >= 0 && others < NEGLIGIBLE_S)
        return MAX(ours, in_cgroup - meter->cgroup_at_start - NEGLIGIBLE_S);
    return ours;
}
