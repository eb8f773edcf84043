/* Telling the server what is at a path. */
#pragma once

#include "transfer/link.h"

/* The absolute path with every link followed but one that is its last name. */
char *fp_resolve_folder_of(const char *path);

/* A link is not followed. */
int fp_send_status(fp_link *link, const char *path, fp_file_event event, fp_error *err);

/* The same for what is below a folder, each folder's entries sorted by bytes. */
int fp_send_status_below(fp_link *link, const char *folder, int64_t depth, fp_error *err);

/* Not through a link. */
bool fp_is_folder(const char *path);

/* Through links. */
int fp_require_folder(const char *path, fp_error *err);
