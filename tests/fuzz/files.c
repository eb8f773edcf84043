#include <sys/mman.h>
#include <sys/socket.h>

#include "runner.h"

#define WORK "work"
#define BYSTANDER "bystander"

/* The work folder lies in the yard, beside a file that a path which escapes might reach. */
static int yard = -1, work = -1;
static char *path_of_work;
static struct stat bystander;

static void close_kept(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

int keep_fd(int fd)
{
    MUST(fd > 0);
    return GPOINTER_TO_INT(keep(GINT_TO_POINTER(fd), close_kept));
}

int copy_fd(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

int file_with(fuzz_bytes content)
{
    int file = keep_fd(memfd_create("input", MFD_CLOEXEC));
    MUST(fp_write_all(file, content.data, content.size) == 0 && lseek(file, 0, SEEK_SET) == 0);
    return file;
}

int socket_with(fuzz_bytes said, int *peer)
{
    int pair[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) == 0);
    MUST(fp_write_all(keep_fd(pair[1]), said.data, said.size) == 0);
    MUST(shutdown(pair[1], SHUT_WR) == 0);
    if (peer)
        *peer = pair[1];
    return keep_fd(pair[0]);
}

GString *heard_at(int socket)
{
    char piece[4096];
    GString *heard = g_string_new(NULL);
    for (ssize_t got; (got = recv(socket, piece, sizeof piece, MSG_DONTWAIT)) > 0;)
        g_string_append_len(heard, piece, got);
    return heard;
}

void fuzz_prepare_folders(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "deep/in/the/yard", NULL);
    MUST(g_mkdir_with_parents(path, 0700) == 0);
    yard = open(path, O_DIRECTORY | O_CLOEXEC);
    path_of_work = g_build_filename(path, WORK, NULL);
    MUST(mknodat(yard, BYSTANDER, S_IFREG | 0600, 0) == 0);
    MUST(fstatat(yard, BYSTANDER, &bystander, 0) == 0);
}

static void leave_work_folder(G_GNUC_UNUSED void *unused)
{
    struct stat st;
    fp_close(&work);
    MUST(fstatat(yard, BYSTANDER, &st, AT_SYMLINK_NOFOLLOW) == 0);
    MUST(memcmp(&st.st_ctim, &bystander.st_ctim, sizeof st.st_ctim) == 0);
    MUST(fp_remove_tree(yard, WORK) == 0);
    must_hold_only(yard, BYSTANDER);
}

int work_folder(void)
{
    if (work < 0) {
        MUST(mkdirat(yard, WORK, 0700) == 0);
        work = openat(yard, WORK, O_DIRECTORY | O_CLOEXEC);
        keep(&work, leave_work_folder);
    }
    return work;
}

const char *work_path(void)
{
    work_folder();
    return path_of_work;
}

void write_work_file(const char *path, const char *data, size_t size)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        g_autofree char *folder = g_strndup(path, (size_t)(slash - path));
        mkdirat(work_folder(), folder, 0700);
    }
    fp_autoclose int file =
        fp_open_beneath(work_folder(), path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    MUST(fp_write_all(file, data, size) == 0);
}
