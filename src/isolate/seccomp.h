/* System call filters. They are compiled at build time, from filters/. */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>

/* The large filters, which still allow set-up. The spawner installs them once, for all. */
void fp_seccomp_install_shared(void);

/* For an image: changing a file's owner, or one's own user or groups, succeeds and does nothing. */
void fp_seccomp_pretend(void);

/*
 * For the others: naming any user or group but these fails with EPERM, as it does outside. The user
 * namespace would answer EINVAL, which programs that copy a file's owner take for a real error.
 */
void fp_seccomp_refuse_other_ids(unsigned uid, unsigned gid);

/* Takes away the calls that set-up needed. Returns the listener that hears of renames and links. */
int fp_seccomp_seal(void);

/*
 * In place of that, where the host's files, sockets, IPC and processes would be in reach. Returns
 * the listener that hears of changes to modes, owners and times, which no command may get.
 */
int fp_seccomp_seal_without_namespaces(void);

/* Keeps processes on the processors that they were given. */
void fp_seccomp_pin_cpus(void);

/* False for a call of the 32-bit ABI. */
bool fp_seccomp_is_native(const struct seccomp_data *call);

typedef struct {
    int arity;  /* 2 for rename and link; the others start with a descriptor */
    bool links; /* else it renames */
} fp_heard_call;

fp_heard_call fp_seccomp_identify(const struct seccomp_data *call);
