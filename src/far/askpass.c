#include "far/askpass.h"

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/fd.h"
#include "base/wire.h"

static struct sockaddr_un address_of(const char *name)
{
    struct sockaddr_un address = { AF_UNIX };
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "forkpen-askpass-%s", name);
    return address;
}

/* The account cannot open the other end of root's pipe, not even through /proc. */
static bool leads_to_sudo(int asker, int output)
{
    struct ucred peer;
    struct stat st;
    return getsockopt(asker, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
           peer.uid == getuid() && fstat(output, &st) == 0 && S_ISFIFO(st.st_mode) &&
           st.st_uid == 0 && !(st.st_mode & (S_IRGRP | S_IROTH));
}

static void answer(int listener, const char *password)
{
    fp_automessage fp_message request = { 0 };
    fp_autoclose int asker = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    setsockopt(asker, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 5 }, sizeof(struct timeval));
    if (*password && fp_wire_receive(asker, 0, &request) == 0 && request.fd_count == 1 &&
        leads_to_sudo(asker, request.fds[0]) && dprintf(request.fds[0], "%s\n", password) > 0)
        fp_wire_send(asker, 0, NULL, 0);
}

int fp_askpass_hold(const char *name)
{
    static char password[FP_LONGEST_PASSWORD + 1];
    struct sockaddr_un address = address_of(name);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    signal(SIGPIPE, SIG_IGN);
    if (prctl(PR_SET_DUMPABLE, 0) < 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, SOMAXCONN) < 0 || dprintf(STDOUT_FILENO, "%d", getpid()) < 0)
        return 1;
    password[fread(password, 1, FP_LONGEST_PASSWORD, stdin)] = '\0';
    for (;;)
        answer(listener, password);
}

int fp_askpass_ask(const char *name)
{
    fp_automessage fp_message done = { 0 };
    struct sockaddr_un address = address_of(name);
    fp_autoclose int holder = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(holder, (struct sockaddr *)&address, sizeof address) == 0 &&
        fp_wire_send_fds(holder, 0, NULL, 0, &(int){ STDOUT_FILENO }, 1) == 0 &&
        fp_wire_receive(holder, 0, &done) == 0)
        return 0;
    fputs("forkpen: the password goes to sudo alone, and only during its step\n", stderr);
    return 1;
}
