/* What a sandbox is made with. Forks share it. It never changes, but may be replaced by a copy
 * with other network rules. */
#pragma once

#include "limits/soft.h"
#include "policy/grant.h"
#include "providers/native/pool.h"

/* Whom a sandbox was made for. Each may be NULL; the administrator's have no tenant. */
typedef struct {
    char *tenant, *user, *app;
    char *lineage; /* a tenant's sandbox shares it with its forks, and with no other */
} fp_owner;

typedef struct {
    fp_owner owner;
    fp_project project;
    struct {
        char *reference; /* by which to get it again; NULL for the host's system folders */
        /* The rest are set for a native sandbox alone. */
        char *digest;
        char *workdir;         /* takes the place of a project, as a folder of the image; or NULL */
        struct fp_image *held; /* keeps it here until the sandbox is saved; never stored */
    } image;
    struct {
        char *name, *kind; /* as it was asked for, and the provider's own; NULL for native */
        GStrv options;     /* NAME=VALUE, over the stored ones */
        char *loan;        /* of its creator's variables: see services/loan.h. Or NULL */
    } provider;
    bool frozen;
    bool offline;  /* no connection leaves or is published, whatever the rules say */
    bool is_guest; /* it has an account of its own, and nothing of its creator's home */
    char *home;
    char *user;
    mode_t umask;
    GStrv host_environment; /* the creator's variables that decide what the sandbox sees */
    GStrv environment;      /* what commands get */
    GStrv added_names;      /* of the variables that were asked for, whose values are secret */
    GStrv read_only, hide, show;
    fp_limits limits;
    fp_soft_limits soft;
    struct {
        GStrv allow, made_with; /* rules beside the policy's: now, and at first */
        GStrv publish, secrets;
        bool has_shared_secrets; /* they are the administrator's, not the tenant's; never stored */
        char *publisher;         /* the id of the one sandbox that has the published ports */
        GStrv host_variables;    /* the creator's upstream proxy and trust, which never go inside */
    } network;
    struct {
        GStrv mounts;       /* as in fp_system_request, or NULL */
        char *requirements; /* for a provider to install: see packages/requirements.h; or NULL */
        GPtrArray *pins;    /* keep those folders in the cache until it is saved; never stored */
    } furnishing;
    struct {
        char *name, *description, *prompt; /* NULL if it has no skill */
        fp_grant grant;
    } skill;
    const fp_policy *policy; /* a reference; never NULL */
    /* Whose agents may reach it, and whose "always" answers hold in it: a project's path, or "". */
    char *realm;
    bool widened;  /* the operator gave it something that an agent could not */
    bool on_trial; /* a fork that holds a command under review; no call lists or reaches it */
    fp_warm warm;  /* never stored: only for a sandbox that runs one command and is not kept */
} fp_settings;

/* With the home folder, the user, and the few variables that a sandbox takes from its creator. */
fp_settings *fp_settings_new(char **creator_environment);

/* With this account in place of the creator's. */
fp_settings *fp_settings_new_guest(const char *account);

fp_settings *fp_settings_ref(fp_settings *settings);
void fp_settings_unref(fp_settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_settings, fp_settings_unref)

/* The project's folder inside the sandbox, or the image's that takes its place. */
const char *fp_settings_root(const fp_settings *settings);

/* A path inside the sandbox, made absolute: it starts at that folder, or with `~` at its home. */
char *fp_settings_path(const fp_settings *settings, const char *path);

/* The tenant whose stored secrets it names, or NULL for the administrator. */
static inline const char *fp_settings_secrets_owner(const fp_settings *settings)
{
    return settings->network.has_shared_secrets ? NULL : settings->owner.tenant;
}

/* The values of `added_names`, which are to be kept secret. */
json_t *fp_settings_added_values(const fp_settings *settings);

/* Borrows from the settings. */
fp_pool_request fp_settings_pool_request(const fp_settings *settings);

/* The stored form, which holds secrets. NULL if it is damaged. */
char *fp_settings_encode(const fp_settings *settings);
fp_settings *fp_settings_decode(const char *text);

/* The same for the settings as they were made, which is alike for a sandbox and its forks. */
char *fp_settings_encode_original(const fp_settings *settings);

/* A copy with these network rules, which it takes over. */
fp_settings *fp_settings_with_rules(const fp_settings *settings, GStrv allow);

/* For `sandbox_info`: of variables it has only the names. */
json_t *fp_settings_describe(const fp_settings *settings);
