#include "store/review/triggers.h"

#include <limits.h>
#include <string.h>

#include "git/glob.h"
#include "git/harmless.h"
#include "git/user_config.h"
#include "store/repository.h"

enum {
    MOST_LINKS = 40, /* as the kernel follows */
    MOST_INCLUDES = 10,
};

static const char by_shell[] = "a shell runs it on entering the folder";
static const char by_git[] = "git runs it as a hook";
static const char by_editor[] = "an editor runs what it names";
static const char by_agent[] = "a coding agent runs what it names";
static const char by_settings[] = "git's settings name it";

/* At any depth, in lower case, with all that lies under them. */
static const struct {
    const char *name;
    const char *reason;
    const char *inside[7]; /* if any are listed, only these entries of that folder */
} known[] = {
    { ".envrc", by_shell },
    { ".envrc.local", by_shell },
    { ".direnv", by_shell },
    { "mise.toml", by_shell },
    { "mise.local.toml", by_shell },
    { ".mise.toml", by_shell },
    { ".husky", by_git },
    { ".githooks", by_git },
    { ".pre-commit-config.yaml", by_git },
    { "lefthook*.y*ml", by_git },
    { ".lefthook*", by_git },
    { ".vscode", by_editor, { "tasks.json", "settings.json", "launch.json", "mcp.json" } },
    { "*.code-workspace", by_editor },
    { ".devcontainer", by_editor },
    { ".devcontainer.json", by_editor },
    { ".idea", by_editor },
    { ".zed", by_editor },
    { ".helix", by_editor },
    { ".exrc", by_editor },
    { ".nvimrc", by_editor },
    { ".lvimrc", by_editor },
    { ".nvim.lua", by_editor },
    { ".dir-locals*.el", by_editor },
    { ".mcp.json", by_agent },
    { ".claude",
      by_agent,
      { "settings.json", "settings.local.json", "hooks", "commands", "agents", "skills" } },
    { ".cursor", by_agent, { "mcp.json", "hooks.json", "hooks", "environment.json", "cli.json" } },
    { ".gemini", by_agent, { "settings.json", "hooks", "commands", "extensions" } },
    { ".codex", by_agent },
    { ".github", by_agent, { "hooks" } },
    { ".windsurf", by_agent, { "hooks.json" } },
    { ".kiro", by_agent, { "hooks", "settings" } },
    { ".roo", by_agent, { "mcp.json" } },
    { ".clinerules", by_agent, { "hooks" } },
    { ".continue", by_agent },
    { ".opencode", by_agent },
    { "opencode.json*", by_agent },
    { ".aider.conf.yml", by_agent },
};

struct fp_triggers {
    const fp_files *files;
    char **environment;
    GArray *global_settings;
    GHashTable *places; /* folded keys, to the reason */
    GHashTable *routes; /* the same for the folders and links on the way to them */
};

void fp_triggers_free(fp_triggers *triggers)
{
    if (!triggers)
        return;
    g_array_unref(triggers->global_settings);
    g_hash_table_unref(triggers->places);
    g_hash_table_unref(triggers->routes);
    g_free(triggers);
}

static bool remember(const fp_triggers *triggers, GHashTable *table, const char *host_path,
                     const char *reason)
{
    g_autofree char *key = fp_key_of(&triggers->files->stack, host_path);
    return key && g_hash_table_insert(table, fp_fold_path(key), (char *)reason);
}

/* Like realpath, but it goes on past what does not exist yet, and remembers its route. */
static char *resolve(fp_triggers *triggers, const char *folder, const char *path,
                     const char *reason, int *links)
{
    char *reached = g_strdup(g_path_is_absolute(path) ? "/" : folder);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name; name++) {
        g_autofree char *from = reached;
        g_autofree char *next = g_canonicalize_filename(*name, from);
        g_autofree char *target = g_file_read_link(next, NULL);
        remember(triggers, triggers->routes, next, reason);
        reached = target && ++*links <= MOST_LINKS ? resolve(triggers, from, target, reason, links)
                                                   : g_steal_pointer(&next);
    }
    return reached;
}

/* Marks where `path` leads from `folder`, both on the host, and where the links in there lead. */
static void add_place(fp_triggers *triggers, const char *folder, const char *path,
                      const char *reason)
{
    g_autofree char *place = resolve(triggers, folder, path, reason, &(int){ 0 });
    if (!remember(triggers, triggers->places, place, reason))
        return;
    g_autoptr(DIR) listing = opendir(place);
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));)
        if (entry->d_type == DT_LNK)
            add_place(triggers, place, entry->d_name, reason);
}

static void add_user_settings_file(void *triggers, const char *path)
{
    add_place(triggers, "/", path, by_settings);
}

fp_triggers *fp_triggers_new(const fp_files *files, char **environment)
{
    fp_triggers *triggers = g_new(fp_triggers, 1);
    *triggers = (fp_triggers){ files, environment, NULL,
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
    /* A condition may come to hold: the apply itself can switch the branch, or add a remote. */
    triggers->global_settings = fp_git_user_config(
        &(fp_git_lookup){ environment, .includes_all = true, .reading = add_user_settings_file,
                          .context = triggers });
    return triggers;
}

static bool is_run_unasked(const char *key)
{
    static const char *const commands[] = { "core.fsmonitor", "hook.*.command", "filter.*",
                                            "diff.external",  "diff.*.command", "diff.*.textconv",
                                            "merge.*.driver" };
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_pattern_match_simple(commands[i], key))
            return true;
    return false;
}

