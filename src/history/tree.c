#include "history/tree.h"

#include "base/files.h"
#include "base/state.h"
#include "history/history.h"
#include "history/query.h"

enum {
    COLLECTED_AT_ONCE = 256 /* with the database held */
};

typedef struct {
    fp_id layer;
    unsigned count;
    bool awaited; /* the collector had to leave it */
} pin;

/* Pins are taken and consulted with the database held, so none slips past the collector. */
static GMutex lock;
static GHashTable *pins;

static void add_pin(const fp_id *layer)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!pins)
        pins = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    pin *entry = g_hash_table_lookup(pins, layer->text);
    if (!entry) {
        entry = g_memdup2(&(pin){ *layer }, sizeof(pin));
        g_hash_table_insert(pins, entry->layer.text, entry);
    }
    entry->count++;
}

static void remove_pin(void *layer)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    pin *entry = g_hash_table_lookup(pins, ((fp_id *)layer)->text);
    if (--entry->count > 0)
        return;
    if (entry->awaited)
        fp_history_collect();
    g_hash_table_remove(pins, entry->layer.text);
}

static bool await_if_pinned(const fp_id *layer)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    pin *entry = pins ? g_hash_table_lookup(pins, layer->text) : NULL;
    if (entry)
        entry->awaited = true;
    return entry != NULL;
}

int fp_tree_add(const fp_id *layer, const fp_id *parent, bool is_import, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "INSERT INTO layers (id, parent, depth, import) "
        "SELECT ?1, ?2, 1 + ifnull(max(depth), 0), iif(?3, ?1, import) FROM layers WHERE id = ?2 "
        "RETURNING depth",
        "ddf", layer, parent, is_import);
    if (!query || fp_query_step(query, err) < 0)
        return -1;
    int depth = sqlite3_column_int(query, 0);
    return fp_query_step(query, err) < 0 ? -1 : depth;
}

GArray *fp_tree_chain(const fp_id *head, fp_error *err)
{
    g_autoptr(GArray) layers = g_array_new(FALSE, FALSE, sizeof(fp_id));
    if (!*head->text)
        return g_steal_pointer(&layers);
    g_array_set_clear_func(layers, remove_pin);
    g_autoptr(fp_query) query = fp_select_rows(err, FP_CHAIN "SELECT id FROM chain", "d", head);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0) {
        fp_id layer = fp_query_id(query, 0);
        add_pin(&layer);
        g_array_prepend_val(layers, layer);
    }
    if (status == 0 && layers->len == 0)
        status = fp_fail(err, FP_NOT_FOUND, "those files have been removed");
    return status < 0 ? NULL : g_steal_pointer(&layers);
}

typedef struct {
    fp_id parent;
    const fp_id *layer;
    GArray *chain;
} extension;

static int extend(void *context, fp_error *err)
{
    extension *added = context;
    g_clear_pointer(&added->chain, g_array_unref);
    if (fp_tree_add(added->layer, &added->parent, false, err) < 0 ||
        fp_execute(err, "INSERT INTO released VALUES (?)", "d", added->layer) < 0)
        return -1;
    return (added->chain = fp_tree_chain(added->layer, err)) ? 0 : -1;
}

GArray *fp_tree_extend(const GArray *layers, const fp_id *layer, fp_error *err)
{
    extension added = { fp_tree_head(layers), layer };
    if (fp_db_transaction(extend, &added, err) < 0)
        g_clear_pointer(&added.chain, g_array_unref);
    return added.chain;
}

fp_id fp_tree_head(const GArray *layers)
{
    return layers->len > 0 ? g_array_index(layers, fp_id, layers->len - 1) : (fp_id){ "" };
}

typedef struct {
    GArray *forgotten;
    guint committed; /* how many of those; a transaction may fail, or run twice */
    guint settled;   /* released layers that this round dealt with */
} collection;

static int forget_if_unused(const fp_id *layer, collection *round, fp_error *err)
{
    int used = fp_execute(err,
                          "SELECT 1 FROM steps WHERE head = ?1 UNION ALL "
                          "SELECT 1 FROM snapshots WHERE head = ?1 UNION ALL "
                          "SELECT 1 FROM layers WHERE shortcut = ?1 UNION ALL "
                          "SELECT 1 FROM layers WHERE parent = ?1",
                          "d", layer);
    if (used == 0 && await_if_pinned(layer))
        return 0;
    if (used < 0 || fp_execute(err, "DELETE FROM released WHERE id = ?", "d", layer) < 0)
        return -1;
    round->settled++;
    if (used)
        return 0;
    g_array_append_val(round->forgotten, *layer);
    return fp_execute(err, "DELETE FROM layers WHERE id = ?", "d", layer);
}

static int forget_unused(void *context, fp_error *err)
{
    collection *round = context;
    g_array_set_size(round->forgotten, round->committed);
    round->settled = 0;
    /* Children first, so that a whole chain goes in one pass. */
    g_autoptr(GArray) released = fp_query_ids(
        fp_query_new("SELECT id FROM released LEFT JOIN layers USING (id) ORDER BY depth DESC",
                     err),
        err);
    for (guint i = 0; released && i < released->len && round->settled < COLLECTED_AT_ONCE; i++)
        if (forget_if_unused(&g_array_index(released, fp_id, i), round, err) < 0)
            return -1;
    return released ? 0 : -1;
}

void fp_tree_collect(void)
{
    fp_error ignored;
    g_autoptr(GArray) forgotten = g_array_new(FALSE, FALSE, sizeof(fp_id));
    collection round = { forgotten };
    while (fp_db_transaction(forget_unused, &round, &ignored) == 0 && round.settled > 0)
        round.committed = forgotten->len;
    /* A folder may go only once a power cut cannot bring back the row that names it. */
    if (round.committed == 0 || fp_db_sync(&ignored) < 0)
        return;
    for (guint i = 0; i < round.committed; i++)
        fp_remove_tree(fp_state.layers_fd, g_array_index(forgotten, fp_id, i).text);
}

void fp_tree_sweep(void)
{
    fp_error ignored;
    g_autoptr(DIR) layers = fp_open_listing(fp_state.layers_fd, "");
    fp_id id;
    for (const struct dirent *entry; layers && (entry = fp_next_entry(layers));)
        if (fp_id_parse(entry->d_name, &id) &&
            fp_db_run("SELECT 1 FROM layers WHERE id = ?", id.text, &ignored) == 0)
            fp_remove_tree(fp_state.layers_fd, id.text);
}
