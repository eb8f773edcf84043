#pragma once

#include "base/error.h"

/*
 * A hash of the files in a workspace's archive, which is read from its start and left there. It
 * is the same after a target has unpacked and repacked them. Free it with g_free.
 */
char *fp_archive_fingerprint(int archive, fp_error *err);
