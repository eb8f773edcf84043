/*
 * Threads take batches of files from the walk, and only find out which of them match. Those are
 * read again in the walk's order, so results are sorted without being stored, and a page ends the
 * search.
 */
#include <dirent.h>
#include <errno.h>
#include <sched.h>

#include "inside/lines.h"
#include "inside/requests.h"
#include "inside/scanner.h"
#include "inside/walk.h"

enum {
    BATCH_SIZE = 16,
    MOST_THREADS = 12,
};

typedef struct {
    GPtrArray *paths;
    bool is_sifted;
} batch;

/* All but the first three members are guarded by `lock`. */
typedef struct {
    fp_find_request request;
    const fp_pattern *pattern;
    GMutex lock;
    fp_finder *finder;
    GQueue batches;
    fp_link *link;
    int64_t matches;
    bool more, failed;
    fp_error *err;
} search;

typedef struct {
    const char *path;
    fp_span text;
    fp_hit hit;
    int64_t number;
} match;

static bool continues_character(const char *at)
{
    return (*at & 0xc0) == 0x80;
}

/* Of a long line it sends the part around `focus`. */
static int send_line(const search *job, const match *found, fp_line_frame line, const char *start,
                     const char *focus)
{
    const char *end = fp_line_end(start, found->text.end);
    end -= end > start && end[-1] == '\r';
    if ((line.cut = end - start > FP_LONGEST_LINE)) {
        start += CLAMP(focus - start - FP_LONGEST_LINE / 4, 0, end - start - FP_LONGEST_LINE);
        for (int i = 0; i < 3 && continues_character(start); i++)
            start++;
        const char *line_end = end;
        end = start + MIN(end - start, FP_LONGEST_LINE);
        for (int i = 0; i < 3 && end < line_end && continues_character(end); i++)
            end--;
    }
    g_autofree char *text = g_strndup(start, end - start);
    return fp_link_send(job->link, FP_FRAME_LINE, &line, sizeof line,
                        FP_FRAME_STRINGS(found->path, text), job->err);
}

static int send_match(const search *job, const match *found)
{
    const char *start = found->hit.line;
    int64_t number = found->number, context = job->request.context;
    for (; number > MAX(found->number - context, 1); number--)
        start = fp_line_start(found->text.start, start - 1);
    for (;; number++) {
        fp_line_kind kind = number < found->number   ? FP_LINE_BEFORE
                            : number > found->number ? FP_LINE_AFTER
                                                     : FP_LINE_MATCH;
        if (send_line(job, found, (fp_line_frame){ kind, number }, start,
                      kind == FP_LINE_MATCH ? found->hit.at : start) < 0)
            return -1;
        const char *end = fp_line_end(start, found->text.end);
        if (number == found->number + context || found->text.end - end <= 1)
            return 0;
        start = end + 1;
    }
}

static int report_file(search *job, fp_scanner *scanner, const char *path)
{
    match found = { path, .number = 1 };
    if (fp_scanner_open(scanner, path, &found.text) < 0) {
        if (errno != ENOENT)
            fp_finder_note_unreadable(job->finder, path);
        return 0;
    }
    int status;
    for (const char *counted = found.text.start;
         (status = fp_scanner_next(scanner, &found.hit)) > 0; counted = found.hit.line) {
        found.number += fp_count_newlines(counted, found.hit.line);
        if ((job->more = job->matches == job->request.offset + job->request.limit))
            break;
        if (job->matches++ >= job->request.offset && send_match(job, &found) < 0)
            return -1;
        if (job->request.files_only)
            break;
    }
    return status >= 0 ? 0
                       : fp_fail(job->err, FP_TOO_LARGE,
                                 "the pattern backtracks too much in %s; avoid nested repeats such "
                                 "as (a+)+, or exclude that file",
                                 path);
}

static bool is_over(const search *job)
{
    return job->more || job->failed;
}

static void free_batch(void *element)
{
    g_ptr_array_unref(((batch *)element)->paths);
    g_free(element);
}

static void report_sifted(search *job, fp_scanner *scanner)
{
    for (batch *first; (first = g_queue_peek_head(&job->batches)) && first->is_sifted;) {
        for (guint i = 0; i < first->paths->len && !is_over(job); i++)
            job->failed = report_file(job, scanner, first->paths->pdata[i]) < 0;
        free_batch(g_queue_pop_head(&job->batches));
    }
}

/* Hands in a batch, if there is one, and takes the next. */
static batch *exchange(search *job, fp_scanner *scanner, batch *sifted)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&job->lock);
    if (sifted)
        sifted->is_sifted = true;
    report_sifted(job, scanner);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_full(BATCH_SIZE, g_free);
    for (fp_found found;
         !is_over(job) && paths->len < BATCH_SIZE && fp_finder_next(job->finder, &found);)
        if (found.type == DT_REG && !found.ignored)
            g_ptr_array_add(paths, g_strdup(found.path));
    if (paths->len == 0)
        return NULL;
    batch *next = g_memdup2(&(batch){ g_steal_pointer(&paths) }, sizeof *next);
    g_queue_push_tail(&job->batches, next);
    return next;
}

/* Keeps the files that match, and those that fail, which are explained in their turn. */
static void sift(batch *files, fp_scanner *scanner)
{
    fp_span text;
    fp_hit hit;
    for (guint i = files->paths->len; i-- > 0;)
        if (fp_scanner_open(scanner, files->paths->pdata[i], &text) == 0 &&
            fp_scanner_next(scanner, &hit) == 0)
            g_ptr_array_remove_index(files->paths, i);
}

static void *work(void *context)
{
    search *job = context;
    g_autoptr(fp_scanner) scanner = fp_scanner_new(job->pattern);
    for (batch *files = NULL; (files = exchange(job, scanner, files));)
        sift(files, scanner);
    return NULL;
}

static void work_together(search *job)
{
    cpu_set_t usable;
    GThread *helpers[MOST_THREADS];
    int wanted = sched_getaffinity(0, sizeof usable, &usable) < 0 ? 1 : CPU_COUNT(&usable);
    int count = 0;
    /* The sandbox's limit on processes may allow fewer. */
    while (count + 1 < MIN(wanted, MOST_THREADS) &&
           (helpers[count] = g_thread_try_new(NULL, work, job, NULL)))
        count++;
    work(job);
    while (count > 0)
        g_thread_join(helpers[--count]);
}

int fp_answer_search(fp_link *link, const fp_frame *request, fp_error *err)
{
    search job = { .link = link, .err = err };
    const char *text;
    g_autoptr(fp_finder) finder = fp_finder_new(request, &job.request, &text, err);
    g_autoptr(fp_pattern) pattern = finder ? fp_pattern_new(text, &job.request, err) : NULL;
    if (!pattern)
        return -1;
    job.finder = finder;
    job.pattern = pattern;
    work_together(&job);
    return job.failed ? -1 : fp_finder_finish(finder, link, job.more, err);
}
