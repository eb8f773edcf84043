#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Asks systemd to move this process to a new scope whose cgroup is delegated to it: the user's
 * manager, or under root the system's. The scope gets `memory_limit` unless that is INT64_MAX.
 * Returns true once the process is there, and gives up after two seconds.
 */
bool fp_systemd_enter_scope(const char *name, int64_t memory_limit);
