/*
 * What the server and forkpen-far say to each other. A tunnel carries three sockets:
 *
 *   init     as isolate/protocol.h has it from READY on, so commands and the shell need nothing new
 *   warden   SETUP, once; answered by HELLO, or by FP_ISOLATE_FAILED
 *            SAMPLE and END_ALL, each answered in kind
 *   clerk    LOAD, once, SUPPLY and SCAN. Each carries a pipe for a delta; LOADED answers the
 *            first two
 *
 * Structures are laid out alike on x86-64 and arm64.
 */
#pragma once

#include <stdint.h>

/* Changes with anything in this folder or in isolate/protocol.h. */
#define FP_FAR_PROTOCOL 1

/* In a place's folder. */
#define FP_FAR_PROGRAM "forkpen-far"
#define FP_FAR_SUPPLIES "run" /* what a native sandbox has in FP_USUAL_SUPPLIES */

#define FP_USUAL_SUPPLIES "/run/forkpen"

enum {
    FP_LINE_INIT,
    FP_LINE_WARDEN,
    FP_LINE_CLERK,
    FP_LINE_COUNT,
};

typedef enum {
    FP_FAR_SETUP = 100,
    FP_FAR_HELLO,
    FP_FAR_SAMPLE,
    FP_FAR_END_ALL,
    FP_FAR_LOAD,
    FP_FAR_SUPPLY, /* a folder to fill, relative to the supplies */
    FP_FAR_LOADED, /* a message if it failed */
    FP_FAR_SCAN,   /* any text, if the last delta was recorded */
} fp_far_message;

/* The folders whose content is the sandbox's, by their names in a layer. */
enum {
    FP_FAR_PROJECT,
    FP_FAR_HOME,
    FP_FAR_TMP,
    FP_FAR_TREE_COUNT,
};

static inline const char *fp_far_tree_name(int tree)
{
    return tree == FP_FAR_PROJECT ? "project" : tree == FP_FAR_HOME ? "home" : "tmp";
}

/* Followed by what a confined place may read. */
typedef struct {
    uint32_t protocol;
    uint32_t tree_count; /* 1 leaves the account its own home and /tmp */
    uint32_t owns_tmp;   /* /tmp itself is that tree */
    uint32_t confined;   /* by Landlock and seccomp */
    uint32_t uid, gid;   /* to become; 0 to stay */
    uint32_t pids;       /* for a confined place */
    uint32_t readable_count;
} fp_far_setup;

/* Followed by the folder, the machine as `uname -m` names it, and the variables. */
typedef struct {
    uint32_t variable_count;
} fp_far_hello;

typedef struct {
    int64_t memory_limit; /* above it, shared pages are counted exactly */
    uint32_t keeper;      /* whose CPU time to give */
    uint32_t with_disk;
} fp_far_question;

typedef struct {
    int64_t cpu_us, keeper_cpu_us;
    int64_t memory, pids;
    int64_t unscanned_disk;          /* by which the trees have grown since the last scan */
    int64_t oom_kills, refused_pids; /* so far, where the place's cgroup shows them */
} fp_far_sample;
