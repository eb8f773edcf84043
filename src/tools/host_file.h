#pragma once

#include "core/tool.h"

/* Writes a file of the host whole or not at all, with the caller's umask, and through no link. */
int fp_host_file_replace(fp_call *call, const char *path, const char *data, size_t size,
                         fp_error *err);
