#include "store/review/guard.h"

#include <string.h>

#include "git/glob.h"
#include "git/harmless.h"
#include "store/repository.h"
#include "store/review/triggers.h"

/* What a repository's own folder may hold that only describes history. All else is guarded. */
/* clang-format off */
static const char *const inert_in_git[] = {
    "objects/?\?/*", "objects/pack/*", "objects/info/packs", "objects/info/commit-graph",
    "objects/info/commit-graphs/*", "refs/**", "logs/**", "reftable/*", "packed-refs", "shallow",
    "HEAD", "*_HEAD", "*MSG", "MERGE_*", "AUTO_MERGE", "BISECT_*", "sharedindex.*", "description",
    "info/exclude", "info/refs", "info/sparse-checkout", "rr-cache/**", "lfs/**", "gc.log",
    "gc.pid", "hooks/*.sample",
};
/* clang-format on */

typedef enum {
    PLAIN_FOLDER = 1,
    GIT_FOLDER,
    PLANTED_GIT_FOLDER, /* git would take it for a bare repository, which the host does not have */
} folder_kind;

typedef struct {
    const fp_selection *selection;
    const fp_files *files;
    fp_triggers *triggers;
    GHashTable *folders; /* keys to their folder_kind */
} guard;

static bool has(const guard *check, const char *folder, const char *name, bool or_sandbox)
{
    g_autofree char *key = fp_key_join(folder, name);
    const fp_candidate *written = or_sandbox ? fp_selection_find(check->selection, key) : NULL;
    return (written && written->change.mode) || fp_files_mode(check->files, FP_ON_HOST, key);
}

/* Git's own test. Either side's entries count, as some of the sandbox's may be applied alone. */
static bool looks_like_git(const guard *check, const char *folder, bool or_sandbox)
{
    return has(check, folder, "HEAD", or_sandbox) &&
           (has(check, folder, "commondir", or_sandbox) ||
            (has(check, folder, "objects", or_sandbox) && has(check, folder, "refs", or_sandbox)));
}

static folder_kind kind_of(const guard *check, const char *folder)
{
    folder_kind kind = GPOINTER_TO_INT(g_hash_table_lookup(check->folders, folder));
    if (kind)
        return kind;
    g_autofree char *parent = fp_key_parent(folder);
    if (fp_key_in_git(folder) && (!parent || !fp_key_in_git(parent)))
        kind = GIT_FOLDER;
    else if (looks_like_git(check, folder, true))
        kind = looks_like_git(check, folder, false) ? GIT_FOLDER : PLANTED_GIT_FOLDER;
    else
        kind = PLAIN_FOLDER;
    g_hash_table_insert(check->folders, g_strdup(folder), GINT_TO_POINTER(kind));
    return kind;
}

/* Against its base: what the host has changed since then is merged, or else a conflict. */
static char *judge_settings(const guard *check, const fp_change *change)
{
    fp_autoclose int base = fp_change_open_base(check->files, change);
    g_autoptr(GString) text = fp_content_read(base, FP_LARGEST_SETTINGS);
    g_autoptr(GArray) before = text ? fp_git_config_parse(text->str, text->len) : NULL;
    g_autoptr(GArray) after = fp_repository_settings(check->files, FP_IN_SANDBOX, change->key);
    const char *risky = after ? fp_git_config_risk(before, after) : NULL;
    if (!after)
        return g_strdup("git settings that cannot be checked");
    return risky ? g_strdup_printf("it changes the git setting %.200s", risky) : NULL;
}

static bool sandbox_created(const guard *check, const char *key)
{
    const fp_candidate *written = fp_selection_find(check->selection, key);
    return written && written->change.mode && !(written->change.flags & FP_HIDDEN) &&
           (!written->change.base.mode ||
            S_ISDIR(written->change.base.mode) != S_ISDIR(written->change.mode));
}

/* To git in the sandbox a hidden file looks deleted, so `commit -a` records that. */
static char *judge_untracking(const guard *check, const fp_change *change, const char *git_dir,
                              const fp_git_index *after)
{
    fp_autoclose int base = fp_change_open_base(check->files, change);
    g_autoptr(GString) text = fp_content_read(base, FP_LARGEST_GIT_FILE);
    g_autoptr(fp_git_index) before = fp_repository_index_of(check->files, git_dir, text);
    g_autofree char *work_tree = fp_repository_work_tree(check->files, git_dir);
    const fp_choice *choice = check->selection->choice;
    const char *path;
    for (size_t i = 0; before && choice->hides && (path = fp_git_index_path(before, i)); i++) {
        g_autofree char *key =
            fp_git_index_tracks(after, path) ? NULL : fp_key_join(work_tree, path);
        if (key && choice->hides(choice->context, key, true))
            return g_strdup_printf("git would drop %.200s, which was hidden and so looked deleted",
                                   path);
    }
    return NULL;
}