/* Such as the script in `filter.x.clean = sh tools/clean`. */
static void add_named_files(fp_triggers *triggers, const char *work_tree, const char *command)
{
    g_auto(GStrv) words = g_strsplit_set(command, " \t\"'!;=", -1);
    for (char **word = words; *word; word++) {
        g_autofree char *path = g_canonicalize_filename(*word, work_tree);
        if (strpbrk(*word, "/.") && g_file_test(path, G_FILE_TEST_IS_REGULAR))
            add_place(triggers, work_tree, *word, by_settings);
    }
}

static void add_settings_file(fp_triggers *triggers, const char *work_tree, const char *folder,
                              const char *name, int *includes);

/* `folder` holds the file that they came from; it is NULL for the user's global ones. */
static void add_settings(fp_triggers *triggers, const char *work_tree, const char *folder,
                         const GArray *settings, int *includes)
{
    for (size_t i = 0; settings && i < settings->len; i++) {
        const fp_git_setting *setting = &g_array_index(settings, fp_git_setting, i);
        if (!setting->value || !*setting->value || fp_git_setting_is_harmless(setting))
            continue;
        g_autofree char *path = fp_git_config_path(setting->value, triggers->environment);
        if (g_str_equal(setting->key, "core.hookspath")) {
            add_place(triggers, work_tree, path, by_git);
        } else if (folder && g_str_has_prefix(setting->key, "include")) {
            add_place(triggers, folder, path, by_settings);
            if (++*includes <= MOST_INCLUDES)
                add_settings_file(triggers, work_tree, folder, path, includes);
        } else if (folder || is_run_unasked(setting->key)) {
            add_named_files(triggers, work_tree, setting->value);
        }
    }
}

static void add_settings_file(fp_triggers *triggers, const char *work_tree, const char *folder,
                              const char *name, int *includes)
{
    g_autofree char *path = g_canonicalize_filename(name, folder);
    g_autofree char *its_folder = g_path_get_dirname(path);
    if (g_file_test(path, G_FILE_TEST_IS_SYMLINK))
        add_place(triggers, folder, name, by_settings);
    g_autoptr(GString) text = fp_read_file(AT_FDCWD, path, FP_LARGEST_SETTINGS);
    g_autoptr(GArray) settings = text ? fp_git_config_parse(text->str, text->len) : NULL;
    add_settings(triggers, work_tree, its_folder, settings, includes);
}

static void survey_repository(fp_triggers *triggers, const char *key, const char *work_tree)
{
    const fp_files *files = triggers->files;
    g_autofree char *dot_git = fp_key_join(key, ".git");
    mode_t mode = fp_files_mode(files, FP_ON_HOST, dot_git);
    if (!mode && *fp_key_path(key))
        return;
    g_autofree char *own_key = fp_repository_git_dir(files, FP_ON_HOST, key);
    g_autofree char *shared_key = own_key ? fp_repository_shared(files, own_key, "") : NULL;
    g_autofree char *own = fp_key_host_path(&files->stack, own_key ? own_key : dot_git);
    g_autofree char *shared = fp_key_host_path(&files->stack, own_key ? shared_key : dot_git);
    int includes = 0;
    add_place(triggers, shared, "hooks", by_git);
    add_settings(triggers, work_tree, NULL, triggers->global_settings, &includes);
    add_settings_file(triggers, work_tree, shared, "config", &includes);
    add_settings_file(triggers, work_tree, own, "config.worktree", &includes);
}

void fp_triggers_survey(fp_triggers *triggers, const char *folder)
{
    const fp_files *files = triggers->files;
    fp_autoclose int dir = fp_open_beneath(files->roots[fp_key_tree(folder)], fp_key_path(folder),
                                           O_PATH | O_DIRECTORY, 0);
    if (dir < 0 || fp_key_in_git(folder))
        return;
    g_autofree char *path = fp_key_host_path(&files->stack, folder);
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (faccessat(dir, known[i].name, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (!known[i].inside[0])
            add_place(triggers, path, known[i].name, known[i].reason);
        for (const char *const *inside = known[i].inside; *inside; inside++) {
            g_autofree char *entry = fp_key_join(known[i].name, *inside);
            add_place(triggers, path, entry, known[i].reason);
        }
    }
    survey_repository(triggers, folder, path);
}

/* `next` is the name after this one in the path, or NULL. */
static const char *match_name(const char *name, const char *next, bool is_link)
{
    if (!strchr(name, '.'))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (fp_glob_match(known[i].name, name) &&
            (!known[i].inside[0] || (next ? g_strv_contains(known[i].inside, next) : is_link)))
            return known[i].reason;
    return NULL;
}

const char *fp_triggers_match(const fp_triggers *triggers, const char *key, bool is_link)
{
    g_autofree char *folded = fp_fold_path(key);
    /* Git knows its hooks by name, so a sample runs only if a link leads to it. */
    if (g_str_has_suffix(key, ".sample") && fp_key_in_git(key))
        return g_hash_table_lookup(triggers->places, folded);
    const char *reason = is_link ? g_hash_table_lookup(triggers->routes, folded) : NULL;
    for (char *next = NULL, *slash; !reason; next = slash + 1) {
        reason = g_hash_table_lookup(triggers->places, folded);
        if (!(slash = strrchr(folded, '/')))
            break;
        *slash = '\0';
        /* In a repository such a name is a branch's. */
        if (!reason && (reason = match_name(slash + 1, next, is_link)) && fp_key_in_git(key))
            reason = NULL;
    }
    return reason;
}
