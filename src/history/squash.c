#include "history/squash.h"

#include "base/files.h"
#include "base/state.h"
#include "history/flush.h"
#include "history/history.h"
#include "history/query.h"
#include "history/tree.h"
#include "store/squash.h"

enum {
    SHORT_CHAIN = 12, /* is left alone */
    LONGEST_RUN = 256,
};

typedef struct {
    fp_id id, original, parent;
    int64_t weight; /* 0 until it has been counted */
} link_row;

typedef struct {
    GArray *pins;
    GArray *links; /* those that may be squashed, oldest first: not the head, nor an import */
} chain;

static void clear_chain(chain *layers)
{
    g_clear_pointer(&layers->pins, g_array_unref);
    g_clear_pointer(&layers->links, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(chain, clear_chain)

static int read_chain(const fp_id *head, chain *layers, fp_error *err)
{
    layers->links = g_array_new(FALSE, FALSE, sizeof(link_row));
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        FP_CHAIN
        "SELECT id, original, parent, weight FROM chain WHERE id != ?1 AND id IS NOT import",
        "d", head);
    if (!query || !(layers->pins = fp_tree_chain(head, err)))
        return -1;
    int status;
    while ((status = fp_query_step(query, err)) > 0) {
        link_row row = { fp_query_id(query, 0), fp_query_id(query, 1), fp_query_id(query, 2),
                         sqlite3_column_int64(query, 3) };
        g_array_prepend_val(layers->links, row);
    }
    return status;
}

static int weigh(GArray *links, fp_error *err)
{
    for (guint i = 0; i < links->len; i++) {
        link_row *row = &g_array_index(links, link_row, i);
        if (row->weight > 0)
            continue;
        row->weight = fp_layer_weigh(&row->id);
        if (fp_execute(err, "UPDATE layers SET weight = ? WHERE id = ?", "id", row->weight,
                       &row->id) < 0)
            return -1;
    }
    return 0;
}

typedef struct {
    const link_row *first;
    size_t length;
    fp_id layer; /* that stands for them */
    int64_t weight;
} run;

/*
 * The longest run in which no layer outweighs all the others. Whatever is linked again thus joins
 * at least as much as it came with, which can happen to it only log n times.
 */
static run choose_run(const GArray *links)
{
    const link_row *rows = (const link_row *)links->data;
    run best = { rows };
    for (size_t first = 0; first + best.length < links->len && best.length < LONGEST_RUN; first++) {
        int64_t total = 0, heaviest = 0;
        for (size_t length = 1; length <= MIN(links->len - first, LONGEST_RUN); length++) {
            total += rows[first + length - 1].weight;
            heaviest = MAX(heaviest, rows[first + length - 1].weight);
            if (2 * heaviest <= total && length > best.length)
                best = (run){ rows + first, length };
        }
    }
    return best;
}

static int add_shortcut(void *context, fp_error *err)
{
    const run *squashed = context;
    const fp_id *original = &squashed->first[squashed->length - 1].original;
    if (fp_execute(err,
                   "INSERT INTO layers (id, parent, depth, import, weight) "
                   "SELECT ?, ?, depth, import, ? FROM layers WHERE id = ?",
                   "ddid", &squashed->layer, &squashed->first->parent, squashed->weight,
                   original) < 0)
        return -1;
    return fp_execute(err, "UPDATE layers SET shortcut = ? WHERE id = ?", "dd", &squashed->layer,
                      original);
}

static int squash_run(run squashed, fp_error *err)
{
    g_autofree fp_id *ids = g_new(fp_id, squashed.length);
    for (size_t i = 0; i < squashed.length; i++)
        ids[i] = squashed.first[i].id;
    squashed.layer = fp_id_new();
    squashed.weight = fp_layer_squash(&(fp_stack){ .layers = ids, .layer_count = squashed.length },
                                      &squashed.layer, err);
    if (squashed.weight < 0)
        return -1;
    if (fp_db_transaction(add_shortcut, &squashed, err) < 0) {
        fp_remove_tree(fp_state.layers_fd, squashed.layer.text);
        return -1;
    }
    fp_flush_soon();
    fp_history_collect(); /* it may have replaced another shortcut */
    return 0;
}

/* Squashes one run. With `forced` it takes the newest if none is due. Returns whether it did. */
static int squash_once(const fp_id *head, bool forced, fp_error *err)
{
    g_auto(chain) layers = { 0 };
    if (read_chain(head, &layers, err) < 0)
        return -1;
    const GArray *links = layers.links;
    if (links->len <= SHORT_CHAIN)
        return 0;
    if (weigh(layers.links, err) < 0)
        return -1;
    run chosen = choose_run(links);
    if (chosen.length < FP_SQUASH_FEWEST && !forced)
        return 0;
    if (chosen.length < FP_SQUASH_FEWEST)
        chosen = (run){ &g_array_index(links, link_row, links->len - SHORT_CHAIN), SHORT_CHAIN };
    return squash_run(chosen, err) < 0 ? -1 : 1;
}

int fp_squash(const fp_id *head, fp_error *err)
{
    int status;
    while ((status = squash_once(head, false, err)) > 0)
        ;
    return status;
}

GArray *fp_squash_to_fit(GArray *layers, size_t most, fp_error *err)
{
    fp_id head = fp_tree_head(layers);
    GArray *current = g_array_ref(layers);
    while (current && current->len > MAX(most, SHORT_CHAIN + 2)) {
        g_array_unref(current);
        current = squash_once(&head, true, err) < 0 ? NULL : fp_tree_chain(&head, err);
    }
    return current;
}
