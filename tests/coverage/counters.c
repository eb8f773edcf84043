/*
 * Linked into each measured program of the coverage build, and into nothing else.
 *
 * gcov writes its counters at exit, which a process that is killed, or has left the host's files
 * behind, never reaches. So they are laid over one shared file at the start, where all of a
 * program's processes count together, and become .gcda files only on request.
 */
#include <fcntl.h>
#include <gcov.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* From counters.ld: whole pages that hold the counters and nothing else. */
extern char counters_start[], counters_end[];

static int share_counters(int file)
{
    void *shared = mmap(counters_start, (size_t)(counters_end - counters_start),
                        PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0);
    close(file);
    return shared == MAP_FAILED ? -1 : 0;
}

/* Adds what was counted to the .gcda files, and leaves zeros that every user may add to. */
static int collect(void)
{
    int file = open(COUNTERS, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0 || fchmod(file, 0666) < 0 || ftruncate(file, counters_end - counters_start) < 0 ||
        share_counters(file) < 0) {
        perror(COUNTERS);
        return 1;
    }
    __gcov_dump();
    __gcov_reset();
    return 0;
}

__attribute__((constructor)) static void start_counting(void)
{
    if (getenv("FORKPEN_COLLECT_COUNTERS"))
        _exit(collect());
    int file = open(COUNTERS, O_RDWR | O_CLOEXEC);
    if (file >= 0)
        share_counters(file);
}

/* Takes the place of gcov's writing at exit. */
void skip_writing(void) __asm__("__wrap___gcov_exit");
void skip_writing(void)
{
}
