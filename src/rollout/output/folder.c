#include "rollout/output/folder.h"

#include <sys/file.h>

#include "drive/feed.h"
#include "history/query.h"

#define SETTINGS "run.json"
#define SUMMARY "summary.json"
#define SPARE ".trajectories.new"

enum {
    SETTINGS_FORMAT = 1,
    LARGEST_SETTINGS = 16 << 20,
};

/* The folders that this server has locked. */
static struct {
    GMutex lock;
    GCond released;
    GList *folders;
} held;

static bool is_being_left(const char *path)
{
    for (const GList *link = held.folders; link; link = link->next) {
        const fp_run_folder *other = link->data;
        if (g_str_equal(other->path, path) && fp_caller_is_gone(other->caller))
            return true;
    }
    return false;
}

static bool take(fp_run_folder *folder)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&held.lock);
    while (is_being_left(folder->path))
        g_cond_wait(&held.released, &held.lock);
    if (flock(folder->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return false;
    held.folders = g_list_prepend(held.folders, folder);
    return true;
}

static void release(fp_run_folder *folder)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&held.lock);
    held.folders = g_list_remove(held.folders, folder);
    fp_close(&folder->fd);
    g_cond_broadcast(&held.released);
}

static bool has(const fp_run_folder *folder, const char *name)
{
    return faccessat(folder->fd, name, F_OK, 0) == 0;
}

/* Other programs write files of these names too. */
static int require_own_files(const fp_run_folder *folder, fp_error *err)
{
    g_autoptr(json_t) settings = fp_run_settings(folder->path, err);
    bool has_other_summary =
        has(folder, SUMMARY) && !has(folder, SETTINGS) && !has(folder, FP_TRAJECTORIES);
    if (settings && !has_other_summary)
        return 0;
    return fp_fail(err, FP_CONFLICT,
                   "%.300s/%s is not one that this forkpen wrote; move it away, or choose another "
                   "--out",
                   folder->path, settings ? SUMMARY : SETTINGS);
}

