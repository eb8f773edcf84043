#include "store/ignored.h"

#include <string.h>

#include "git/ignore.h"
#include "git/user_config.h"
#include "store/repository.h"

typedef struct folder folder;
struct folder {
    char *key;
    const folder *parent; /* NULL at the top of a work tree, where outer rules end */
    folder *top;
    fp_ignore *rules; /* or NULL */
    bool excluded;
    /* Only at the top: */
    char *git_dir;
    bool indexes_read;
    fp_git_index *indexes[2]; /* by fp_side */
};

struct fp_ignored {
    const fp_files *files;
    char **environment;
    GHashTable *folders;
    size_t room_for_rules;
    char *excess;
};

static void free_folder(void *data)
{
    folder *freed = data;
    fp_ignore_free(freed->rules);
    fp_git_index_free(freed->indexes[FP_ON_HOST]);
    fp_git_index_free(freed->indexes[FP_IN_SANDBOX]);
    g_free(freed->git_dir);
    g_free(freed->key);
    g_free(freed);
}

fp_ignored *fp_ignored_new(const fp_files *files, char **environment)
{
    fp_ignored *ignored = g_new(fp_ignored, 1);
    *ignored = (fp_ignored){ files, environment,
                             g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_folder),
                             FP_IGNORE_FILES_SIZE };
    return ignored;
}

void fp_ignored_free(fp_ignored *ignored)
{
    if (!ignored)
        return;
    g_hash_table_unref(ignored->folders);
    g_free(ignored->excess);
    g_free(ignored);
}

/* Closes `fd`. */
static void add_rules(fp_ignored *ignored, folder *to, int fd, const char *name)
{
    struct stat st;
    fp_autoclose int file = fd;
    if (ignored->excess || file < 0 || fstat(file, &st) < 0 || !S_ISREG(st.st_mode))
        return;
    g_autoptr(GString) text = fp_content_read(file, ignored->room_for_rules);
    if (text) {
        to->rules = to->rules ? to->rules : fp_ignore_new();
        ignored->room_for_rules -= text->len;
        fp_ignore_add(to->rules, text->str);
    } else if (errno == EFBIG) {
        ignored->excess = fp_ignore_too_large(name);
    }
}

static void add_sandbox_rules(fp_ignored *ignored, folder *to, const char *key)
{
    int fd = fp_files_open_content(ignored->files, FP_IN_SANDBOX, key);
    g_autofree char *name = fd < 0 ? NULL : fp_key_shown(key);
    add_rules(ignored, to, fd, name);
}

static GArray *read_user_settings(const fp_ignored *ignored, const char *git_dir)
{
    const fp_files *files = ignored->files;
    if (!git_dir || !files->stack.roots[fp_key_tree(git_dir)])
        return fp_git_user_config(&(fp_git_lookup){ ignored->environment });
    g_autofree char *shared = fp_repository_shared(files, git_dir, "");
    g_autofree char *own = fp_key_host_path(&files->stack, git_dir);
    g_autofree char *common = fp_key_host_path(&files->stack, shared);
    return fp_git_user_config(&(fp_git_lookup){ ignored->environment, own, common });
}

/* Only the host's settings may name the file, which can lie anywhere. */
static void add_user_excludes(fp_ignored *ignored, folder *top)
{
    static const char key[] = "core.excludesfile";
    g_autofree char *config =
        top->git_dir ? fp_repository_shared(ignored->files, top->git_dir, "config") : NULL;
    g_autoptr(GArray) own =
        config ? fp_repository_settings(ignored->files, FP_ON_HOST, config) : NULL;
    g_autoptr(GArray) global = read_user_settings(ignored, top->git_dir);
    const char *named = fp_git_config_get(fp_git_config_get(own, key) ? own : global, key);
    g_autofree char *path = named ? fp_git_config_path(named, ignored->environment)
                                  : fp_git_user_file("ignore", ignored->environment);
    int project = ignored->files->roots[FP_TREE_PROJECT];
    if (path)
        add_rules(ignored, top, openat(project, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY),
                  path);
}

static char *find_git_dir(const fp_files *files, const char *key)
{
    char *git_dir = fp_repository_git_dir(files, FP_ON_HOST, key);
    return git_dir ? git_dir : fp_repository_git_dir(files, FP_IN_SANDBOX, key);
}