/* Secrets are hidden only while they are untracked. */
static char *judge_index(const guard *check, const fp_change *change, const char *git_dir)
{
    g_autoptr(fp_git_index) before = fp_repository_index(check->files, FP_ON_HOST, git_dir);
    g_autoptr(fp_git_index) after = fp_repository_index(check->files, FP_IN_SANDBOX, git_dir);
    if (!before || !after)
        return g_strdup("a git index that cannot be checked");
    g_autofree char *work_tree = fp_repository_work_tree(check->files, git_dir);
    const fp_choice *choice = check->selection->choice;
    const char *path;
    for (size_t i = 0; choice->hides && (path = fp_git_index_path(after, i)); i++) {
        if (fp_git_index_tracks(before, path))
            continue;
        g_autofree char *key = fp_key_join(work_tree, path);
        if (choice->hides(choice->context, key, false) && !sandbox_created(check, key))
            return g_strdup_printf("git would track %.200s, which then is no longer hidden", path);
    }
    return judge_untracking(check, change, git_dir, after);
}

/* `nested`: a repository's folder lies between `git_dir` and the change, and has judged it. */
static char *judge_in_git(const guard *check, const fp_change *change, const char *git_dir,
                          bool nested)
{
    const char *path = change->key + strlen(git_dir) + 1;
    g_autofree char *name = fp_fold_path(fp_key_name(git_dir));
    if (g_str_equal(name, ".git") && !g_str_equal(fp_key_name(git_dir), ".git"))
        return g_strdup("some file systems take it for .git");
    if (S_ISDIR(change->mode) ||
        (nested && (g_str_has_prefix(path, "modules/") || g_str_has_prefix(path, "worktrees/"))))
        return NULL;
    if (S_ISLNK(change->mode))
        return g_strdup("a link inside a git repository");
    if (fp_repository_is_settings_name(path))
        return judge_settings(check, change);
    if (g_str_equal(path, "index"))
        return judge_index(check, change, git_dir);
    for (size_t i = 0; i < G_N_ELEMENTS(inert_in_git); i++)
        if (fp_glob_match(inert_in_git[i], path))
            return NULL;
    return g_strdup(g_str_has_prefix(path, "hooks/")
                        ? "git runs it as a hook"
                        : "it can redirect git or make it run a program");
}

static char *judge_for_git(const guard *check, const fp_change *change)
{
    bool nested = false;
    g_autofree char *folder = g_strdup(change->key);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        folder_kind kind = kind_of(check, folder);
        if (kind == PLAIN_FOLDER)
            continue;
        if (kind == PLANTED_GIT_FOLDER)
            return g_strdup("part of a new git repository that git would enter unasked");
        char *reason = judge_in_git(check, change, folder, nested);
        if (reason)
            return reason;
        nested = true;
    }
    if (!nested && !S_ISDIR(change->mode) && fp_key_in_git(change->key))
        return g_strdup("it points git to another repository");
    return NULL;
}

static char *judge(const guard *check, const fp_change *change)
{
    char *reason = judge_for_git(check, change);
    if (reason || S_ISDIR(change->mode))
        return reason;
    return g_strdup(fp_triggers_match(check->triggers, change->key, S_ISLNK(change->mode)));
}

/* Whether the host's entry of that type goes; for a folder, also if a new one takes its place. */
static bool is_removed(const guard *check, const char *path, mode_t type)
{
    g_autofree char *key = fp_key_join(fp_tree_folder(FP_TREE_PROJECT), path);
    const fp_candidate *entry = fp_selection_find(check->selection, key);
    return entry && (entry->chosen || entry->holds_chosen) &&
           (entry->change.base.mode & S_IFMT) == type &&
           ((entry->change.mode & S_IFMT) != type ||
            (type == S_IFDIR && entry->change.flags & FP_COVERS));
}

/* A patch shows nothing of it, and the commits may be nowhere else. */
static void judge_loss_of_repository(const guard *check, GArray *findings)
{
    g_autofree char *key = fp_key_join(fp_tree_folder(FP_TREE_PROJECT), ".git");
    if (is_removed(check, ".git", S_IFDIR) || is_removed(check, ".git/objects", S_IFDIR) ||
        is_removed(check, ".git/HEAD", S_IFREG))
        fp_findings_add(findings, key, "the sandbox removed the repository, with all its history");
}

GArray *fp_guard_check(const fp_selection *selection)
{
    g_autoptr(fp_triggers) triggers =
        fp_triggers_new(selection->files, selection->choice->environment);
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    guard check = { selection, selection->files, triggers, folders };
    fp_triggers_survey(triggers, fp_tree_folder(FP_TREE_PROJECT));
    for (size_t i = 0; i < selection->all->len; i++)
        if (fp_selection_at(selection, i)->holds_chosen)
            fp_triggers_survey(triggers, fp_selection_at(selection, i)->change.key);
    GArray *findings = fp_findings_new();
    judge_loss_of_repository(&check, findings);
    for (size_t i = 0; i < selection->all->len; i++) {
        const fp_candidate *candidate = fp_selection_at(selection, i);
        g_autofree char *reason = candidate->chosen && fp_change_result(&candidate->change)
                                      ? judge(&check, &candidate->change)
                                      : NULL;
        if (reason)
            fp_findings_add(findings, candidate->change.key, reason);
    }
    return findings;
}
