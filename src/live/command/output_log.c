/* The file is a header, the head of the stream, and then a ring for the rest. */
#include "live/command/output_log.h"

#include <sys/file.h>

#include "base/files.h"
#include "base/state.h"

#define FORMAT "fplog 1"

enum {
    /* The ring has room for one more, so a crash in the middle of a write spoils nothing. */
    LARGEST_WRITE = 1 << 16,
    RING = FP_LOG_PART + LARGEST_WRITE,
};

typedef struct {
    char format[sizeof FORMAT];
    int64_t total;
} header;

static void unlock(const int *log)
{
    flock(*log, LOCK_UN);
}

#define LOCKED(log, how) \
    G_GNUC_UNUSED __attribute__((cleanup(unlock))) int locked = (flock(log, how), log)

static int write_at(int log, const void *data, size_t size, off_t place)
{
    errno = ENOSPC; /* what a short write means */
    return pwrite(log, data, size, place) == (ssize_t)size ? 0 : -1;
}

static int set_total(int log, int64_t total)
{
    return write_at(log, &(header){ FORMAT, total }, sizeof(header), 0);
}

static int64_t get_total(int log)
{
    header head;
    errno = EBADMSG;
    bool is_sound = pread(log, &head, sizeof head, 0) == sizeof head &&
                    memcmp(head.format, FORMAT, sizeof FORMAT) == 0 && head.total >= 0;
    return is_sound ? head.total : -1;
}

/* Where a byte of the stream is in the file. Cuts `*size` to what follows it there. */
static off_t locate(int64_t offset, size_t *size)
{
    int64_t place = offset < FP_LOG_PART ? offset : FP_LOG_PART + (offset - FP_LOG_PART) % RING;
    *size = MIN(*size, (size_t)(FP_LOG_PART + RING - place));
    return (off_t)sizeof(header) + place;
}

int fp_log_create(void)
{
    fp_autoclose int log = openat(fp_state.scratch_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return log < 0 || set_total(log, 0) < 0 ? -1 : fp_take_fd(&log);
}

int fp_log_name(int log, int folder, const char *name)
{
    return linkat(AT_FDCWD, fp_name_of_fd(log).text, folder, name, AT_SYMLINK_FOLLOW);
}

int fp_log_append(int log, const char *data, size_t size)
{
    LOCKED(log, LOCK_EX);
    int64_t total = get_total(log);
    for (size_t done = 0; total >= 0 && done < size;) {
        size_t piece = MIN(size - done, LARGEST_WRITE);
        off_t place = locate(total, &piece);
        total += (int64_t)piece;
        if (write_at(log, data + done, piece, place) < 0 || set_total(log, total) < 0)
            return -1;
        done += piece;
    }
    return total < 0 ? -1 : 0;
}

int64_t fp_log_total(int log)
{
    LOCKED(log, LOCK_SH);
    return get_total(log);
}

GString *fp_log_read(int log, int64_t *offset, size_t most)
{
    LOCKED(log, LOCK_SH);
    int64_t total = get_total(log), tail = total - FP_LOG_PART, end = total;
    if (total < 0)
        return NULL;
    if (*offset >= FP_LOG_PART)
        *offset = MAX(*offset, tail);
    else if (tail > FP_LOG_PART)
        end = FP_LOG_PART;
    size_t size = MIN(most, (size_t)MAX(end - *offset, 0));
    g_autoptr(GString) text = g_string_set_size(g_string_new(NULL), size);
    for (size_t done = 0; done < size;) {
        size_t piece = size - done;
        off_t place = locate(*offset + (int64_t)done, &piece);
        errno = EBADMSG;
        if (pread(log, text->str + done, piece, place) != (ssize_t)piece)
            return NULL;
        done += piece;
    }
    return g_steal_pointer(&text);
}
