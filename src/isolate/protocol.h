/*
 * What the server and forkpen-init say to each other, in the order in which they say it.
 *
 *   server -> spawner   PLAN, once; answered by READY
 *                       CREATE, for each sandbox; not answered
 *   server -> init      MOUNT and its REUSEs; answered by any number of OVERLAY, then READY
 *                       SPAWN, which makes init the keeper of the sandbox's only command;
 *                       or any number of KEEP, and AWAIT_IDLE, answered by IDLE
 *   server -> keeper    SPAWN, then any number of SIGNAL; answered by STOPPED and at last EXITED
 *                       or any number of SHELL_CALL, which make it the keeper of the shell
 *   server -> init      SOCKET, at any time, on a channel of its own; answered by SOCKET
 *
 * FAILED may take the place of READY. Until SPAWN no untrusted code has run, so the server believes
 * READY. From then on it takes only fixed-size messages, and no descriptor but a socket that it
 * has the kernel vouch for.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Inside each sandbox, above the ports that the kernel hands out by itself. */
#define FP_PROXY_PORT 61080

enum {
    FP_SPAWNER_SOCKET = 3,
    FP_ISOLATE_MAX_REQUEST = 8 << 20,
    FP_ISOLATE_MAX_TREES = 2,
    FP_ISOLATE_MAX_LAYERS = 256,
    FP_ISOLATE_MAX_IMAGE_LAYERS = 200, /* overlayfs takes 500 of both kinds together */
};

typedef enum {
    FP_ISOLATE_PLAN = 1,
    FP_ISOLATE_CREATE,
    FP_ISOLATE_MOUNT,
    FP_ISOLATE_READY,
    FP_ISOLATE_OVERLAY, /* fp_overlay_tag. Carries a context that refreshes it, and a spare mount */
    FP_ISOLATE_REUSE,   /* fp_overlay_tag. Carries the spare mount of an earlier sandbox */
    FP_ISOLATE_FAILED,
    FP_ISOLATE_KEEP, /* carries a new keeper's socket */
    FP_ISOLATE_AWAIT_IDLE,
    FP_ISOLATE_IDLE, /* uint32_t: init is alone, after starting this many keepers in all */
    FP_ISOLATE_SPAWN,
    FP_ISOLATE_SIGNAL,  /* int32_t; SIGKILL ends all that the command started */
    FP_ISOLATE_STOPPED, /* int32_t: the signal that stopped the command */
    FP_ISOLATE_EXITED,
    /*
     * Carries a socket, on which the call then goes as a command does, and a file for the shell's
     * state. The arguments of its SPAWN are as in fp_shell_argument.
     */
    FP_ISOLATE_SHELL_CALL,
    FP_ISOLATE_SOCKET, /* fp_socket_request. The answer repeats it, and carries a TCP socket */
} fp_isolate_message;

/* One step in building the root: this letter and a flag, a path inside, and a source. */
typedef enum {
    FP_STEP_FOLDER = 'd',
    FP_STEP_FILE = 'f',
    FP_STEP_COPY = 'c',
    FP_STEP_LINK = 'l',
    FP_STEP_SYSTEM = 'y',
    FP_STEP_TOOLCHAIN = 't', /* a folder that is left out if it cannot be shared safely */
    FP_STEP_DATA = 'o',      /* a folder that was asked for */
    FP_STEP_SINGLE_FILE = 's',
    FP_STEP_CONCEAL = 'x',
} fp_step_kind;
#define FP_STEP_AS_OWNER '+'

/*
 * Followed by strings: the state folder and the home folder; for each tree its folder in a layer
 * ("" if it is only a folder of the image), its path inside, its path on the host ("" for none) and
 * its shim, relative to the state folder; three for each step; and the image's layers, newest first
 * and relative to the state folder, of which the first is empty for the spawner to fill.
 */
typedef struct {
    uint32_t uid, gid;           /* inside */
    uint32_t host_uid, host_gid; /* outside */
    uint32_t tree_count;
    uint32_t step_count;
    uint32_t image_layer_count;
    bool has_image;
    bool map_tree_owners; /* under root */
} fp_plan_header;

/* Carries init's socket, then a v2 cgroup folder or the v1 task files. */
typedef struct {
    bool cgroup_is_folder;
    int64_t shm_size;
    uint32_t pinned_cpus; /* 0 for all */
} fp_create_request;

