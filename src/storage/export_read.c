#include "base/files.h"
#include "base/state.h"
#include "history/flush.h"
#include "history/query.h"
#include "history/tree.h"
#include "quota/history_size.h"
#include "sandbox/names.h"
#include "sandbox/records.h"
#include "storage/export.h"
#include "storage/layer_copy.h"

enum {
    LARGEST_MANIFEST = 64 << 20
};

struct fp_export {
    fp_unpacker *unpacker;
    json_t *manifest;
    fp_id *layers;
    size_t layer_count;
    fp_sandbox *sandbox;
};

static int refuse(const char *what, fp_error *err)
{
    return fp_fail(err, FP_CORRUPT, "the export is damaged: %s", what);
}

static size_t read_manifest_piece(void *buffer, size_t size, void *unpacker)
{
    fp_error ignored;
    return (size_t)fp_unpacker_read(unpacker, buffer, size, &ignored);
}

static int read_manifest(fp_export *export, fp_error *err)
{
    fp_archive_entry entry;
    int found = fp_unpacker_next(export->unpacker, &entry, err);
    if (found < 0)
        return -1;
    if (!found || !g_str_equal(entry.path, FP_EXPORT_MANIFEST))
        return fp_fail(err, FP_INVALID_ARGS, "that archive was not made by `forkpen export`");
    if (entry.size > LARGEST_MANIFEST)
        return fp_fail(err, FP_TOO_LARGE, "the export's history is larger than 64 MiB");
    json_int_t format;
    export->manifest = json_load_callback(read_manifest_piece, export->unpacker, 0, NULL);
    if (json_unpack(export->manifest, "{sI}", "format", &format) < 0)
        return refuse("it has no manifest", err);
    if (format != FP_EXPORT_FORMAT)
        return fp_fail(err, FP_UNSUPPORTED, "a newer forkpen made that export; upgrade this one");
    export->layer_count = json_array_size(json_object_get(export->manifest, "layers"));
    export->layers = g_new(fp_id, export->layer_count);
    for (size_t i = 0; i < export->layer_count; i++)
        export->layers[i] = fp_id_new();
    return 0;
}

fp_export *fp_export_open(int archive, fp_error *err)
{
    g_autoptr(fp_export) export = g_new0(fp_export, 1);
    export->unpacker = fp_unpacker_new(archive, (fp_archive_limits){ 0 }, err);
    return !export->unpacker || read_manifest(export, err) < 0 ? NULL : g_steal_pointer(&export);
}

const json_t *fp_export_manifest(const fp_export *export)
{
    return export->manifest;
}

void fp_export_free(fp_export *export)
{
    g_clear_pointer(&export->unpacker, fp_unpacker_free);
    json_decref(export->manifest);
    g_free(export->layers);
    g_free(export);
}

/* The layer of `layers/NUMBER/PATH`, or NULL. Moves `*path` to PATH. */
static const fp_id *layer_of(const fp_export *export, const char **path)
{
    static const char prefix[] = "layers/";
    char *end;
    if (!g_str_has_prefix(*path, prefix))
        return NULL;
    guint64 number = g_ascii_strtoull(*path + strlen(prefix), &end, 10);
    if (*end != '/' || number >= export->layer_count)
        return NULL;
    *path = end + 1;
    return &export->layers[number];
}

static int unpack_entry(fp_export *export, fp_archive_entry entry, fp_error *err)
{
    const fp_id *layer = layer_of(export, &entry.path);
    const fp_id *linked = entry.hard_link ? layer_of(export, &entry.hard_link) : layer;
    if (!layer || !linked || (entry.hard_link && !strchr(entry.hard_link, '/')))
        return refuse("it holds something that is in no layer", err);
    g_autofree char *source =
        entry.hard_link ? g_build_filename(linked->text, entry.hard_link, NULL) : NULL;
    entry.hard_link = source;
    return fp_layer_unpack(layer, export->unpacker, &entry, err);
}

static int unpack_layers(fp_export *export, fp_error *err)
{
    fp_archive_entry entry;
    int found;
    while ((found = fp_unpacker_next(export->unpacker, &entry, err)) > 0 &&
           !g_str_equal(entry.path, FP_EXPORT_END))
        if (unpack_entry(export, entry, err) < 0)
            return -1;
    if (found <= 0)
        return found < 0 ? -1 : refuse("it was cut short", err);
    if (fp_unpacker_next(export->unpacker, &entry, err) < 0) /* which reaches the checksum */
        return -1;
    return fp_unpacker_finish(export->unpacker, fp_state.layers_fd, err);
}

static const json_t *listed_layer(const fp_export *export, size_t number)
{
    return json_array_get(json_object_get(export->manifest, "layers"), number);
}

static bool is_base(const fp_export *export, size_t number)
{
    return json_is_true(json_object_get(listed_layer(export, number), "base"));
}

static int seal_layers(fp_export *export, fp_error *err)
{
    bool uses_git_tree = false;
    for (size_t i = 0; i < export->layer_count; i++)
        if (fp_layer_adopt(&export->layers[i], is_base(export, i), &uses_git_tree, err) < 0)
            return -1;
    if (uses_git_tree && !export->sandbox->settings->project.git_dir)
        return fp_fail(err, FP_CONFLICT,
                       "it was made in a linked git worktree or a submodule; import it in one");
    return 0;
}

