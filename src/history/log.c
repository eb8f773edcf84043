#include "history/log.h"

#include "base/state.h"
#include "history/applies.h"
#include "history/flush.h"
#include "history/query.h"
#include "history/tree.h"
#include "store/rebase.h"
#include "store/review/compare.h"
#include "store/squash.h"

enum {
    BEFORE,
    AFTER,
    SEARCHED_AT_ONCE = 64,
};

static void clear_step(void *step)
{
    g_free(((fp_logged_step *)step)->tool);
    g_free(((fp_logged_step *)step)->command);
}

bool fp_steps_is_apply(const fp_logged_step *step)
{
    return step->replaces_all && g_str_equal(step->tool, "sandbox_apply");
}

/* Follows the returns back from the latest. One that is itself undone has no force. */
static int mark_undone(const fp_id *sandbox, int64_t first, GArray *steps, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_select_rows(err,
                       "SELECT number, returns_to FROM steps WHERE sandbox = ? AND number > ? AND "
                       "returns_to NOT NULL ORDER BY number DESC",
                       "di", sandbox, first);
    int status = -1;
    for (int64_t reached = G_MAXINT64; query && (status = fp_query_step(query, err)) > 0;) {
        int64_t number = sqlite3_column_int64(query, 0);
        if (number > reached)
            continue;
        reached = sqlite3_column_int64(query, 1);
        for (int64_t i = MAX(reached + 1 - first, 0); i < MIN(number - first, steps->len); i++) {
            fp_logged_step *step = &g_array_index(steps, fp_logged_step, i);
            step->undone = !step->lost && !fp_steps_is_apply(step);
        }
    }
    return status;
}

GArray *fp_steps_read(const fp_id *sandbox, int64_t first, int64_t limit, fp_error *err)
{
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(fp_logged_step));
    g_array_set_clear_func(steps, clear_step);
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "SELECT number, time_us, tool, command, exit_code, overlapped, lost, replaces_all "
        "FROM steps WHERE sandbox = ? AND number >= ? ORDER BY number LIMIT ?",
        "dii", sandbox, first, limit);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0) {
        const char *command = fp_query_text(query, 3);
        fp_logged_step step = { .number = sqlite3_column_int64(query, 0),
                                .time_us = sqlite3_column_int64(query, 1),
                                .tool = g_strdup(fp_query_text(query, 2)),
                                .command = g_strdup(command ? command : ""),
                                .exit_code = sqlite3_column_int(query, 4),
                                .overlapped = sqlite3_column_int(query, 5),
                                .lost = sqlite3_column_int(query, 6),
                                .replaces_all = sqlite3_column_int(query, 7) };
        g_array_append_val(steps, step);
    }
    if (status == 0 && steps->len > 0)
        status = mark_undone(sandbox, g_array_index(steps, fp_logged_step, 0).number, steps, err);
    return status < 0 ? NULL : g_steal_pointer(&steps);
}

void fp_step_effect_clear(fp_step_effect *effect)
{
    g_clear_pointer(&effect->differences, g_array_unref);
    for (size_t side = BEFORE; side <= AFTER; side++) {
        g_clear_pointer(&effect->files[side], fp_files_free);
        g_clear_pointer(&effect->layers[side], g_array_unref);
    }
}

static fp_stack stack_of(const fp_stack *roots, const GArray *layers)
{
    fp_stack stack = *roots;
    stack.layers = (const fp_id *)layers->data;
    stack.layer_count = layers->len;
    return stack;
}

/*
 * Pins the states around a step, unless they are one. `*stacked` says whether it only added a
 * layer: the state before is then given as what lies under that, so that the two share all the
 * rest.
 */
static int pin_states(const fp_id *sandbox, int64_t number, fp_step_effect *effect, bool *stacked,
                      fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "SELECT before, head, id NOT NULL AND parent IS before AND NOT replaces_all FROM (SELECT "
        "(SELECT head FROM steps WHERE sandbox = ?1 AND number < ?2 AND NOT lost ORDER BY number "
        "DESC LIMIT 1) AS before), steps LEFT JOIN layers ON id = head "
        "WHERE sandbox = ?1 AND number = ?2 AND NOT lost AND before IS NOT head",
        "di", sandbox, number);
    int found = query ? fp_query_step(query, err) : -1;
    if (found <= 0)
        return found;
    fp_id before = fp_query_id(query, 0), after = fp_query_id(query, 1);
    *stacked = sqlite3_column_int(query, 2);
    if (!(effect->layers[AFTER] = fp_tree_chain(&after, err)) ||
        !(effect->layers[BEFORE] = fp_tree_chain(*stacked ? &after : &before, err)))
        return -1;
    if (*stacked)
        g_array_set_size(effect->layers[BEFORE], effect->layers[BEFORE]->len - 1);
    return 1;
}