/* Followed by the ids of the layer to write to and of the sealed ones, newest first. */
typedef struct {
    uint32_t sealed_count;
    uint32_t reuse_count;
    bool frozen;              /* the layers hold the whole project: leave out the host's */
    uint32_t protected_count; /* then come so many paths of the project to make read-only */
} fp_mount_header;

typedef struct {
    uint32_t place; /* the same for every sandbox of one spawner */
    uint8_t is_tree, is_project, is_root;
} fp_overlay_tag;

/* The descriptors that come with init's READY. */
enum {
    FP_READY_PIDFD,
    FP_READY_PROC,
    FP_READY_SHM,
    FP_READY_PTS,
    FP_READY_SEGMENTS, /* /proc/sysvipc/shm, which lists those of whoever opened it */
    FP_READY_PROXY,    /* listens on FP_PROXY_PORT */
    FP_READY_SOCKETS,  /* the channel for SOCKET */
    FP_READY_FD_COUNT,
};

typedef struct {
    int32_t family;
    uint32_t serial;
} fp_socket_request;

typedef enum {
    FP_CAUSE_OTHER,
    FP_CAUSE_NAMESPACES,
    FP_CAUSE_IDMAP,
    FP_CAUSE_OVERLAY,
    FP_CAUSE_PROC,
    FP_CAUSE_LANDLOCK,
    FP_CAUSE_SECCOMP,
} fp_failure_cause;

typedef struct {
    int32_t errnum;
    uint32_t cause;
    char action[512];
} fp_failure;

/* A place to look for the program in is one of these, and an absolute path. */
#define FP_PLACE_LISTED '+'
#define FP_PLACE_UNLISTED '-'

/*
 * Carries the streams that are not null. Followed by the folder, the arguments, the environment and
 * the places.
 */
typedef struct {
    uint32_t argument_count;
    uint32_t variable_count;
    uint32_t place_count; /* 0 if any program may run */
    uint32_t umask;
    uint32_t null_streams; /* a bit for each that is the sandbox's /dev/null */
    int32_t terminal;      /* the stream that becomes the controlling terminal, or -1 */
    /* Resource limits; 0 for none. */
    int64_t processes, open_files, cpu_seconds, file_size;
} fp_spawn_header;

/* With its number, from 1, this is a keeper's name in /proc. */
#define FP_KEEPER_NAME "keep-"
#define FP_WAITING_KEEPER 4294967295 /* the number of one that has no command yet */

/*
 * Init's name while it has a folder in two halves. If the caller of the rename dies, it puts the
 * folder back. If the server shuts its socket, it also kills every process, and exits.
 */
#define FP_MOVING_NAME "forkpen-moving"

typedef enum {
    FP_START_DONE,
    FP_START_SETUP,
    FP_START_FOLDER,
    FP_START_EXEC,
    FP_START_UNLISTED, /* the program is not one that the policy lists */
} fp_start_stage;

typedef enum {
    FP_SHELL_PROGRAM,
    FP_SHELL_SCRIPT,
    FP_SHELL_RESTORE, /* run only by a new shell */
    FP_SHELL_ENTER,   /* run before the script; it fails if the shell's folder is gone */
    FP_SHELL_ARGUMENT_COUNT,
} fp_shell_argument;

/* An array in the shell: the last call's exit status, its folder, and the folder before that. */
#define FP_SHELL_PLACE "__forkpen"

/* What became of the shell in a call. */
enum {
    FP_SHELL_WAS_DEAD = 1 << 0,
    FP_SHELL_IS_NEW = 1 << 1,
    FP_SHELL_ENTERED = 1 << 2, /* it got as far as the script */
    FP_SHELL_LOST_FOLDER = 1 << 3,
    FP_SHELL_RETURNED = 1 << 4, /* it lives on, and has written its state */
    FP_SHELL_LEFT_PROCESSES = 1 << 5,
};

typedef struct {
    uint32_t failed_stage; /* fp_start_stage */
    int32_t errnum;
    int32_t wait_status;
    int32_t stragglers; /* processes that it left, which were killed */
    uint32_t lingers;   /* it left some that run on */
    uint32_t shell;
    int64_t cpu_us;
    int64_t peak_rss;
} fp_exit_report;
