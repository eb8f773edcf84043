/*
 * Models write "\n" whatever a file uses. So unless `old` spells out a carriage return, it is
 * looked for in a copy that has "\n" for each "\r\n", and `new` takes the line endings that it
 * replaces.
 */
#include <string.h>

#include "base/files.h"
#include "base/units.h"
#include "inside/draft.h"
#include "inside/lines.h"
#include "inside/open.h"
#include "inside/requests.h"

enum {
    LARGEST_FILE = 256 << 20
};

typedef struct {
    const char *path;
    fp_edit_request request;
    const GString *old, *new, *file;
    const GString *searched; /* `file`, or the copy */
    bool adapts;             /* the newlines of `new` */
    int64_t new_lines, kept_lines;
    size_t searched_at, file_at; /* the same place in both */
    const char *next_newline;    /* in the file, after the latest occurrence; or its end */
    const char *last_newline;    /* in the file */
} edit;

static const char *end_of(const GString *text)
{
    return text->str + text->len;
}

static bool holds(const GString *text, const char *part)
{
    return memmem(text->str, text->len, part, strlen(part)) != NULL;
}

static bool is_crlf_at(const GString *text, size_t at)
{
    return text->str[at] == '\r' && text->str[at + 1] == '\n';
}

static GString *with_bare_newlines(const GString *text)
{
    GString *bare = g_string_sized_new(text->len);
    for (size_t i = 0; i < text->len; i++)
        if (!is_crlf_at(text, i))
            g_string_append_c(bare, text->str[i]);
    return bare;
}

static const char *find_from(const edit *job, const char *from)
{
    return memmem(from, end_of(job->searched) - from, job->old->str, job->old->len);
}

/* Where a place in the searched text is in the file. Places must come in order. */
static const char *in_file(edit *job, const char *place)
{
    if (job->searched == job->file)
        return place;
    for (; job->searched->str + job->searched_at < place; job->searched_at++)
        job->file_at += 1 + is_crlf_at(job->file, job->file_at);
    return job->file->str + job->file_at;
}

static fp_edit_done count_occurrences(const edit *job)
{
    fp_edit_done found = { 0 };
    const char *first = find_from(job, job->searched->str);
    for (const char *at = first, *next; at; at = next) {
        if (found.count < FP_EDIT_LINES_NAMED)
            found.lines[found.count] = 1 + fp_count_newlines(job->searched->str, at);
        found.count++;
        next = find_from(job, at + job->old->len);
        /* Two that overlap are ambiguous too. */
        if (!next && at == first && !job->request.all)
            next = find_from(job, at + 1);
    }
    return found;
}

/* How many newlines lie in the end that `old` and `new` share. */
static int64_t count_kept_lines(const GString *old, const GString *new)
{
    size_t most = MIN(old->len, new->len), prefix = 0, suffix = 0;
    while (prefix < most && old->str[prefix] == new->str[prefix])
        prefix++;
    while (prefix + suffix < most && *(end_of(old) - suffix - 1) == *(end_of(new) - suffix - 1))
        suffix++;
    return fp_count_newlines(end_of(new) - suffix, end_of(new));
}

/* A bool for each newline from `start` to `end`, or else for the nearest: whether it is CRLF. */
static GByteArray *endings_in(edit *job, const char *start, const char *end)
{
    GByteArray *endings = g_byte_array_new();
    const GString *file = job->file;
    for (const char *at = start; (at = memchr(at, '\n', end - at)); at++)
        g_byte_array_append(endings, &(guint8){ at > start && at[-1] == '\r' }, 1);
    if (endings->len > 0)
        return endings;
    if (job->next_newline < end) {
        const char *next = memchr(end, '\n', end_of(file) - end);
        job->next_newline = next ? next : end_of(file);
    }
    const char *nearest = job->next_newline < end_of(file) ? job->next_newline : job->last_newline;
    return g_byte_array_append(endings, &(guint8){ nearest > file->str && nearest[-1] == '\r' }, 1);
}

static void write_adapted(edit *job, const char *start, const char *end, FILE *out)
{
    g_autoptr(GByteArray) endings = endings_in(job, start, end);
    const char *rest = job->new->str;
    for (int64_t line = 0; line < job->new_lines; line++) {
        const char *newline = memchr(rest, '\n', end_of(job->new) - rest);
        int64_t left = job->new_lines - line;
        int64_t model = left <= job->kept_lines ? endings->len - left : MIN(line, endings->len - 1);
        fwrite(rest, 1, newline - rest, out);
        fputs(endings->data[model] ? "\r\n" : "\n", out);
        rest = newline + 1;
    }
    fwrite(rest, 1, end_of(job->new) - rest, out);
}

static void write_edited(edit *job, FILE *out)
{
    const char *copied = job->file->str;
    for (const char *at = job->searched->str; !ferror(out) && (at = find_from(job, at));) {
        const char *start = in_file(job, at);
        fwrite(copied, 1, start - copied, out);
        at += job->old->len;
        copied = in_file(job, at);
        if (job->adapts)
            write_adapted(job, start, copied, out);
        else
            fwrite(job->new->str, 1, job->new->len, out);
    }
    fwrite(copied, 1, end_of(job->file) - copied, out);
}