/* Null gives an empty id. False for anything but that or a number below `bound`. */
static bool find_layer(const fp_export *export, const json_t *number, size_t bound, fp_id *layer)
{
    bool is_known = json_is_integer(number) && (size_t)json_integer_value(number) < bound;
    *layer = is_known ? export->layers[json_integer_value(number)] : (fp_id){ "" };
    return is_known || json_is_null(number);
}

static int add_layers(const fp_export *export, fp_error *err)
{
    /* A frozen sandbox has all its layers on one base. */
    bool has_base = is_base(export, 0);
    if (export->sandbox->settings->frozen && !has_base)
        return refuse("it has no copy of the project", err);
    for (size_t i = 0; i < export->layer_count; i++) {
        fp_id parent;
        if (!find_layer(export, json_object_get(listed_layer(export, i), "parent"), i, &parent) ||
            (is_base(export, i) ? *parent.text
                                : export->sandbox->settings->frozen && !*parent.text))
            return refuse("a layer lies on none", err);
        if (fp_tree_add(&export->layers[i], &parent, is_base(export, i), err) < 0 ||
            fp_execute(err, "INSERT INTO released VALUES (?)", "d", &export->layers[i]) < 0)
            return -1;
    }
    return 0;
}

static int add_step(const fp_export *export, json_t *step, json_int_t expected, fp_error *err)
{
    json_int_t number, time_us, returns_to;
    const char *tool, *command;
    int exit_code, overlapped, replaces_all, lost;
    json_t *layer;
    fp_id head;
    if (json_unpack(step, "{sI sI ss ss si sb so sb sI sb}", "number", &number, "time_us", &time_us,
                    "tool", &tool, "command", &command, "exit_code", &exit_code, "overlapped",
                    &overlapped, "layer", &layer, "replaces_all", &replaces_all, "returns_to",
                    &returns_to, "lost", &lost) < 0 ||
        number != expected || returns_to < -1 || returns_to >= number ||
        !find_layer(export, layer, export->layer_count, &head) ||
        (export->sandbox->settings->frozen && !*head.text))
        return refuse("a step is not in order", err);
    return fp_execute(err, "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, -1), ?)",
                      "diitbifdfif", &export->sandbox->id, (int64_t)number, (int64_t)time_us, tool,
                      command, (int64_t)exit_code, overlapped, &head, replaces_all,
                      (int64_t)returns_to, lost);
}

static int add_steps(const fp_export *export, fp_error *err)
{
    json_t *steps = json_object_get(export->manifest, "steps");
    const json_t *first = json_object_get(json_array_get(steps, 0), "number");
    json_int_t start = json_is_integer(first) && json_integer_value(first) == 0 ? 0 : 1;
    /* It lay on the host's project, and now lies on the copy of that. */
    if (start == 1 && is_base(export, 0) &&
        fp_execute(err, "INSERT INTO steps VALUES (?, 0, ?, 'import', ?, 0, 0, ?, 0, NULL, 0)",
                   "dibd", &export->sandbox->id, g_get_real_time(), "(frozen)",
                   &export->layers[0]) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (add_step(export, json_array_get(steps, i), start + (json_int_t)i, err) < 0)
            return -1;
    return 0;
}

static int add_snapshots(const fp_export *export, fp_error *err)
{
    size_t i;
    json_t *snapshot;
    json_array_foreach (json_object_get(export->manifest, "snapshots"), i, snapshot) {
        json_int_t step, time_us;
        const char *name;
        int automatic;
        if (json_unpack(snapshot, "{ss sI sI sb}", "name", &name, "step", &step, "time_us",
                        &time_us, "automatic", &automatic) < 0 ||
            !g_ascii_isalpha(*name) || fp_name_check(name, err) < 0)
            return refuse("a snapshot has no proper name", err);
        if (fp_execute(err,
                       "INSERT OR IGNORE INTO snapshots (sandbox, sandbox_name, name, step, head, "
                       "time_us, automatic, project, settings, tenant) SELECT id, name, ?2, ?3, "
                       "(SELECT head FROM steps WHERE sandbox = ?1 AND number <= max(?3, 0) ORDER "
                       "BY number DESC), ?4, ?5, project, settings, nullif(tenant, '') "
                       "FROM sandboxes WHERE id = ?1",
                       "dtiif", &export->sandbox->id, name, (int64_t)step, (int64_t)time_us,
                       automatic) < 0)
            return -1;
    }
    return 0;
}

static int add_rows(void *context, fp_error *err)
{
    const fp_export *export = context;
    return fp_records_save(export->sandbox, err) < 0 || add_layers(export, err) < 0 ||
                   add_steps(export, err) < 0 || add_snapshots(export, err) < 0
               ? -1
               : 0;
}

int fp_export_load(fp_export *export, fp_sandbox *held, fp_error *err)
{
    export->sandbox = held;
    held->state = FP_STOPPED;
    if (unpack_layers(export, err) < 0 || seal_layers(export, err) < 0 ||
        fp_db_transaction(add_rows, export, err) < 0) {
        for (size_t i = 0; i < export->layer_count; i++)
            fp_remove_tree(fp_state.layers_fd, export->layers[i].text);
        return -1;
    }
    if (held->settings->owner.tenant)
        fp_history_size_forget(held->settings->owner.tenant);
    fp_flush_soon();
    fp_flush_after(0);
    return fp_sandbox_reload_layers(held, err) < 0 || fp_flush_state(held->layers, err) < 0
               ? -1
               : fp_db_sync(err);
}