fp_run_folder *fp_run_folder_open(const char *path, const fp_caller *caller, fp_error *err)
{
    g_autoptr(fp_run_folder) folder = g_new0(fp_run_folder, 1);
    *folder = (fp_run_folder){ NULL, -1, -1, DEFFILEMODE & ~caller->umask, .caller = caller };
    if (g_mkdir_with_parents(path, (int)(ACCESSPERMS & ~caller->umask)) < 0 ||
        !(folder->path = realpath(path, NULL)) ||
        (folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        fp_error_set_errno(err, "make the folder %s", path);
    else if (!take(folder))
        fp_error_set(err, FP_CONFLICT,
                     "another rollout is writing to %s; give this one its own --out", path);
    else if (require_own_files(folder, err) == 0)
        return g_steal_pointer(&folder);
    return NULL;
}

void fp_run_folder_close(fp_run_folder *folder)
{
    fp_close(&folder->trajectories);
    release(folder);
    g_free(folder->path);
    g_free(folder);
}

int fp_run_folder_write(const fp_run_folder *folder, const char *name, const char *text,
                        fp_error *err)
{
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    g_autoptr(GError) failure = NULL;
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT,
                                    (int)folder->mode, &failure)
               ? 0
               : fp_fail(err, FP_UNAVAILABLE, "%s", failure->message);
}

static int write_json(const fp_run_folder *folder, const char *name, json_t *value, fp_error *err)
{
    g_autofree char *text = fp_json_text(value, JSON_INDENT(2));
    g_autofree char *whole = g_strconcat(text, "\n", NULL);
    return fp_run_folder_write(folder, name, whole, err);
}

json_t *fp_run_settings(const char *folder, fp_error *err)
{
    g_autofree char *path = g_build_filename(folder, SETTINGS, NULL);
    g_autoptr(GString) text = fp_read_file(AT_FDCWD, path, LARGEST_SETTINGS);
    if (!text && errno == ENOENT)
        return json_object();
    g_autoptr(json_t) stored = text ? json_loads(text->str, 0, NULL) : NULL;
    json_t *settings = json_object_get(stored, "settings");
    if (json_is_object(settings) && fp_number(stored, "format", 0) == SETTINGS_FORMAT)
        return json_incref(settings);
    fp_error_set(err, FP_CORRUPT, "%s is damaged, or from a newer forkpen", path);
    return NULL;
}

/* The tasks may have moved: each record has its task's hash. */
static int require_same(const fp_run_folder *folder, json_t *settings, fp_error *err)
{
    g_autoptr(json_t) before = fp_run_settings(folder->path, err);
    if (json_object_size(before) == 0)
        return before ? 0 : -1;
    g_autoptr(json_t) names = json_copy(before);
    const char *name;
    json_t *value;
    json_object_update(names, settings);
    json_object_del(names, "tasks");
    json_object_foreach (names, name, value) {
        json_t *then = json_object_get(before, name), *now = json_object_get(settings, name);
        g_autofree char *was = then ? fp_json_text(then, JSON_SORT_KEYS) : g_strdup("unset");
        g_autofree char *is = now ? fp_json_text(now, JSON_SORT_KEYS) : g_strdup("unset");
        if (!g_str_equal(was, is))
            return fp_fail(err, FP_CONFLICT,
                           "%.300s holds a run whose %s was %.200s; repeat that to resume it, or "
                           "choose another --out",
                           folder->path, name, was);
    }
    return 0;
}

typedef struct {
    GArray *dropped; /* the numbers of lines, rising */
    bool any_stands, needs_rewrite;
} survey;

static int survey_records(const fp_run_folder *folder, fp_record_judge *judge, void *context,
                          survey *found, fp_error *err)
{
    g_auto(fp_lines) lines = { 0 };
    int status = fp_records_open(&lines, folder->path, err);
    while (status >= 0 && (status = fp_lines_next(&lines, err)) > 0) {
        g_autoptr(json_t) head = NULL;
        status = fp_record_parse(&lines, false, &head, err);
        if (status > 0)
            status = judge(context, head, err);
        if (status == 0)
            g_array_append_val(found->dropped, lines.number);
        found->any_stands |= status > 0;
        found->needs_rewrite |= status == 0 || !lines.has_newline;
    }
    return status;
}

static int rewrite(const fp_run_folder *folder, const GArray *dropped, fp_error *err)
{
    g_auto(fp_lines) lines = { 0 };
    fp_autoclose int spare = openat(
        folder->fd, SPARE, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, folder->mode);
    int status = spare < 0 ? fp_fail_errno(err, "write in %s", folder->path)
                           : fp_records_open(&lines, folder->path, err);
    for (guint next = 0; status >= 0 && (status = fp_lines_next(&lines, err)) > 0;) {
        g_string_append_c(lines.text, '\n');
        if (next < dropped->len && g_array_index(dropped, int64_t, next) == lines.number)
            next++;
        else if (fp_write_all(spare, lines.text->str, lines.text->len) < 0)
            status = fp_fail_errno(err, "write in %s", folder->path);
    }
    if (status == 0 &&
        (fsync(spare) < 0 || renameat(folder->fd, SPARE, folder->fd, FP_TRAJECTORIES) < 0))
        status = fp_fail_errno(err, "replace " FP_TRAJECTORIES);
    unlinkat(folder->fd, SPARE, 0);
    return status;
}

static int open_for_adding(fp_run_folder *folder, fp_error *err)
{
    fp_close(&folder->trajectories);
    folder->trajectories =
        openat(folder->fd, FP_TRAJECTORIES,
               O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, folder->mode);
    return folder->trajectories < 0 ? fp_fail_errno(err, "write %s/" FP_TRAJECTORIES, folder->path)
                                    : 0;
}

int fp_run_folder_resume(fp_run_folder *folder, json_t *settings, fp_record_judge *judge,
                         void *context, fp_error *err)
{
    g_autoptr(GArray) dropped = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(json_t) stored =
        json_pack("{si sO}", "format", SETTINGS_FORMAT, "settings", settings);
    survey found = { dropped };
    if (open_for_adding(folder, err) < 0 ||
        survey_records(folder, judge, context, &found, err) < 0 ||
        (found.any_stands && require_same(folder, settings, err) < 0) ||
        (found.needs_rewrite &&
         (rewrite(folder, dropped, err) < 0 || open_for_adding(folder, err) < 0)) ||
        write_json(folder, SETTINGS, stored, err) < 0)
        return -1;
    unlinkat(folder->fd, SUMMARY, 0);
    return fp_execute(err, "INSERT OR REPLACE INTO rollouts VALUES (?, ?)", "bi", folder->path,
                      g_get_real_time());
}

int fp_run_folder_add(fp_run_folder *folder, const GString *line, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&folder->lock);
    if (fp_write_all(folder->trajectories, line->str, line->len) == 0)
        return 0;
    fp_error_set_errno(err, "write %s/" FP_TRAJECTORIES, folder->path);
    fp_close(&folder->trajectories); /* Only the last line may be torn. */
    return -1;
}

int fp_run_folder_finish(fp_run_folder *folder, json_t *summary, fp_error *err)
{
    return fdatasync(folder->trajectories) < 0
               ? fp_fail_errno(err, "write %s/" FP_TRAJECTORIES, folder->path)
               : write_json(folder, SUMMARY, summary, err);
}

json_t *fp_runs_list(fp_error *err)
{
    g_autoptr(json_t) runs = json_array();
    g_autoptr(fp_query) query =
        fp_query_new("SELECT folder, started_us FROM rollouts ORDER BY 2 DESC LIMIT 200", err);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0)
        json_array_append_new(runs,
                              json_pack("{so so}", "out", fp_json_bytes(fp_query_text(query, 0)),
                                        "started", fp_json_time(sqlite3_column_int64(query, 1))));
    g_clear_pointer(&query, fp_query_free);
    for (size_t i = json_array_size(runs); i-- > 0;) {
        g_autofree char *file =
            g_build_filename(fp_text(json_array_get(runs, i), "out"), FP_TRAJECTORIES, NULL);
        if (!g_file_test(file, G_FILE_TEST_EXISTS))
            json_array_remove(runs, i);
    }
    return status < 0 ? NULL : g_steal_pointer(&runs);
}
