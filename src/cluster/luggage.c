#include "cluster/luggage.h"

#include <unistd.h>

#include "base/archive.h"
#include "cluster/documents.h"
#include "cluster/rows.h"
#include "database/cipher.h"
#include "database/db.h"
#include "rollout/episode.h"

#define OF_ITS_TASKS "IN (SELECT id FROM tasks WHERE sandbox = :id)"

typedef struct {
    const char *name, *select, *restore;
} table;

/* A request with a fork or an effect names what only this member has, so its task makes it again.
 */
static const table tables[] = {
    { "tasks", "SELECT * FROM tasks WHERE sandbox = :id",
      "INSERT INTO tasks VALUES (:id, :sandbox, :tenant, :title, :created_us, :state, :progress, "
      ":last_event, :bytes, :brief)" },
    { "task_steps", "SELECT * FROM task_steps WHERE task " OF_ITS_TASKS,
      "INSERT INTO task_steps VALUES (:task, :position, :record, :spec)" },
    { "task_events", "SELECT * FROM task_events WHERE task " OF_ITS_TASKS,
      "INSERT INTO task_events VALUES (:task, :seq, :event)" },
    { "approvals",
      "SELECT * FROM approvals WHERE fork IS NULL AND effect IS NULL AND id IN (SELECT record ->> "
      "'approval_id' FROM task_steps WHERE task " OF_ITS_TASKS ")",
      "INSERT INTO approvals VALUES (:id, :key, :state, :realm, :sandbox, :fork, :created_us, "
      ":lasts_us, :expires_us, :always_s, :reason, :request, :effect, :shown)" },
};

static int go_to(const fp_archive *archive, const char *part, fp_error *err)
{
    off_t offset = json_integer_value(json_object_get(archive->facts, part));
    return lseek(archive->file, offset, SEEK_SET) < 0 ? fp_fail_errno(err, "seek in an archive")
                                                      : 0;
}

static off_t begin_part(fp_archive *archive, const char *part)
{
    off_t end = lseek(archive->file, 0, SEEK_END);
    json_object_set_new(archive->facts, part, json_integer(end));
    return end;
}

typedef struct {
    fp_packer *packer;
    const char *table;
} row_packing;

/* Each is an entry named after its table: together they can be too large for memory. */
static int pack_row(void *context, json_t *row, fp_error *err)
{
    const row_packing *into = context;
    g_autofree char *text = fp_json_text(row, JSON_COMPACT);
    g_autoptr(GBytes) sealed = fp_cipher_seal(text, into->table, err);
    return sealed
               ? fp_packer_add_data(into->packer, into->table, 0600, g_bytes_get_data(sealed, NULL),
                                    g_bytes_get_size(sealed), err)
               : -1;
}

static int pack_tasks(void *context, fp_error *err)
{
    fp_archive *archive = context;
    g_autoptr(fp_packer) packer =
        go_to(archive, "tasks_at", err) < 0 ? NULL : fp_packer_new(archive->file, FP_TAR_ZST, err);
    for (size_t i = 0; packer && i < G_N_ELEMENTS(tables); i++)
        if (fp_rows_each(tables[i].select, archive->facts, pack_row,
                         &(row_packing){ packer, tables[i].name }, err) < 0)
            return -1;
    return packer ? fp_packer_finish(packer, err) : -1;
}

static int pack_episode(const fp_id *sandbox, fp_archive *archive, fp_error *err)
{
    json_t *task = fp_episode_recall(sandbox, err);
    if (!task)
        return err->code == FP_NOT_FOUND ? 0 : -1;
    json_object_set_new(archive->facts, "episode", task);
    if (!fp_text_in(task, "folder"))
        return 0;
    off_t end = begin_part(archive, "tests_at");
    if (fp_episode_pack_tests(task, archive->file, err) == 0)
        return 0;
    /* That must not cost the sandbox. Grading looks for them where they were, and says so. */
    json_object_del(archive->facts, "tests_at");
    return ftruncate(archive->file, end) < 0 ? fp_fail_errno(err, "shorten an archive") : 0;
}

int fp_luggage_pack(const fp_id *sandbox, fp_archive *archive, fp_error *err)
{
    int has_tasks = fp_db_run("SELECT 1 FROM tasks WHERE sandbox = ?", sandbox->text, err);
    if (has_tasks < 0 || pack_episode(sandbox, archive, err) < 0)
        return -1;
    if (!has_tasks)
        return 0;
    begin_part(archive, "tasks_at");
    return fp_db_transaction(pack_tasks, archive, err);
}

static int restore_row(fp_unpacker *unpacker, const fp_archive_entry *entry, const table *into,
                       fp_error *err)
{
    size_t size = (size_t)entry->size, filled = 0;
    g_autofree char *sealed = g_malloc(size);
    ssize_t got = 0;
    while (filled < size &&
           (got = fp_unpacker_read(unpacker, sealed + filled, size - filled, err)) > 0)
        filled += (size_t)got;
    g_autofree char *text =
        got < 0 ? NULL : fp_cipher_open(sealed, filled, into->name, "a task", err);
    g_autoptr(json_t) row = text ? json_loads(text, 0, NULL) : NULL;
    return text ? fp_rows_change(into->restore, row, err) : -1;
}

static int unpack_tasks(void *context, fp_error *err)
{
    const fp_archive *archive = context;
    fp_archive_entry entry;
    g_autoptr(fp_unpacker) unpacker =
        go_to(archive, "tasks_at", err) < 0
            ? NULL
            : fp_unpacker_new(archive->file, (fp_archive_limits){ .max_entries = INT64_MAX }, err);
    int status = -1;
    while (unpacker && (status = fp_unpacker_next(unpacker, &entry, err)) > 0)
        for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
            if (g_str_equal(entry.path, tables[i].name) &&
                restore_row(unpacker, &entry, &tables[i], err) < 0)
                return -1;
    return status;
}

int fp_luggage_unpack(const fp_id *sandbox, fp_archive *archive, fp_error *err)
{
    json_t *task = json_object_get(archive->facts, "episode");
    if (json_object_get(archive->facts, "tests_at") &&
        (go_to(archive, "tests_at", err) < 0 ||
         fp_episode_unpack_tests(sandbox, task, archive->file, err) < 0))
        return -1;
    if (task && fp_episode_store(sandbox, task, err) < 0)
        return -1;
    return json_object_get(archive->facts, "tasks_at")
               ? fp_db_transaction(unpack_tasks, archive, err)
               : 0;
}
