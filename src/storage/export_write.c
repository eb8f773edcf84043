#include "history/query.h"
#include "storage/export.h"
#include "storage/layer_copy.h"

typedef struct {
    GArray *ids;     /* each after its parent */
    json_t *numbers; /* by id; "" is the state with no layer */
    json_t *list;    /* for the manifest */
} numbering;

static json_t *number_of(const numbering *layers, fp_query *query, int column)
{
    return json_object_get(layers->numbers, fp_query_id(query, column).text);
}

static void add_layer(numbering *layers, fp_id id, const char *known_as, json_t *parent,
                      bool is_import)
{
    json_object_set_new(layers->numbers, known_as, json_integer(layers->ids->len));
    json_array_append_new(layers->list, json_pack("{sO? sb}", "parent", parent, "base", is_import));
    g_array_append_val(layers->ids, id);
}

static int number_layers(const fp_id *sandbox, numbering *layers, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "WITH RECURSIVE used(id) AS (SELECT head FROM steps WHERE sandbox = ? UNION "
        "SELECT parent FROM layers JOIN used USING (id)) "
        "SELECT id, parent, id IS import FROM layers JOIN used USING (id) ORDER BY depth",
        "d", sandbox);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0) {
        fp_id id = fp_query_id(query, 0);
        add_layer(layers, id, id.text, number_of(layers, query, 1), sqlite3_column_int(query, 2));
    }
    return status;
}

static json_t *list_steps(const fp_id *sandbox, const numbering *layers, fp_error *err)
{
    g_autoptr(json_t) steps = json_array();
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "SELECT number, time_us, tool, command, exit_code, overlapped, head, replaces_all, "
        "ifnull(returns_to, -1), lost FROM steps WHERE sandbox = ? ORDER BY number",
        "d", sandbox);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0)
        json_array_append_new(
            steps,
            json_pack("{sI sI so so si sb sO? sb sI sb}", "number", sqlite3_column_int64(query, 0),
                      "time_us", sqlite3_column_int64(query, 1), "tool",
                      fp_json_bytes(fp_query_text(query, 2)), "command",
                      fp_json_bytes(fp_query_text(query, 3)), "exit_code",
                      sqlite3_column_int(query, 4), "overlapped", sqlite3_column_int(query, 5),
                      "layer", number_of(layers, query, 6), "replaces_all",
                      sqlite3_column_int(query, 7), "returns_to", sqlite3_column_int64(query, 8),
                      "lost", sqlite3_column_int(query, 9)));
    return status < 0 ? NULL : g_steal_pointer(&steps);
}

static json_t *list_snapshots(const fp_id *sandbox, fp_error *err)
{
    g_autoptr(json_t) snapshots = json_array();
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "SELECT name, step, time_us, automatic FROM snapshots WHERE sandbox = ? ORDER BY rowid",
        "d", sandbox);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0)
        json_array_append_new(snapshots, json_pack("{so sI sI sb}", "name",
                                                   fp_json_bytes(fp_query_text(query, 0)), "step",
                                                   sqlite3_column_int64(query, 1), "time_us",
                                                   sqlite3_column_int64(query, 2), "automatic",
                                                   sqlite3_column_int(query, 3)));
    return status < 0 ? NULL : g_steal_pointer(&snapshots);
}

static char *write_manifest(const fp_sandbox *held, numbering *layers, fp_error *err)
{
    const fp_settings *settings = held->settings;
    if (number_layers(&held->id, layers, err) < 0)
        return NULL;
    g_autoptr(json_t) steps = list_steps(&held->id, layers, err);
    g_autoptr(json_t) snapshots = steps ? list_snapshots(&held->id, err) : NULL;
    if (!snapshots)
        return NULL;
    json_t *image = settings->image.digest ? json_pack("{so ss}", "reference",
                                                       fp_json_bytes(settings->image.reference),
                                                       "digest", settings->image.digest)
                                           : NULL;
    g_autoptr(json_t) manifest =
        json_pack("{si ss sb so* sO sO sO}", "format", FP_EXPORT_FORMAT, "name", held->name,
                  "has_project", settings->project.path != NULL, "image", image, "layers",
                  layers->list, "steps", steps, "snapshots", snapshots);
    return fp_json_text(manifest, JSON_COMPACT);
}

int fp_export_write(const fp_sandbox *held, const fp_id *base, int archive, fp_error *err)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(fp_id));
    g_autoptr(json_t) numbers = json_object(), list = json_array();
    numbering layers = { ids, numbers, list };
    if (base)
        add_layer(&layers, *base, "", NULL, true);
    g_autofree char *manifest = write_manifest(held, &layers, err);
    g_autoptr(fp_packer) packer = manifest ? fp_packer_new(archive, FP_TAR_ZST, err) : NULL;
    if (!packer ||
        fp_packer_add_data(packer, FP_EXPORT_MANIFEST, 0600, manifest, strlen(manifest), err) < 0)
        return -1;
    for (guint i = 0; i < ids->len; i++) {
        g_autofree char *prefix = g_strdup_printf("layers/%u", i);
        if (fp_layer_pack(&g_array_index(ids, fp_id, i), prefix, packer, err) < 0)
            return -1;
    }
    /* A tar that is cut between two entries looks whole. */
    return fp_packer_add_data(packer, FP_EXPORT_END, 0600, "", 0, err) < 0
               ? -1
               : fp_packer_finish(packer, err);
}