static bool is_same_version(const struct stat *a, const struct stat *b)
{
    return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static int save(edit *job, const struct stat *as_read, fp_error *err)
{
    struct stat now;
    g_autoptr(fp_draft) draft = fp_draft_new(job->path, err);
    if (!draft)
        return -1;
    g_autoptr(FILE) out = fdopen(dup(draft->file), "w");
    if (out)
        write_edited(job, out);
    if (!out || fflush(out) != 0 || ferror(out))
        return fp_fail_errno(err, "write %s", job->path);
    if (stat(job->path, &now) < 0 || !is_same_version(as_read, &now))
        return fp_fail(err, FP_CONFLICT, "%s changed during the edit; read it and try again",
                       job->path);
    return fp_draft_commit(draft, &(fp_write_request){ FP_WRITE_WHOLE, -1 }, err) < 0 ? -1 : 0;
}

static int explain_absence(const edit *job, fp_error *err)
{
    const GString *text = job->searched;
    if (holds(job->old, "\xef\xbf\xbd") && !g_utf8_validate_len(text->str, text->len, NULL))
        return fp_fail(err, FP_NOT_FOUND,
                       "`old` is not in %s, which has bytes that are not UTF-8; leave out the "
                       "U+FFFD that stands for them, or pass encoding base64",
                       job->path);
    if (holds(job->old, "\n") && holds(text, "\r") && !holds(text, "\n"))
        return fp_fail(err, FP_NOT_FOUND, "the lines of %s end with \\r alone; write that for \\n",
                       job->path);
    const char *start = job->old->str + strspn(job->old->str, " \t\r\n");
    g_autofree char *first = g_strchomp(g_strndup(start, strcspn(start, "\r\n")));
    const char *similar = *first ? memmem(text->str, text->len, first, strlen(first)) : NULL;
    if (similar)
        return fp_fail(err, FP_NOT_FOUND,
                       "`old` is not in %s, though its first line is at line %" G_GINT64_FORMAT
                       "; read from there and copy the text exactly, with its tabs and spaces",
                       job->path, 1 + fp_count_newlines(text->str, similar));
    return fp_fail(err, FP_NOT_FOUND, "`old` is not in %s; read the file and copy the text exactly",
                   job->path);
}

static GString *load(const edit *job, struct stat *st, fp_error *err)
{
    fp_autoclose int fd = fp_open_named(job->path, st, err);
    if (fd < 0)
        return NULL;
    g_autoptr(GString) text = st->st_size > LARGEST_FILE ? NULL : fp_read_all(fd, LARGEST_FILE);
    if (st->st_size > LARGEST_FILE)
        fp_error_set(err, FP_TOO_LARGE, "%s is over %s; use a command such as sed", job->path,
                     fp_format_size(LARGEST_FILE).text);
    else if (!text)
        fp_error_set_errno(err, "read %s", job->path);
    else if (!job->request.binary && fp_is_utf16(text->str, text->len))
        fp_error_set(err, FP_UNSUPPORTED,
                     "%s is UTF-16; convert it with iconv, or pass its bytes with encoding base64",
                     job->path);
    else
        return g_steal_pointer(&text);
    return NULL;
}

static int carry_out(edit job, fp_edit_done *done, fp_error *err)
{
    struct stat st;
    G_GNUC_UNUSED fp_autoclose int turn = fp_take_turn(job.path);
    g_autoptr(GString) file = load(&job, &st, err);
    if (!file)
        return -1;
    bool is_loose = !job.request.binary && !holds(job.old, "\r") && holds(file, "\r\n");
    g_autoptr(GString) bare = is_loose ? with_bare_newlines(file) : NULL;
    job.file = file;
    job.searched = bare ? bare : file;
    job.adapts = is_loose && !holds(job.new, "\r");
    job.new_lines = fp_count_newlines(job.new->str, end_of(job.new));
    job.kept_lines = count_kept_lines(job.old, job.new);
    job.next_newline = file->str;
    job.last_newline = memrchr(file->str, '\n', file->len);
    *done = count_occurrences(&job);
    if (done->count == 0)
        return explain_absence(&job, err);
    return done->count <= job.request.most ? save(&job, &st, err) : 0;
}

int fp_answer_edit(fp_link *link, const fp_frame *request, fp_error *err)
{
    edit job = { 0 };
    fp_edit_done done;
    if (fp_frame_open(request, FP_FRAME_EDIT, &job.request, sizeof job.request, &job.path, 1, err) <
        0)
        return -1;
    g_autoptr(GString) old = fp_link_receive_content(link, LARGEST_FILE, err);
    g_autoptr(GString) new = old ? fp_link_receive_content(link, LARGEST_FILE, err) : NULL;
    job.old = old;
    job.new = new;
    return !new || carry_out(job, &done, err) < 0
               ? -1
               : fp_link_send(link, FP_FRAME_DONE, &done, sizeof done, NULL, err);
}