static void start_work_tree(fp_ignored *ignored, folder *top)
{
    top->top = top;
    top->parent = NULL;
    top->excluded = false;
    add_user_excludes(ignored, top);
    if (top->git_dir) {
        g_autofree char *key = fp_repository_shared(ignored->files, top->git_dir, "info/exclude");
        add_sandbox_rules(ignored, top, key);
    }
}

static bool excludes(fp_ignored *ignored, const folder *in, const char *key, bool is_dir)
{
    if (in->excluded)
        return true;
    for (int64_t effort_left = FP_IGNORE_EFFORT; in && !ignored->excess; in = in->parent) {
        fp_ignore_verdict verdict =
            in->rules
                ? fp_ignore_judge_within(in->rules, key + strlen(in->key) + 1, is_dir, &effort_left)
                : FP_IGNORE_SILENT;
        if (verdict == FP_IGNORE_GAVE_UP)
            ignored->excess = fp_ignore_too_slow(fp_key_path(key));
        if (verdict != FP_IGNORE_SILENT)
            return verdict == FP_IGNORE_EXCLUDED;
    }
    return false;
}

static bool tracks(const fp_ignored *ignored, folder *top, const char *key, bool is_dir)
{
    if (!top->git_dir)
        return false;
    const char *path = key + strlen(top->key) + 1;
    g_autofree char *index_key = top->indexes_read ? NULL : fp_key_join(top->git_dir, "index");
    fp_change change;
    if (index_key) {
        top->indexes_read = true;
        top->indexes[FP_ON_HOST] = fp_repository_index(ignored->files, FP_ON_HOST, top->git_dir);
        if (fp_files_find(ignored->files, index_key, &change))
            top->indexes[FP_IN_SANDBOX] =
                fp_repository_index(ignored->files, FP_IN_SANDBOX, top->git_dir);
    }
    for (size_t side = 0; side < G_N_ELEMENTS(top->indexes); side++) {
        const fp_git_index *index = top->indexes[side];
        if (index && (fp_git_index_tracks(index, path) ||
                      (is_dir && fp_git_index_tracks_under(index, path))))
            return true;
    }
    return !top->indexes[FP_ON_HOST];
}

static folder *folder_at(fp_ignored *ignored, const char *key)
{
    folder *found = g_hash_table_lookup(ignored->folders, key);
    if (found)
        return found;
    g_autofree char *parent_key = fp_key_parent(key);
    const folder *parent = parent_key ? folder_at(ignored, parent_key) : NULL;
    found = g_new(folder, 1);
    *found = (folder){ .key = g_strdup(key), .parent = parent };
    g_hash_table_insert(ignored->folders, found->key, found);
    if (parent) {
        found->top = parent->top;
        found->excluded = excludes(ignored, parent, key, true);
    }
    if (!found->excluded || tracks(ignored, found->top, key, false))
        found->git_dir = find_git_dir(ignored->files, key);
    if (!parent || found->git_dir)
        start_work_tree(ignored, found);
    if (!found->excluded) {
        g_autofree char *rules = fp_key_join(key, ".gitignore");
        add_sandbox_rules(ignored, found, rules);
    }
    return found;
}

bool fp_is_ignored(fp_ignored *ignored, const char *key, bool is_dir)
{
    if (fp_key_tree(key) == FP_TREE_GIT)
        return false;
    const char *git = strstr(key, "/.git/");
    if (git || g_str_has_suffix(key, "/.git")) {
        g_autofree char *work_tree = git ? g_strndup(key, (size_t)(git - key)) : fp_key_parent(key);
        return folder_at(ignored, work_tree)->excluded;
    }
    g_autofree char *parent_key = fp_key_parent(key);
    const folder *parent = folder_at(ignored, parent_key);
    return excludes(ignored, parent, key, is_dir) && !tracks(ignored, parent->top, key, is_dir);
}

const char *fp_ignored_excess(const fp_ignored *ignored)
{
    return ignored->excess;
}

bool fp_is_tracked(fp_ignored *ignored, const char *key, bool is_dir)
{
    g_autofree char *parent_key = fp_key_parent(key);
    return tracks(ignored, folder_at(ignored, parent_key)->top, key, is_dir);
}
