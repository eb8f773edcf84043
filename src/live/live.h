/*
 * A sandbox that is mounted: its instance, what it knows of the host, and its watchdog. The members
 * belong to whoever holds the sandbox, unless marked otherwise.
 */
#pragma once

#include "providers/native/keeper.h"
#include "sandbox/sandbox.h"
#include "store/mirror.h"

/* What the host has done since a step began. */
typedef struct {
    fp_watch_period *periods[FP_TREE_COUNT];
    int git_index;
    struct timespec began; /* on the clock that files are stamped with */
} fp_host_watch;

/* A process that stays between commands, and that can be started again: the shell. */
typedef struct {
    void *data;
    bool (*has_ended)(void *data);
    void (*release)(void *data);
    /* Guarded by the lock. */
    gint64 last_used;
    unsigned keeper; /* its number */
    bool left_processes;
} fp_resident;

typedef struct fp_vigil fp_vigil;

typedef struct {
    /* Fixed. */
    fp_id sandbox;
    fp_settings *settings;
    struct fp_away *away; /* unless it is native. It then has no pool, gateway or watchdog */
    fp_pool *pool;
    fp_instance *instance;
    struct fp_gateway *gateway;
    GArray *layers; /* that it was mounted over */
    fp_vigil *vigil;
    bool pooled;
    bool one_shot; /* it runs one command, whose keeper is init */

    fp_host_watch host;
    GHashTable *pins;                    /* see pins.h; NULL while there is none */
    int64_t unsure_since[FP_TREE_COUNT]; /* if not 0, a stale name may have gone unpinned */
    fp_mirror *mirror;
    bool mirrored; /* some of what it wrote is already in steps */
    bool outdated; /* the sandbox's layers have been replaced since */
    bool monitored;
    fp_resident resident;

    /* Guarded by `lock`. */
    GMutex lock;
    fp_watchdog *watchdog;
    uint64_t swept_generation;
    GList *visits;
    unsigned running; /* commands */
    unsigned resting; /* of those, interpreters that wait between calls of run_code */
    bool lingering;   /* one that has ended may have left processes */
    bool killed;      /* no process is left, and none can start */
    bool closed;      /* and the sandbox has moved on without it */
    fp_limit broken;
    char *warnings[FP_RESOURCE_COUNT]; /* for the next command that ends */
    const char *reason;                /* why it was killed, unless for a limit */
} fp_live;

fp_live *fp_live_mount(const fp_sandbox *held, bool one_shot, fp_error *err);

fp_live *fp_live_ref(fp_live *live);
void fp_live_unref(fp_live *live); /* the last one tears it down, later */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_live, fp_live_unref)

int fp_host_watch_begin(const fp_live *live, fp_host_watch *watch, fp_error *err);
void fp_host_watch_end(fp_host_watch *watch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_host_watch, fp_host_watch_end)

/* Lets the next command see the host as it is now: the project, and with `shared` the rest. */
int fp_live_refresh(fp_live *live, bool shared, fp_error *err);

/* The rest are safe on any thread. */

/* Ends every process. `reason` is a literal, such as "the sandbox was stopped". */
void fp_live_kill(fp_live *live, const char *reason);

/* With the lock held: whether anything runs beside a shell and interpreters that wait. */
bool fp_live_is_active(const fp_live *live);

/* Whether no process but init is left. */
bool fp_live_is_quiet(fp_live *live);

/*
 * Whoever waits on the sandbox calls this by the time in `*due`; a command does through its budget.
 * If it returns a limit, the caller is to kill the sandbox. It acts on soft limits itself.
 */
fp_limit fp_live_check_limits(fp_live *live, gint64 *due);

/* Without measuring anew, returns the limit that it has broken, if any, having killed it. */
fp_limit fp_live_enforce_limits(fp_live *live);

/* What the steps of a sandbox, mounted or not, count against its disk limit. */
int64_t fp_sandbox_disk(const fp_sandbox *sandbox);
