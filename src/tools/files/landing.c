#include "tools/files/landing.h"

#include <stdlib.h>
#include <string.h>

#include "store/review/triggers.h"
#include "view/project.h"

enum {
    MOST_NAMED = 100
};

struct fp_landing {
    char *root;           /* of the project around the destination, or else its folder */
    char *hidden_at_home; /* how such paths begin */
    fp_files *files;
    fp_triggers *triggers;
    bool is_past_top;
    json_t *refused;
};

static void survey(const fp_landing *landing, const char *folder)
{
    g_autofree char *key = fp_key_of(&landing->files->stack, folder);
    if (key)
        fp_triggers_survey(landing->triggers, key);
}

fp_landing *fp_landing_new(const char *folder, char **environment, fp_error *err)
{
    fp_error ignored;
    g_auto(fp_project) project = { 0 };
    const char *named_home = g_environ_getenv(environment, "HOME");
    g_autofree char *home = named_home ? realpath(named_home, NULL) : NULL;
    bool in_project = fp_project_find(folder, home ? home : "/", &project, &ignored) == 0;
    g_autoptr(fp_landing) landing = g_new(fp_landing, 1);
    *landing =
        (fp_landing){ g_strdup(in_project ? project.path : folder), .refused = json_array() };
    if (home && !in_project)
        landing->hidden_at_home = g_build_filename(home, ".", NULL);
    if (!(landing->files = fp_files_open(&(fp_stack){ .roots = { landing->root } }, err)))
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
    json_decref(landing->refused);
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
    const char *reason = is_named ? NULL : objection(landing, path, mode);
    landing->is_past_top = true;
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
