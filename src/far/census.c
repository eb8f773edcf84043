#include "far/census.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "isolate/protocol.h"

enum {
    /* Of /proc/PID/stat, counted from the state. */
    FIRST_TIME_FIELD = 11,
    THREADS_FIELD = 17,
    MOST_COUNTED = 1 << 16,
};

typedef struct {
    pid_t pid;
    int depth;    /* 0 for init, 1 for a keeper */
    bool is_kept; /* by the keeper that was asked about */
} member;

static GString *read_about(pid_t pid, const char *file)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
    return fp_read_file(AT_FDCWD, path, 1 << 20);
}

static int64_t number_after(const GString *text, const char *label)
{
    const char *found = text ? strstr(text->str, label) : NULL;
    return found ? strtoll(found + strlen(label), NULL, 10) : 0;
}

static void add_children(GArray *members, member parent)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", parent.pid);
    g_autoptr(DIR) threads = opendir(path);
    for (const struct dirent *thread; threads && (thread = fp_next_entry(threads));) {
        g_autofree char *file = g_strconcat(thread->d_name, "/children", NULL);
        g_autoptr(GString) children = fp_read_file(dirfd(threads), file, 1 << 20);
        member child = { .depth = parent.depth + 1, .is_kept = parent.is_kept };
        for (char *rest = children ? children->str : "";
             members->len < MOST_COUNTED && (child.pid = (pid_t)strtol(rest, &rest, 10)) > 0;)
            g_array_append_val(members, child);
    }
}

static void count(member *one, const char *keeper, fp_far_sample *sample)
{
    g_autoptr(GString) stat = read_about(one->pid, "stat");
    const char *name_end = stat ? strrchr(stat->str, ')') : NULL;
    g_auto(GStrv) fields = name_end && name_end[1] ? g_strsplit(name_end + 2, " ", 0) : NULL;
    if (!fields || g_strv_length(fields) <= THREADS_FIELD)
        return;
    int64_t cpu_us = 0;
    for (int i = FIRST_TIME_FIELD; i < FIRST_TIME_FIELD + 4; i++)
        cpu_us += strtoll(fields[i], NULL, 10) * (G_USEC_PER_SEC / sysconf(_SC_CLK_TCK));
    bool is_keeper = one->depth == 1 && strstr(stat->str, "(" FP_KEEPER_NAME);
    one->is_kept |= is_keeper && strstr(stat->str, keeper);
    sample->cpu_us += cpu_us;
    sample->keeper_cpu_us += one->is_kept ? cpu_us : 0;
    sample->pids += one->depth > 0 && !is_keeper ? strtoll(fields[THREADS_FIELD], NULL, 10) : 0;
}

/* Without the files that could be dropped from it. */
static int64_t add_up_memory(const GArray *members, bool exactly)
{
    int64_t kib = 0;
    for (guint i = 1; i < members->len; i++) {
        pid_t pid = g_array_index(members, member, i).pid;
        g_autoptr(GString) shares = exactly ? read_about(pid, "smaps_rollup") : NULL;
        g_autoptr(GString) status = shares ? NULL : read_about(pid, "status");
        kib += number_after(shares, "\nPss_Anon:") + number_after(shares, "\nPss_Shmem:") +
               number_after(status, "\nRssAnon:") + number_after(status, "\nRssShmem:");
    }
    return kib << 10;
}

/* A container sees its own cgroup here, of either version. */
static int64_t cgroup_events(const char *second, const char *first, const char *label)
{
    fp_autoclose int cgroup = open("/sys/fs/cgroup", O_PATH | O_CLOEXEC);
    g_autoptr(GString) events = fp_read_file(cgroup, second, 4096);
    if (!events)
        events = fp_read_file(cgroup, first, 4096);
    return number_after(events, label);
}

fp_far_sample fp_census_take(pid_t init, const fp_far_question *question)
{
    fp_far_sample sample = {
        .oom_kills = cgroup_events("memory.events", "memory/memory.oom_control", "\noom_kill "),
        .refused_pids = cgroup_events("pids.events", "pids/pids.events", "max "),
    };
    g_autofree char *keeper = g_strdup_printf("(" FP_KEEPER_NAME "%u)", question->keeper);
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(member));
    g_array_append_vals(members, &(member){ init }, 1);
    for (guint i = 0; i < members->len; i++) {
        count(&g_array_index(members, member, i), keeper, &sample);
        add_children(members, g_array_index(members, member, i));
    }
    sample.memory = add_up_memory(members, false);
    if (question->memory_limit > 0 && sample.memory > question->memory_limit)
        sample.memory = add_up_memory(members, true);
    return sample;
}
