#include "tools/files/landing.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "store/review/triggers.h"
#include "tools/sandboxes/hidden_paths.h"
#include "view/project.h"

enum {
    MOST_NAMED = 100
};

struct fp_landing {
    char *root;           /* of the project around the destination, or else its folder */
    char *hidden_at_home; /* how such paths begin */
    fp_files *files;
    fp_triggers *triggers;
    json_t *hidden; /* a set: what the sandbox is not shown, and so cannot have meant to replace */
    bool allows_hooks, is_past_top;
    json_t *refused, *spared;
};

static void survey(const fp_landing *landing, const char *folder)
{
    g_autofree char *key = fp_key_of(&landing->files->stack, folder);
    if (key)
        fp_triggers_survey(landing->triggers, key);
}

static int find_hidden(fp_landing *landing, const char *folder, const fp_settings *source,
                       fp_error *err)
{
    const char *project = source->project.path;
    if (!project || !(fp_path_within(folder, project) || fp_path_within(project, folder)))
        return 0;
    g_auto(GStrv) paths = fp_hidden_paths_list(source, SIZE_MAX, err);
    for (char **path = paths; path && *path; path++) {
        g_autofree char *whole = g_build_filename(project, *path, NULL);
        json_object_set_new_nocheck(landing->hidden, whole, json_true());
    }
    return paths ? 0 : -1;
}

fp_landing *fp_landing_new(const char *folder, const fp_settings *source, char **environment,
                           bool allows_hooks, fp_error *err)
{
    fp_error ignored;
    g_auto(fp_project) project = { 0 };
    const char *named_home = g_environ_getenv(environment, "HOME");
    g_autofree char *home = named_home ? realpath(named_home, NULL) : NULL;
    bool in_project = fp_project_find(folder, home ? home : "/", &project, &ignored) == 0;
    g_autoptr(fp_landing) landing = g_new(fp_landing, 1);
    *landing = (fp_landing){ g_strdup(in_project ? project.path : folder), .hidden = json_object(),
                             .allows_hooks = allows_hooks, .refused = json_array(),
                             .spared = json_array() };
    if (home && !in_project)
        landing->hidden_at_home = g_build_filename(home, ".", NULL);
    if (!(landing->files = fp_files_open(&(fp_stack){ .roots = { landing->root } }, err)) ||
        find_hidden(landing, folder, source, err) < 0)
        return NULL;
    landing->triggers = fp_triggers_new(landing->files, environment);
    g_autofree char *above = g_strdup(folder);
    for (char *slash = strchr(above, '\0'); slash; slash = strrchr(above, '/')) {
        *slash = '\0';
        survey(landing, above);
    }
    return g_steal_pointer(&landing);
}

void fp_landing_free(fp_landing *landing)
{
    fp_triggers_free(landing->triggers);
    fp_files_free(landing->files);
    json_decref(landing->hidden);
    json_decref(landing->refused);
    json_decref(landing->spared);
    g_free(landing->hidden_at_home);
    g_free(landing->root);
    g_free(landing);
}

static bool is_repository(const char *folder)
{
    g_autofree char *head = g_build_filename(folder, "HEAD", NULL);
    g_autofree char *objects = g_build_filename(folder, "objects", NULL);
    return access(head, F_OK) == 0 && access(objects, F_OK) == 0;
}

/* Such as ~/.bashrc or ~/.config/autostart; not a project that happens to lie in a hidden folder.
 */
static bool is_users_setting(const fp_landing *landing, const char *path)
{
    return landing->hidden_at_home && g_str_has_prefix(path, landing->hidden_at_home);
}

static const char *objection(const fp_landing *landing, const char *path, mode_t mode)
{
    g_autofree char *key = fp_key_of(&landing->files->stack, path);
    if (!key)
        return "its place cannot be checked";
    g_autofree char *name = fp_fold_path(fp_key_name(key));
    if (fp_key_in_git(key) || (S_ISDIR(mode) && is_repository(path)))
        return "a git repository can make git run a program";
    if (!S_ISDIR(mode) && g_str_equal(name, "head"))
        return "it can make its folder a git repository";
    if (is_users_setting(landing, path))
        return "your programs read it as their settings";
    return S_ISDIR(mode) ? NULL : fp_triggers_match(landing->triggers, key, S_ISLNK(mode));
}

bool fp_landing_admits(void *context, const char *path, mode_t mode)
{
    fp_landing *landing = context;
    /* The operator named the top entry, so a file there is no surprise. */
    bool is_named = !landing->is_past_top && S_ISREG(mode);
    bool is_spared = landing->is_past_top && json_object_get(landing->hidden, path);
    landing->is_past_top = true;
    if (is_spared && json_array_size(landing->spared) < MOST_NAMED)
        json_array_append_new(landing->spared, fp_json_bytes(path));
    if (is_spared || landing->allows_hooks)
        return !is_spared;
    const char *reason = is_named ? NULL : objection(landing, path, mode);
    if (!reason && S_ISDIR(mode))
        survey(landing, path);
    if (reason && json_array_size(landing->refused) < MOST_NAMED)
        json_array_append_new(landing->refused, json_pack("{s:o, s:s}", "path", fp_json_bytes(path),
                                                          "reason", reason));
    return !reason;
}

json_t *fp_landing_refused(const fp_landing *landing)
{
    return landing->refused;
}

json_t *fp_landing_spared(const fp_landing *landing)
{
    return landing->spared;
}
