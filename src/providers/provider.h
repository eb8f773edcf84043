/*
 * A provider makes a *place* for a sandbox: a folder, a container or a machine. All that it has to
 * do is start forkpen-far there, and give one byte stream to that program. Commands, terminals, the
 * shell, the file tools and the files themselves travel over the stream (see far/), so history,
 * policy and the ledger stay here. Nothing that comes back is believed.
 *
 * forkpen-far is started as `forkpen-far serve FOLDER`, on its standard input and output. It makes
 * FOLDER, which must not exist; a relative one starts at the home folder. When its input ends it
 * kills what it started, removes FOLDER and exits.
 *
 * The native provider is declared here too, but has no place: live/ mounts its layers directly.
 */
#pragma once

#include "sandbox/settings.h"
#include "services/service.h"

/* A key of a provider's configuration. Every value is a string. */
typedef struct {
    const char *name, *help;
    bool required;
    bool secret;          /* encrypted at rest, and masked on reading */
    bool reaches_host;    /* names a file or socket of this machine, so no tenant may set it */
    const char *variable; /* of the administrator's, which gives it where it is not set; or NULL */
} fp_provider_option;

typedef struct {
    const json_t *config;
    const char *owner; /* 16 hex digits that stand for this state folder. Label places with it */
    fp_id id; /* of this place. Label it with that too: a sandbox may have several in turn */
    const fp_settings *settings;
    const fp_service *service; /* what `provider add` stored */
    char **lent; /* of its creator's variables, while this server knows them; never a tenant's */
} fp_place_request;

typedef struct {
    /*
     * A socket: what is written to it reaches the program's input, and its output can be read. It
     * becomes the caller's. A service that has no stream is polled by a thread of the provider's,
     * over a socket pair; no byte may be lost or repeated, and closing says that the place is lost.
     */
    int stream;
    void *state; /* the provider's */

    /* The rest may stay zero. */
    bool owns_tmp; /* nothing else uses its /tmp, so that is recorded like the home folder */
    GStrv
        readable; /* has forkpen-far confine commands to their folder and these; the caller frees */
    uid_t uid;    /* has it give up root */
    gid_t gid;
} fp_place;

typedef struct {
    double cpu_time_s;
    int64_t memory, pids;
} fp_place_usage;

typedef enum {
    FP_NETWORK_PROXY, /* forkpen's rules hold */
    FP_NETWORK_NONE,
    FP_NETWORK_OPEN, /* whatever the place can reach */
} fp_provider_network;

#define FP_LIMIT_BIT(limit) (1U << (limit))

typedef struct fp_provider {
    const char *name;
    const char *shown;                 /* in messages, such as "the Docker engine" */
    const fp_provider_option *options; /* ends with an empty one; or NULL */

    /* What it guarantees. A sandbox that asks for more is refused as unsupported. */
    fp_provider_network network;
    /*
     * Those of memory, pids and cpus that `start` has the place's kernel enforce. Memory and pids
     * are otherwise polled, and cpus refused.
     */
    unsigned kernel_limits;
    bool takes_image;           /* settings->image */
    bool shares_files;          /* settings->read_only */
    bool installs_requirements; /* settings->furnishing.requirements */
    bool unconfined;   /* commands act on a real account, with its home: by default they all ask */
    bool on_this_host; /* so no tenant may add one */
    double slowest_answer_s; /* of one exchange over the stream, if that may exceed a second */
    json_t *(*guarantees)(const json_t *config); /* more members for `manifest` */

    /* Safe on any thread. A failed start removes what it made. */
    int (*start)(const fp_place_request *request, fp_place *place, fp_error *err);
    /* Removes the place and frees `state`. The stream has been closed, and the place may be lost.
     */
    void (*stop)(void *state);

    /* The rest may be NULL. */

    /* Why the stream ended, such as the program's last words, to g_free; or NULL. */
    char *(*explain_loss)(void *state);
    /* Better figures than forkpen-far's, which adds up its processes. */
    int (*measure)(void *state, fp_place_usage *usage, fp_error *err);
    /*
     * Removes the place with `request->id` if it is still there; `settings` is NULL. A restarted
     * server calls it for each start that was not followed by a stop.
     */
    int (*remove_orphan)(const fp_place_request *request, fp_error *err);
} fp_provider;

/* Ends with NULL. The first is the native one. */
extern const fp_provider *const fp_providers[];

/* An unknown name is not_found, with the known ones. */
const fp_provider *fp_provider_named(const char *name, fp_error *err);

/* NULL if it is not set. */
static inline const char *fp_provider_setting(const json_t *config, const char *name)
{
    return json_string_value(json_object_get(config, name));
}

/* Refuses unknown keys, missing ones and values that are no strings. */
int fp_provider_check_config(const fp_provider *provider, const json_t *config, fp_error *err);

typedef struct {
    char *path;
    GBytes *content;
    char sha256[65]; /* to name a copy by, so that a machine is sent it once */
} fp_far_program;

/*
 * forkpen-far for a machine as `uname -m` names it, or with NULL for this one. It is borrowed for
 * good. For another architecture it is the file `forkpen-far.MACHINE` beside forkpend; without that
 * the error is unsupported, and says so.
 */
const fp_far_program *fp_far_program_for(const char *machine, fp_error *err);

/* Where that is, for any of forkpen's programs. */
char *fp_program_path(const char *name, const char *machine);

/* Starts a place, hears from forkpen-far, and stops it. Gives {"machine", "folder", "elapsed_ms"}.
 */
json_t *fp_provider_try(const fp_provider *provider, const fp_service *service, fp_error *err);
