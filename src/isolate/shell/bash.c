#include "isolate/shell/bash.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "isolate/descendants.h"
#include "isolate/keeper.h"

int fp_bash_start(fp_bash *bash, const fp_spawn *cmd, fp_exit_report *report)
{
    int ends[2];
    fp_autoclose int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || fp_porter_start(&bash->porter) < 0 || pipe2(ends, O_CLOEXEC) < 0) {
        *report = (fp_exit_report){ .failed_stage = FP_START_SETUP, .errnum = errno };
        fp_bash_end(bash);
        return -1;
    }
    fp_autoclose int input = ends[0];
    fp_spawn shell = {
        cmd->head, { input, null, null }, "/", .variables = cmd->variables, .places = cmd->places
    };
    shell.arguments = (char *[]){ cmd->arguments[FP_SHELL_PROGRAM],
                                  "--noprofile",
                                  "--norc",
                                  "--noediting",
                                  "+o",
                                  "history",
                                  "+H",
                                  "+m",
                                  "-i",
                                  NULL };
    pid_t pid = fp_spawn_start(&shell, report);
    bash->pid = pid > 0 ? pid : 0;
    bash->commands = ends[1];
    bash->cpu_us = 0;
    if (report->failed_stage == FP_START_DONE)
        return 0;
    fp_bash_end(bash);
    return -1;
}

void fp_bash_end(fp_bash *bash)
{
    pid_t porter = bash->porter.pid;
    if (bash->pid > 0 && kill(bash->pid, SIGKILL) == 0)
        waitpid(bash->pid, &bash->wait_status, 0);
    bash->pid = 0;
    fp_close(&bash->commands);
    fp_porter_dismiss(&bash->porter);
    if (porter > 0)
        waitpid(porter, NULL, 0);
}

bool fp_bash_reap(fp_bash *bash)
{
    int status;
    pid_t pid;
    fp_acknowledge_children(bash->children);
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0) {
        if (pid != bash->pid && pid != bash->porter.pid)
            continue;
        if (WIFSTOPPED(status)) {
            kill(pid, SIGCONT);
            continue;
        }
        if (pid == bash->pid)
            bash->wait_status = status;
        *(pid == bash->pid ? &bash->pid : &bash->porter.pid) = 0;
        fp_bash_end(bash); /* neither is of use without the other */
    }
    return pid == 0;
}

static bool holds(const fp_pids *list, pid_t pid)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->ids[i] == pid)
            return true;
    return false;
}

static void add(fp_pids *list, pid_t pid)
{
    if (list->count == list->room) {
        list->room = 2 * list->room + 16;
        if (!(list->ids = reallocarray(list->ids, list->room, sizeof pid)))
            _exit(1); /* the server then ends the whole sandbox */
    }
    list->ids[list->count++] = pid;
}

static void add_children(const fp_bash *bash, pid_t parent, pid_t thread, fp_pids *list)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", parent, thread);
    FILE *children = parent > 0 ? fopen(path, "re") : NULL;
    if (!children && parent == getpid())
        _exit(1);
    for (pid_t child; children && fscanf(children, "%d", &child) == 1;)
        if (child != bash->pid && child != bash->porter.pid &&
            (list == &bash->earlier || !holds(&bash->earlier, child)))
            add(list, child);
    if (children)
        fclose(children);
}

/* What is orphaned becomes the keeper's child. */
static void add_roots(const fp_bash *bash, fp_pids *list)
{
    add_children(bash, bash->pid, bash->pid, list);
    add_children(bash, getpid(), getpid(), list);
}

size_t fp_bash_note_earlier(fp_bash *bash)
{
    bash->earlier.count = 0;
    add_roots(bash, &bash->earlier);
    return bash->earlier.count;
}

static void add_children_of_threads(const fp_bash *bash, pid_t parent, fp_pids *list)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", parent);
    DIR *threads = opendir(path);
    for (const struct dirent *entry; threads && (entry = readdir(threads));)
        if (*entry->d_name != '.')
            add_children(bash, parent, (pid_t)strtol(entry->d_name, NULL, 10), list);
    if (threads)
        closedir(threads);
}

/* A signal has woken its process by the time that `kill` returns. */
static bool is_running(pid_t pid)
{
    char line[128];
    snprintf(line, sizeof line, "/proc/%d/stat", pid);
    FILE *stat = fopen(line, "re");
    const char *name_end = stat && fgets(line, sizeof line, stat) ? strrchr(line, ')') : NULL;
    if (stat)
        fclose(stat);
    return name_end && strncmp(name_end, ") R", 3) == 0;
}

/*
 * Gives the shell a moment to act on what it was sent. If a signal and a job's end reach its `wait`
 * together, it loses that status, and lists the job as running for good.
 */
static void await_signals(const fp_bash *bash)
{
    for (int tries = 0; tries < 100 && is_running(bash->pid); tries++)
        usleep(200);
}

/* A script has an input of its own. */
static bool is_in_script(const fp_bash *bash)
{
    char path[32];
    struct stat input, next;
    snprintf(path, sizeof path, "/proc/%d/fd/0", bash->pid);
    if (stat(path, &input) < 0 || fstat(bash->commands, &next) < 0)
        return true;
    return input.st_dev != next.st_dev ||
           (input.st_ino != next.st_ino && input.st_ino != bash->last_pipe);
}

bool fp_bash_interrupt(const fp_bash *bash, bool abandon)
{
    /* Stopped, it cannot leave the script before it has both signals. */
    kill(bash->pid, SIGSTOP);
    await_signals(bash);
    bool in_script = is_in_script(bash);
    if (in_script && abandon)
        kill(bash->pid, FP_ABANDON_SIGNAL);
    if (in_script)
        kill(bash->pid, SIGINT);
    kill(bash->pid, SIGCONT);
    await_signals(bash);
    return in_script;
}

void fp_bash_remind(const fp_bash *bash)
{
    kill(bash->pid, FP_ABANDON_SIGNAL);
    await_signals(bash);
}

size_t fp_bash_signal_call(const fp_bash *bash, int number)
{
    fp_pids found = { 0 };
    add_roots(bash, &found);
    /* A parent goes first, or it would see its child die and run its next command. */
    for (size_t i = 0; i < found.count; i++) {
        add_children_of_threads(bash, found.ids[i], &found);
        kill(found.ids[i], number == SIGKILL ? fp_deadly_signal(found.ids[i]) : number);
    }
    free(found.ids);
    return found.count;
}

int64_t fp_bash_take_cpu_us(fp_bash *bash)
{
    char path[32], text[512] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", bash->pid);
    fp_autoclose int file = open(path, O_RDONLY | O_CLOEXEC);
    const char *fields = read(file, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    long ticks[4];
    if (!fields || sscanf(fields, ") %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld %ld %ld %ld",
                          &ticks[0], &ticks[1], &ticks[2], &ticks[3]) != 4)
        return 0;
    int64_t before = bash->cpu_us;
    bash->cpu_us = (ticks[0] + ticks[1] + ticks[2] + ticks[3]) * (1000000 / sysconf(_SC_CLK_TCK));
    return bash->cpu_us - before;
}
