#include "store/reconcile/heads.h"

#include "git/config.h"
#include "git/refs.h"

bool fp_head_stood_still(const fp_sides *head, const fp_sides *log)
{
    if (fp_git_reflog_reaches(log->ours, log->theirs))
        return true;
    g_autofree char *was = fp_git_reflog_tip(log->base), *is = fp_git_reflog_tip(log->theirs);
    return (!head->entry || (head->base_known && fp_same_text(head->base, head->theirs))) &&
           (!log->entry || (log->base_known && g_strcmp0(was, is) == 0));
}

static void add_head(GHashTable *heads, const fp_files *files, const char *git_dir)
{
    g_autofree char *key = fp_key_join(git_dir, "HEAD");
    g_autoptr(GString) text = fp_files_read(files, FP_ON_HOST, key, FP_LARGEST_GIT_FILE);
    g_autofree char *value = fp_git_ref_value(text);
    const char *branch = fp_git_ref_target(value);
    if (branch)
        g_hash_table_insert(heads, g_strdup(branch), g_strdup(git_dir));
}

static bool is_bare(const fp_files *files, const char *shared)
{
    g_autofree char *key = fp_key_join(shared, "config");
    g_autoptr(GArray) settings = fp_repository_settings(files, FP_ON_HOST, key);
    return settings && g_strcmp0(fp_git_config_get(settings, "core.bare"), "true") == 0;
}

GHashTable *fp_heads_by_branch(const fp_files *files, const char *shared)
{
    GHashTable *heads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!is_bare(files, shared))
        add_head(heads, files, shared);
    g_autofree char *linked = fp_key_join(shared, "worktrees");
    g_autofree char *path = fp_key_host_path(&files->stack, linked);
    g_autoptr(GDir) names = g_dir_open(path, 0, NULL);
    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *git_dir = fp_key_join(linked, name);
        add_head(heads, files, git_dir);
    }
    return heads;
}

bool fp_head_would_be_stranded(const fp_revision *revision, const char *git_dir, const char *value,
                               const fp_sides *branch_log)
{
    g_auto(fp_sides) head = fp_sides_read(revision, git_dir, "HEAD");
    g_auto(fp_sides) log = fp_sides_read(revision, git_dir, "logs/HEAD");
    if (head.entry && !fp_same_text(head.ours, head.theirs))
        return head.ours && !fp_head_stood_still(&head, &log);
    /* Git logs a move under HEAD too, if it is made where the branch is checked out. */
    g_autofree char *tip = fp_git_reflog_tip(log.ours);
    bool is_elsewhere = log.entry ? tip && g_strcmp0(tip, value) != 0 : log.theirs != NULL;
    return !value || (branch_log->entry && is_elsewhere);
}
