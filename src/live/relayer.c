#include "live/relayer.h"

#include "database/db.h"
#include "history/flush.h"
#include "history/history.h"
#include "live/mounted.h"
#include "live/pins.h"
#include "providers/admission.h"

static bool adopt(const fp_sandbox *held, const fp_relayering *how, fp_adoption adoption)
{
    fp_error ignored;
    fp_stack old = fp_sandbox_stack(held), new = old;
    new.layers = how->layer;
    new.layer_count = 1;
    if (!how->in_use || held->settings->frozen)
        return !how->in_use || !how->changes_files;
    g_autoptr(fp_files) before = fp_files_open(&old, &ignored);
    g_autoptr(fp_files) after = fp_files_open(&new, &ignored);
    return before && after && fp_pins_adopt(how->in_use, before, after, adoption);
}

bool fp_sandbox_can_keep_running(const fp_sandbox *held, const fp_relayering *how)
{
    return adopt(held, how, FP_ADOPT_TRIAL);
}

int fp_sandbox_replace_layers(fp_sandbox *held, const fp_relayering *how, fp_error *err)
{
    int64_t number;
    fp_step step = { how->tool, how->command, .layer = how->layer, .replaces_all = true };
    if (fp_history_append(&held->id, &step, &number, err) < 0)
        return -1;
    if (fp_is_native(held->settings) || how->changes_files)
        fp_mounted_outdate(held);
    bool ends = !adopt(held, how, how->changes_files ? FP_ADOPT_FILES : FP_ADOPT_BASES);
    /* Unrecorded: its last writes were made to files that the history no longer has. */
    if (ends)
        fp_mounted_drop(held, "the sandbox's files were replaced");
    if (fp_sandbox_reload_layers(held, err) < 0 || fp_flush_state(held->layers, err) < 0)
        return -1;
    return fp_db_sync(err) < 0 ? -1 : ends;
}
