#include "server/claim.h"

#include <sys/file.h>

#include "base/client_protocol.h"
#include "base/files.h"
#include "base/state.h"

#define LOCK_NAME "server.lock"

enum {
    LOCK_POLL_US = 1000,
    LONGEST_WAIT_US = 60 * G_USEC_PER_SEC,
};

static int lock_fd = -1;

static bool has_entries(int dir, const char *name)
{
    g_autoptr(DIR) listing = fp_open_listing(dir, name);
    return listing && fp_next_entry(listing);
}

/* The server deletes inside its folder and trusts what it finds there, so it must be its own. */
static int check_folder(const char *path, fp_error *err)
{
    struct stat st;
    fp_autoclose int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || fstat(dir, &st) < 0)
        return errno == ENOENT ? 0 : fp_fail_errno(err, "open the state folder %s", path);
    if (st.st_uid != geteuid() || (st.st_mode & S_IWOTH))
        return fp_fail(
            err, FP_DENIED, "the state folder %s %s; set FORKPEN_HOME to a folder of your own",
            path, st.st_uid != geteuid() ? "belongs to another user" : "can be written by anyone");
    if (faccessat(dir, LOCK_NAME, F_OK, 0) < 0 &&
        (has_entries(dir, "scratch") || has_entries(dir, "layers")) &&
        faccessat(dir, LOCK_NAME, F_OK, 0) < 0)
        return fp_fail(err, FP_DENIED,
                       "%s holds files that are not forkpen's; set FORKPEN_HOME to a new folder",
                       path);
    return 0;
}

static bool another_answers(void)
{
    fp_autoclose int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fp_at_server_socket(probe, fp_state.path, false) == 0;
}

/* Whoever holds the lock is either about to listen or about to exit. */
static int take_lock(fp_error *err)
{
    lock_fd = fp_open_beneath(fp_state.fd, LOCK_NAME, O_RDWR | O_CREAT, 0600);
    gint64 give_up = g_get_monotonic_time() + LONGEST_WAIT_US;
    while (lock_fd < 0 || flock(lock_fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return fp_fail_errno(err, "lock %s/" LOCK_NAME, fp_state.path);
        if (another_answers())
            return 0;
        if (g_get_monotonic_time() > give_up)
            return fp_fail(err, FP_UNAVAILABLE,
                           "a server holds %s/" LOCK_NAME " but does not answer; end the process "
                           "whose id is in that file",
                           fp_state.path);
        g_usleep(LOCK_POLL_US);
    }
    /* Not truncated to nothing first: ext4 would then flush the file when it is closed. */
    dprintf(lock_fd, "%-10d\n", getpid());
    return 1;
}

static int listen_in_state(int *listener, fp_error *err)
{
    unlinkat(fp_state.fd, FP_SOCKET_NAME, 0);
    *listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*listener < 0 || fp_at_server_socket(*listener, fp_state.path, true) < 0 ||
        fchmodat(fp_state.fd, FP_SOCKET_NAME, 0600, 0) < 0 || listen(*listener, SOMAXCONN) < 0)
        return fp_fail_errno(err, "listen on %s/" FP_SOCKET_NAME, fp_state.path);
    return 1;
}

int fp_claim_state(const char *path, int *listener, fp_error *err)
{
    if (check_folder(path, err) < 0 || fp_state_open(path, err) < 0)
        return -1;
    int status = take_lock(err);
    return status > 0 ? listen_in_state(listener, err) : status;
}

bool fp_claim_stands(void)
{
    struct stat st;
    return fstat(lock_fd, &st) == 0 && st.st_nlink > 0;
}

void fp_claim_withdraw(void)
{
    if (fp_claim_stands())
        unlinkat(fp_state.fd, FP_SOCKET_NAME, 0);
}
