/* System call filters. They are compiled at build time, from filters/. */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>

/* The large filters, which still allow set-up. The spawner installs them once, for all. */
void fp_seccomp_install_shared(void);

/* For an image: changing a file's owner, or one's own user or groups, succeeds and does nothing. */
void fp_seccomp_pretend(void);

/* Takes away the calls that set-up needed. Returns the listener that hears of renames. */
int fp_seccomp_seal(void);

/* In place of that, where the host's sockets, IPC and processes would be in reach. */
void fp_seccomp_seal_without_namespaces(void);

/* Keeps processes on the processors that they were given. */
void fp_seccomp_pin_cpus(void);

/* How many of rename's, renameat's or renameat2's arguments this call has: 2, 4 or 5. */
int fp_seccomp_rename_arity(const struct seccomp_data *call);