/* Whether a layer that only one of the states has holds anything outside the trees. */
static bool differ_elsewhere(const fp_files *ours, const fp_files *theirs)
{
    for (size_t i = fp_stacks_shared(&ours->stack, &theirs->stack); i < ours->stack.layer_count;
         i++)
        if (fp_layer_has_private_files(&ours->stack.layers[i], i <= ours->frozen))
            return true;
    return false;
}

int fp_steps_effect(const fp_id *sandbox, const fp_stack *roots, const fp_logged_step *step,
                    const char *within, fp_step_effect *effect, fp_error *err)
{
    bool stacked = false;
    int moved =
        fp_steps_is_apply(step) ? 0 : pin_states(sandbox, step->number, effect, &stacked, err);
    if (moved == 0)
        effect->differences = g_array_new(FALSE, FALSE, sizeof(fp_change));
    if (moved <= 0)
        return moved;
    for (size_t side = BEFORE; side <= AFTER; side++) {
        fp_stack stack = stack_of(roots, effect->layers[side]);
        if (!(effect->files[side] = fp_files_open(&stack, err)))
            return -1;
    }
    const fp_files *before = effect->files[BEFORE], *after = effect->files[AFTER];
    effect->differences =
        fp_files_compare(&(fp_comparison){ before, after, within, step->replaces_all });
    effect->elsewhere = !within && !step->replaces_all &&
                        (differ_elsewhere(after, before) || differ_elsewhere(before, after));
    return 0;
}

static int can_be_undone(const fp_id *sandbox, const fp_stack *roots, const fp_logged_step *step,
                         fp_error *err)
{
    g_auto(fp_step_effect) effect = { 0 };
    if (step->undone || g_str_equal(step->tool, "sandbox_undo") ||
        g_str_equal(step->tool, FP_INDEX_STEP))
        return 0;
    /* It may have settled a conflict without changing a file. */
    if (g_str_equal(step->tool, "sandbox_sync") && !step->lost)
        return 1;
    if (fp_steps_effect(sandbox, roots, step, NULL, &effect, err) < 0)
        return -1;
    return effect.differences->len > 0 || effect.elsewhere;
}

int64_t fp_steps_find_undoable(const fp_id *sandbox, const fp_stack *roots, int64_t latest,
                               fp_error *err)
{
    for (int64_t last = latest; last > 0; last -= SEARCHED_AT_ONCE) {
        int64_t count = MIN(last, SEARCHED_AT_ONCE);
        g_autoptr(GArray) steps = fp_steps_read(sandbox, last - count + 1, count, err);
        if (!steps)
            return -1;
        for (guint i = steps->len; i-- > 0;) {
            const fp_logged_step *step = &g_array_index(steps, fp_logged_step, i);
            int found = can_be_undone(sandbox, roots, step, err);
            if (found != 0)
                return found < 0 ? -1 : step->number;
        }
    }
    return fp_fail(err, FP_NOT_FOUND,
                   "there is nothing to undo: no step that is still in force changed a file");
}

static int take_in(const fp_stack *roots, const GArray *applied, GArray **layers, fp_error *err)
{
    fp_id layer = fp_id_new();
    fp_stack ours = stack_of(roots, *layers), theirs = stack_of(roots, applied);
    int made = fp_layer_rebase(&ours, &theirs, &layer, err);
    if (made <= 0)
        return made;
    GArray *extended = fp_tree_extend(*layers, &layer, err);
    if (!extended) {
        fp_remove_tree(fp_state.layers_fd, layer.text);
        return -1;
    }
    fp_flush_soon();
    g_array_unref(*layers);
    *layers = extended;
    return 0;
}

int fp_steps_revive(const fp_id *sandbox, const fp_stack *roots, int64_t step, GArray **layers,
                    fp_error *err)
{
    g_autoptr(GArray) applies = fp_applies_in_force(sandbox, err);
    int later = 0;
    for (guint i = 0; applies && i < applies->len; i++) {
        const fp_past_apply *apply = &g_array_index(applies, fp_past_apply, i);
        if (apply->number <= step)
            continue;
        later++;
        g_autoptr(GArray) applied = NULL;
        g_autoptr(fp_receipt) receipt = fp_past_apply_open(sandbox, apply, &applied, err);
        /* If a power cut took the state that was applied, those paths conflict instead. */
        if (receipt ? take_in(roots, applied, layers, err) < 0 : err->code != FP_NOT_FOUND)
            return -1;
    }
    return applies ? later : -1;
}
