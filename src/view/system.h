/* What a sandbox sees read-only: system folders, /etc, toolchains and --ro paths, as plain data. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "view/project.h"

/* Where a sandbox with secrets finds the certificate authorities to trust. */
#define FP_BUNDLE_PATH "/etc/ssl/forkpen.pem"

#define FP_APT_SETTINGS "/etc/apt/apt.conf.d"

typedef enum {
    FP_VIEW_FOLDER,  /* an empty folder */
    FP_VIEW_FILE,    /* a file that holds `source` as its text */
    FP_VIEW_COPY,    /* a copy of the host's file at `source` */
    FP_VIEW_LINK,    /* a symbolic link to `source` */
    FP_VIEW_SYSTEM,  /* the host's system folder at `source`, which holds no sockets */
    FP_VIEW_SHARE,   /* any other host folder or file at `source` */
    FP_VIEW_CONCEAL, /* covers an existing file or folder of an earlier entry with an empty one */
} fp_view_kind;

typedef struct {
    fp_view_kind kind;
    char *path; /* absolute, inside the sandbox; missing parents are created */
    char *source;
    bool as_owner; /* under root: readable as if the sandbox owned it */
} fp_view_entry;

typedef struct {
    const fp_project *project;
    const char *home;
    char **environment; /* the caller's */
    char **read_only;   /* canonical --ro paths */
    char **cached;      /* "KEY:PATH" shows the state folder's cache/KEY at PATH; or NULL */
    /* The account that the sandbox finds in /etc/passwd. */
    const char *user;
    uid_t uid;
    gid_t gid;
    bool is_guest;      /* a tenant's, which gets no git identity and no toolchains of the host's */
    const char *bundle; /* PEM text for FP_BUNDLE_PATH, the same in every request; or NULL */
    const char *image;  /* its digest; NULL for the host's system folders */
    const char *workdir; /* a folder of the image that takes the project's place, or NULL */
    bool has_apt;        /* the image has FP_APT_SETTINGS; the pool fills it in */
} fp_system_request;

typedef struct fp_system_view fp_system_view;

fp_system_view *fp_system_view_plan(const fp_system_request *request, fp_error *err);
void fp_system_view_free(fp_system_view *view);

/* Of fp_view_entry, parents before what they hold. */
const GArray *fp_system_view_entries(const fp_system_view *view);

/* Whether planning again would give the same result. Runs before every start: keep it cheap. */
bool fp_system_view_is_current(const fp_system_view *view);

/* The host's system folders and toolchains that it would show, were there no image. */
GStrv fp_system_host_paths(const fp_system_request *request);

/* The text of its /etc/gitconfig alone, for files that are copies of the project's. */
char *fp_system_git_settings(const fp_system_request *request);

/* The names of the caller's variables that a plan depends on, NULL-terminated. */
extern const char *const fp_system_view_variables[];
