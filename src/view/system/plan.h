/* A system view while it is being planned: its entries, and the host's files that decided them. */
#pragma once

#include "view/system.h"

fp_system_view *fp_plan_new(void);

/* In any order; of two entries for one path, the first stays. */
void fp_plan_add(fp_system_view *view, fp_view_kind kind, const char *path, const char *source);

/* Shows the host's file or folder at its own path. */
void fp_plan_share(fp_system_view *view, const char *path, bool as_owner);

/*
 * Sorts the entries and drops those that a mount would cover, and those that conceal nothing or
 * one of the `wanted` paths.
 */
void fp_plan_finish(fp_system_view *view, char **wanted);

typedef enum {
    FP_DEPENDS_ON_IDENTITY, /* which file the path names, if any */
    FP_DEPENDS_ON_CONTENT,  /* that, and a file's bytes or a folder's names */
    FP_DEPENDS_LOOSELY,     /* the same, but looked at only once a second */
} fp_dependence;

/* Call it before reading `path`, so that a change in between counts. */
void fp_plan_depend(fp_system_view *view, const char *path, fp_dependence dependence);

/* The sorted names in a folder; none if it cannot be read. */
GStrv fp_plan_list(const char *folder);

/* The parts of a plan. */
void fp_plan_etc(fp_system_view *view, const fp_system_request *request);
void fp_plan_network_files(fp_system_view *view, const fp_system_request *request); /* part of it */
void fp_plan_git_identity(fp_system_view *view, const fp_system_request *request);
void fp_plan_toolchains(fp_system_view *view, const fp_system_request *request);

/* Conceals the credentials that tools keep in an installation. */
void fp_plan_conceal_credentials(fp_system_view *view, const char *root);
