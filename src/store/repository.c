#include "store/repository.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "git/config.h"

/* Where a file that holds `prefix` and a path relative to `folder` leads. */
static char *follow_pointer(const fp_stack *stack, GString *text, const char *prefix,
                            const char *folder)
{
    if (!text || !stack->roots[fp_key_tree(folder)] || !g_str_has_prefix(text->str, prefix))
        return NULL;
    g_autofree char *from = fp_key_host_path(stack, folder);
    g_autofree char *to = g_canonicalize_filename(g_strchomp(text->str + strlen(prefix)), from);
    return fp_key_of(stack, to);
}

char *fp_repository_git_dir(const fp_files *files, fp_side side, const char *work_tree)
{
    g_autofree char *key = fp_key_join(work_tree, ".git");
    mode_t mode = fp_files_mode(files, side, key);
    if (!S_ISREG(mode))
        return S_ISDIR(mode) ? g_steal_pointer(&key) : NULL;
    g_autoptr(GString) text = fp_files_read(files, side, key, PATH_MAX);
    return follow_pointer(&files->stack, text, "gitdir: ", work_tree);
}

char *fp_repository_shared(const fp_files *files, const char *git_dir, const char *name)
{
    g_autofree char *key = fp_key_join(git_dir, "commondir");
    g_autoptr(GString) text = fp_files_read(files, FP_ON_HOST, key, PATH_MAX);
    g_autofree char *common = follow_pointer(&files->stack, text, "", git_dir);
    return fp_key_join(common ? common : git_dir, name);
}

char *fp_repository_work_tree(const fp_files *files, const char *git_dir)
{
    if (g_str_equal(fp_key_name(git_dir), ".git"))
        return fp_key_parent(git_dir);
    g_autofree char *config = fp_key_join(git_dir, "config");
    g_autoptr(GArray) settings = fp_repository_settings(files, FP_ON_HOST, config);
    const char *named = fp_git_config_get(settings, "core.worktree");
    g_autofree char *from = fp_key_host_path(&files->stack, git_dir);
    g_autofree char *path = named ? g_canonicalize_filename(named, from) : NULL;
    char *key = path ? fp_key_of(&files->stack, path) : NULL;
    return key ? key : g_strdup(fp_tree_folder(FP_TREE_PROJECT));
}

bool fp_repository_is_settings_name(const char *name)
{
    return g_str_equal(name, "config") || g_str_equal(name, "config.worktree");
}

GArray *fp_repository_settings(const fp_files *files, fp_side side, const char *key)
{
    g_autoptr(GString) text = fp_files_read(files, side, key, FP_LARGEST_SETTINGS);
    return text ? fp_git_config_parse(text->str, text->len) : NULL;
}

typedef struct {
    const fp_files *files;
    fp_side side;
    const char *git_dir;
    int index; /* stands in for the file called "index", unless it is -1 */
} index_source;

static int open_index_file(void *context, const char *name)
{
    const index_source *source = context;
    if (source->index >= 0 && g_str_equal(name, "index"))
        return lseek(source->index, 0, SEEK_SET) < 0 ? -1
                                                     : fcntl(source->index, F_DUPFD_CLOEXEC, 0);
    g_autofree char *key = fp_key_join(source->git_dir, name);
    int fd = fp_files_open_content(source->files, source->side, key);
    return fd >= 0 || source->index < 0 ? fd
                                        : fp_files_open_content(source->files, FP_ON_HOST, key);
}

fp_git_index *fp_repository_index(const fp_files *files, fp_side side, const char *git_dir)
{
    return fp_git_index_load(open_index_file, &(index_source){ files, side, git_dir, -1 });
}

static int open_nothing(void *context G_GNUC_UNUSED, const char *name G_GNUC_UNUSED)
{
    errno = ENOENT;
    return -1;
}

fp_git_index *fp_repository_index_of(const fp_files *files, const char *git_dir,
                                     const GString *text)
{
    if (!text)
        return fp_git_index_load(open_nothing, NULL);
    fp_autoclose int fd = memfd_create("index", MFD_CLOEXEC);
    if (fd < 0 || fp_write_all(fd, text->str, text->len) < 0)
        return NULL;
    return fp_git_index_load(open_index_file, &(index_source){ files, FP_IN_SANDBOX, git_dir, fd });
}

bool fp_repository_host_tracks(const fp_files *files, const char *key)
{
    g_autofree char *folder = g_strdup(key);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        g_autofree char *git_dir = fp_repository_git_dir(files, FP_ON_HOST, folder);
        if (!git_dir)
            continue;
        g_autoptr(fp_git_index) index = fp_repository_index(files, FP_ON_HOST, git_dir);
        return index && fp_git_index_tracks(index, key + strlen(folder) + 1);
    }
    return false;
}

bool fp_repository_indexes_equal(const fp_files *files, const char *key, int a, int b)
{
    if (a < 0 || b < 0)
        return false;
    g_autofree char *git_dir = fp_key_parent(key);
    index_source source = { files, FP_IN_SANDBOX, git_dir, a };
    g_autoptr(fp_git_index) first = fp_git_index_load(open_index_file, &source);
    source.index = b;
    g_autoptr(fp_git_index) second = first ? fp_git_index_load(open_index_file, &source) : NULL;
    return fp_git_index_equal(first, second);
}

int fp_stack_open_index(const fp_stack *stack)
{
    fp_error err;
    fp_stack host = { .roots = { stack->roots[FP_TREE_PROJECT], stack->roots[FP_TREE_GIT] } };
    g_autoptr(fp_files) files = fp_files_open(&host, &err);
    g_autofree char *git_dir =
        files ? fp_repository_git_dir(files, FP_ON_HOST, fp_tree_folder(FP_TREE_PROJECT)) : NULL;
    if (!git_dir)
        return -1;
    g_autofree char *key = fp_key_join(git_dir, "index");
    return fp_open_regular(files->roots[fp_key_tree(key)], fp_key_path(key));
}
