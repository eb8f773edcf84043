#include "live/staged.h"

#include "base/state.h"
#include "history/log.h"
#include "live/mounted.h"
#include "live/relayer.h"
#include "providers/admission.h"
#include "store/apply/remainder.h"
#include "store/reconcile/checkout.h"
#include "store/repository.h"

/* The project's git folder if its index has fallen behind, or NULL. */
static char *find_behind(const fp_sandbox *held)
{
    fp_error ignored;
    fp_stack stack = fp_sandbox_stack(held);
    if (stack.layer_count == 0 || held->settings->frozen || !fp_is_native(held->settings))
        return NULL;
    g_autoptr(fp_files) files = fp_files_open(&stack, &ignored);
    g_autofree char *git_dir =
        files ? fp_repository_git_dir(files, FP_ON_HOST, fp_tree_folder(FP_TREE_PROJECT)) : NULL;
    return git_dir && fp_checkout_index_is_behind(files, git_dir) ? g_steal_pointer(&git_dir)
                                                                  : NULL;
}

static int build_layer(const fp_sandbox *held, const char *git_dir, const fp_id *layer,
                       fp_error *err)
{
    fp_stack stack = fp_sandbox_stack(held);
    g_autoptr(fp_selection) selection = fp_select_none(&stack, err);
    if (!selection)
        return -1;
    g_autoptr(fp_revision) revision = fp_revision_new(selection);
    g_autofree char *key = fp_key_join(git_dir, "index");
    fp_revision_entry(revision, key)->chosen = true;
    fp_checkout_merge_index(revision, git_dir);
    if (fp_revision_finish(revision, err) < 0)
        return -1;
    for (size_t i = 0; i < selection->all->len; i++)
        fp_selection_at(selection, i)->chosen = false;
    return fp_remainder_make(selection, layer, err);
}

int fp_staged_follow_host(fp_sandbox *held, fp_error *err)
{
    g_autofree char *git_dir = find_behind(held);
    if (!git_dir)
        return 0;
    fp_id layer = fp_id_new();
    fp_relayering how = { FP_INDEX_STEP, "(merged the host's git index)", &layer,
                          fp_mounted_in_use(held), true };
    if (fp_mounted_settle(held, err) < 0 || build_layer(held, git_dir, &layer, err) < 0)
        return -1;
    if (fp_sandbox_can_keep_running(held, &how))
        return fp_sandbox_replace_layers(held, &how, err) < 0 ? -1 : 0;
    fp_remove_tree(fp_state.layers_fd, layer.text);
    return 0;
}
