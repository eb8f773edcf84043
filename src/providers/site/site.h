/*
 * A place in use: the server's end of the conversation with forkpen-far. Safe on any thread, except
 * that one at a time takes changes.
 */
#pragma once

#include "providers/provider.h"
#include "store/layer.h"
#include "tunnel/protocol.h"

typedef struct fp_site fp_site;

/* Starts the place of the sandbox's provider, and fills it with the layers. */
fp_site *fp_site_open(const fp_settings *settings, const fp_stack *files, fp_error *err);
void fp_site_close(fp_site *site);

const fp_provider *fp_site_provider(const fp_site *site);

/* The socket to its init, which becomes the caller's. */
int fp_site_take_init(fp_site *site);

/* Why nothing can be done there any more; NULL while it can. Lasts as long as the site. */
const char *fp_site_loss(fp_site *site);

/* Returns once no process is left, or the site is lost. Its files stay. */
void fp_site_end_all(fp_site *site);

int fp_site_sample(fp_site *site, fp_far_question question, fp_far_sample *sample, fp_error *err);

/* Sends `program` there if it is one of forkpen's that has yet to be sent. One thread at a time. */
int fp_site_supply(fp_site *site, const char *program, fp_error *err);

/* Replaces CPU time, memory and pids with the provider's figures, if it has any. */
void fp_site_measure(fp_site *site, fp_far_sample *sample);

/*
 * Creates `layer`, not yet sealed, with what has changed since the last take that was confirmed.
 * Returns 1, or 0 and creates nothing if nothing has, or -1. More than `room` bytes loses the site.
 * `*left_out` may get a path that could not be taken.
 */
int fp_site_take(fp_site *site, const fp_id *layer, int64_t room, char **left_out, fp_error *err);
void fp_site_confirm(fp_site *site);

/*
 * Calls and policy name the project, home and /tmp as a native sandbox has them. These translate a
 * path to where it lies in the place, and back.
 */
char *fp_site_path(const fp_site *site, const char *path);
char *fp_site_usual_path(const fp_site *site, const char *path);

/* The folder that holds them. It is another for each site. */
const char *fp_site_folder(const fp_site *site);

/* A command's variables: the place's own, under those that were asked for. */
GStrv fp_site_environment(const fp_site *site, char **asked);
