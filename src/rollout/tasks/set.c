#include "rollout/tasks/set.h"

#include "base/listing.h"
#include "base/units.h"

typedef struct {
    fp_task_set *set;
    fp_task_complaint *complain;
    const void *context;
} indexing;

static void free_entry(void *data)
{
    fp_task_entry *entry = data;
    g_free(entry->id);
    g_free(entry->folder);
    g_free(entry);
}

void fp_task_set_free(fp_task_set *set)
{
    g_hash_table_unref(set->by_id);
    g_ptr_array_unref(set->entries);
    fp_lines_close(&set->lines);
    g_free(set);
}

uint64_t fp_task_mark(const char *sha256)
{
    g_autofree char *start = g_strndup(sha256 ? sha256 : "", 2 * sizeof(uint64_t));
    return g_ascii_strtoull(start, NULL, 16);
}

/* Takes over the task. Without one, `fault` says why. */
static void add(const indexing *index, json_t *given, const char *place, fp_task_entry entry,
                fp_error *fault)
{
    fp_task_set *set = index->set;
    g_autoptr(json_t) task = given;
    const char *id = fp_text(task, "id");
    if (task && !g_hash_table_contains(set->by_id, id)) {
        entry.id = g_strdup(id);
        entry.folder = g_strdup(entry.folder);
        entry.index = set->entries->len;
        entry.position = entry.index + set->malformed;
        entry.mark = fp_task_mark(fp_text(task, "sha256"));
        g_ptr_array_add(set->entries, g_memdup2(&entry, sizeof entry));
        g_hash_table_insert(set->by_id, entry.id, set->entries->pdata[entry.index]);
        return;
    }
    if (task)
        fp_error_set(fault, FP_ALREADY_EXISTS, "an earlier task has the id '%s' too", id);
    fp_error_prefix(fault, "%s", place);
    if (set->malformed++ == 0)
        set->first_fault = *fault;
    if (index->complain)
        index->complain(index->context, fault->message);
}

static json_t *parse_line(const fp_lines *lines, const char *fallback_id, fp_error *err)
{
    if (!lines->is_too_long)
        return fp_task_from_line(lines->text->str, lines->text->len, fallback_id, err);
    fp_error_set(err, FP_TOO_LARGE, "a task may be %s at most; use --project for large files",
                 fp_format_size(FP_LARGEST_TASK).text);
    return NULL;
}

static int index_lines(const indexing *index, const char *path, fp_error *err)
{
    fp_lines *lines = &index->set->lines;
    g_autofree char *name = g_path_get_basename(path);
    int status = fp_lines_open(lines, path, FP_LARGEST_TASK, err);
    while (status >= 0 && (status = fp_lines_next(lines, err)) > 0) {
        g_autofree char *id = g_strdup_printf("line-%jd", (intmax_t)lines->number);
        g_autofree char *place = g_strdup_printf("%s:%jd", name, (intmax_t)lines->number);
        add(index, parse_line(lines, id, err), place, (fp_task_entry){ .offset = lines->offset },
            err);
    }
    return status;
}

/* Any one of its parts, so that a task which lacks the others is named and not passed over. */
static bool looks_like_task(const char *folder)
{
    static const char *const parts[] = { "task.toml", "instruction.md", "tests/test.sh" };
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *path = g_build_filename(folder, parts[i], NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return true;
    }
    return false;
}

static void add_folder(const indexing *index, const char *folder)
{
    fp_error fault;
    g_autofree char *name = g_path_get_basename(folder);
    add(index, fp_task_from_harbor(folder, &fault), name,
        (fp_task_entry){ .folder = (char *)folder }, &fault);
}

static int index_folders(const indexing *index, const char *path, fp_error *err)
{
    if (looks_like_task(path)) {
        add_folder(index, path);
        return 0;
    }
    g_autoptr(GPtrArray) names = fp_sorted_names(opendir(path));
    if (!names)
        return fp_fail_errno(err, "list %s", path);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *folder = g_build_filename(path, names->pdata[i], NULL);
        if (looks_like_task(folder))
            add_folder(index, folder);
    }
    return 0;
}

fp_task_set *fp_task_set_open(const char *path, fp_task_complaint *complain, const void *context,
                              fp_error *err)
{
    g_autoptr(fp_task_set) set = g_new0(fp_task_set, 1);
    set->entries = g_ptr_array_new_with_free_func(free_entry);
    set->by_id = g_hash_table_new(g_str_hash, g_str_equal);
    indexing index = { set, complain, context };
    if ((g_file_test(path, G_FILE_TEST_IS_DIR) ? index_folders : index_lines)(&index, path, err) <
        0)
        return NULL;
    if (set->entries->len > 0)
        return g_steal_pointer(&set);
    if (set->malformed > 0)
        fp_error_set(err, FP_INVALID_ARGS, "no task is sound: %.900s", set->first_fault.message);
    else
        fp_error_set(err, FP_INVALID_ARGS,
                     "%s holds no task; give JSON Lines, or Harbor task folders", path);
    return NULL;
}

const fp_task_entry *fp_task_set_find(const fp_task_set *set, const char *id, const char *sha256,
                                      fp_error *err)
{
    const fp_task_entry *entry = id ? g_hash_table_lookup(set->by_id, id) : NULL;
    if (!entry)
        fp_error_set(err, FP_NOT_FOUND, "there is no sound task '%.100s' among the tasks",
                     id ? id : "");
    else if (sha256 && entry->mark != fp_task_mark(sha256))
        fp_error_set(err, FP_CONFLICT, "the task '%s' has changed since it was attempted", id);
    else
        return entry;
    return NULL;
}

json_t *fp_task_set_load(fp_task_set *set, const fp_task_entry *entry, fp_error *err)
{
    g_autoptr(json_t) task = entry->folder ? fp_task_from_harbor(entry->folder, err) : NULL;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&set->lock);
    if (!entry->folder && fp_lines_at(&set->lines, entry->offset, err) > 0)
        task = parse_line(&set->lines, entry->id, err);
    if (task && fp_task_mark(fp_text(task, "sha256")) == entry->mark)
        return g_steal_pointer(&task);
    fp_error_set(err, FP_CONFLICT, "the task '%s' changed while it was in use", entry->id);
    return NULL;
}
