/* A sandbox's network as its creator asks for it, and as a project's defaults add to it. */
#pragma once

#include "policy/destination.h"
#include "sandbox/sandbox.h"

/*
 * Checks the lists in `settings->network`, adds the project's defaults, keeps the creator's proxy
 * variables, and sets those that commands need.
 */
int fp_network_complete(fp_settings *settings, char **creator_environment, fp_error *err);

/* Checks rules, and returns each in its one spelling. */
GStrv fp_network_spell(char **rules, fp_error *err);

/* A copy of `rules` with or without `changes`, in which none comes twice. NULL counts as empty. */
GStrv fp_network_combine(char **rules, char **changes, bool add);

/* The rules that every new sandbox over a project starts with. They are kept in the database. */
GStrv fp_network_defaults(const char *project, fp_error *err);
int fp_network_save_defaults(const char *project, char **rules, fp_error *err);

typedef struct {
    fp_destination outside, inside;
} fp_publication;

/* PORT, or HOST_PORT:PORT. */
int fp_publication_parse(const char *text, fp_publication *ports, fp_error *err);

/* Those texts; NULL for a fork, as the ports are its parent's. */
char **fp_published_by(const fp_sandbox *sandbox);
