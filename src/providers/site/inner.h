/* What the files of this folder share. */
#pragma once

#include "base/wire.h"
#include "providers/choice.h"
#include "providers/site/site.h"
#include "transfer/link.h"
#include "tunnel/tunnel.h"

struct fp_site {
    /* Fixed once it is open. */
    const fp_provider *provider;
    fp_settings *settings;
    fp_id id;
    fp_place place;
    bool is_started;
    int lines[FP_LINE_COUNT], tunnel_lines[FP_LINE_COUNT];
    GThread *tunnel;
    char *folder, *machine;
    GStrv environment;
    int tree_count;
    char *trees[FP_FAR_TREE_COUNT];

    GMutex asking; /* the warden */
    bool confirmed, has_lua;

    int tunnel_state; /* atomic */

    GMutex lock; /* for the rest */
    char *loss;
};

/* Gives it up, unless it is lost already, and fails with the first reason. */
int fp_site_lose(fp_site *site, const char *why, fp_error *err);

/* An fp_link_wait for a site. */
int fp_site_await(void *site, int fd, short event, fp_error *err);

int fp_site_hear(fp_site *site, int line, uint32_t type, size_t max_size, fp_message *message,
                 fp_error *err);

/* Returns this end of a pipe whose other end went to the clerk. */
int fp_site_order(fp_site *site, fp_far_message type, const char *text, fp_error *err);

int fp_site_load(fp_site *site, const fp_stack *files, fp_error *err);

/* Sends what the layers together show of one of their folders, as a delta. */
int fp_site_send_tree(fp_link *link, const fp_stack *files, const char *name, fp_error *err);

/* The same for the plain folder `name` in `dir`. */
int fp_site_send_folder(fp_link *link, int dir, const char *name, fp_error *err);
