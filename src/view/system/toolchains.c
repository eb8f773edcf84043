/*
 * Makes the programs on the caller's PATH work inside. A sandbox may have written what lies in a
 * project, this one or another, so no link or marker file in one is believed.
 */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "view/places.h"
#include "view/system/plan.h"
#include "view/system/roots.h"

enum {
    MOST_LINKS = 40
};

typedef struct {
    fp_system_view *view;
    const fp_system_request *request;
    const char *home;     /* canonical */
    GHashTable *planted;  /* answers of may_be_planted */
    GHashTable *examined; /* folders whose root was looked for */
    GHashTable *shared;
} planner;

/* What a program needs besides its own folder, and finds through HOME. */
static const struct {
    const char *program;
    const char *in_home;
    const char *variable; /* names another place for the first part of `in_home` */
} companions[] = {
    { "rustup", ".rustup", "RUSTUP_HOME" },
    { "cargo", ".cargo/registry/cache", "CARGO_HOME" },
    { "cargo", ".cargo/registry/index", "CARGO_HOME" },
    { "go", "go/pkg/mod" },
    { "uv", ".local/share/uv/python" },
    { "asdf", ".asdf" },
    { "asdf", ".tool-versions" },
    { "mise", ".local/share/mise" },
    { "juliaup", ".julia/juliaup" },
};

/* Links in /usr/bin are too many to follow; these are the ones that often leave /usr. */
static const char *const alternatives[] = { "java", "node", "python3", "go", "mvn", NULL };

static bool is_system(const char *path)
{
    return fp_path_within(path, "/usr") || fp_path_within(path, "/bin") ||
           fp_path_within(path, "/sbin");
}

static bool in_project(const planner *plan, const char *path)
{
    const fp_project *project = plan->request->project;
    return project && ((project->path && fp_path_within(path, project->path)) ||
                       (project->git_dir && fp_path_within(path, project->git_dir)));
}

/* Whether `apply` can have written to `folder`: directly, or to a clone that git then merged. */
static bool may_be_planted(const planner *plan, const char *folder)
{
    void *known;
    if (g_hash_table_lookup_extended(plan->planted, folder, NULL, &known))
        return known != NULL;
    if (g_str_equal(folder, "/"))
        return false;
    g_autofree char *parent = g_path_get_dirname(folder);
    bool planted = may_be_planted(plan, parent);
    if (!planted && !fp_place_objection(folder, plan->home)) {
        g_autofree char *dot_git = g_build_filename(folder, ".git", NULL);
        g_autofree char *manager = fp_root_by_place(folder, plan->home);
        planted = fp_place_was_project(folder) || (!manager && access(dot_git, F_OK) == 0);
    }
    g_hash_table_insert(plan->planted, g_strdup(folder), GINT_TO_POINTER(planted));
    return planted;
}

/*
 * Like realpath, but fails at a link that may be planted, and gives the sandbox the links that it
 * passed. Links cost nothing and reveal nothing.
 */
static char *resolve(const planner *plan, const char *from, const char *path, int *links)
{
    g_autofree char *reached = g_strdup(*path == '/' ? "/" : from);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; reached && *name; name++) {
        g_autofree char *folder = g_steal_pointer(&reached);
        g_autofree char *next = g_canonicalize_filename(*name, folder);
        struct stat st;
        if (lstat(next, &st) < 0 || in_project(plan, next) || fp_path_within(next, "/proc"))
            return NULL;
        if (!S_ISLNK(st.st_mode)) {
            reached = g_steal_pointer(&next);
            continue;
        }
        g_autofree char *target = g_file_read_link(next, NULL);
        if (!target || ++*links > MOST_LINKS || may_be_planted(plan, folder))
            return NULL;
        reached = resolve(plan, folder, target, links);
        if (reached && !fp_path_within(plan->request->home, next))
            fp_plan_add(plan->view, FP_VIEW_LINK, next, target);
    }
    return g_steal_pointer(&reached);
}

static char *follow(const planner *plan, const char *from, const char *path)
{
    int links = 0;
    return resolve(plan, from, path, &links);
}

static bool may_share(const planner *plan, const char *source)
{
    const fp_project *project = plan->request->project;
    g_autofree char *store = fp_root_by_place(source, plan->home);
    /* A folder that holds the project would bring the project's neighbours. */
    if (project && project->path && fp_path_within(project->path, source))
        return false;
    return !fp_place_objection(source, plan->home) ||
           (store && !fp_path_within(store, plan->home) && !fp_place_overlaps_state(source));
}

static bool share(const planner *plan, const char *source)
{
    struct stat st;
    if (g_hash_table_contains(plan->shared, source))
        return true;
    if (!may_share(plan, source) || lstat(source, &st) < 0 ||
        !(S_ISDIR(st.st_mode) || S_ISREG(st.st_mode)) || access(source, R_OK) < 0)
        return false;
    g_hash_table_add(plan->shared, g_strdup(source));
    /* A strict umask made the whole installation private; otherwise what is private stays so. */
    fp_plan_share(plan->view, source, !(st.st_mode & S_IROTH));
    if (S_ISDIR(st.st_mode) && !g_str_has_suffix(source, "/store"))
        fp_plan_conceal_credentials(plan->view, source);
    return true;
}

static void share_parts(const planner *plan, const char *root, const char *const *parts)
{
    for (; *parts; parts++) {
        g_autofree char *part = g_build_filename(root, *parts, NULL);
        g_autofree char *target = g_file_read_link(part, NULL);
        if (target)
            fp_plan_add(plan->view, FP_VIEW_LINK, part, target);
        else
            share(plan, part);
    }
    fp_plan_conceal_credentials(plan->view, root);
}

static void add_program(const planner *plan, const char *folder, const char *name);

static bool share_root_of(const planner *plan, const char *folder)
{
    g_autofree char *manager = fp_root_by_place(folder, plan->home);
    if (manager && share(plan, manager))
        return true;
    fp_toolchain_root root = fp_root_by_content(folder, may_be_planted(plan, folder));
    g_autofree char *path = root.path;
    /* With a prefix such as ~/.local or home itself, `share` and `lib` hold much else. */
    if (!path || !may_share(plan, path))
        return false;
    if (!root.parts)
        return share(plan, path);
    share_parts(plan, path, root.parts);
    add_program(plan, folder, "python");
    return true;
}

/* Whether `folder` is in the view as part of an installation. */
static bool add_root(const planner *plan, const char *folder)
{
    void *known;
    if (is_system(folder))
        return true;
    if (g_hash_table_lookup_extended(plan->examined, folder, NULL, &known))
        return known != NULL;
    g_hash_table_insert(plan->examined, g_strdup(folder), GINT_TO_POINTER(true));
    bool found = share_root_of(plan, folder);
    g_hash_table_insert(plan->examined, g_strdup(folder), GINT_TO_POINTER(found));
    return found;
}

/* A link to a program brings that program's installation, or else the one file. */
static void add_program(const planner *plan, const char *folder, const char *name)
{
    g_autofree char *program = follow(plan, folder, name);
    struct stat st;
    if (!program || stat(program, &st) < 0 || !S_ISREG(st.st_mode) || !(st.st_mode & S_IXUSR))
        return;
    g_autofree char *parent = g_path_get_dirname(program);
    if (!g_str_equal(parent, folder) && !add_root(plan, parent))
        share(plan, program);
}

static void add_companion(const planner *plan, const char *in_home, const char *variable)
{
    const char *moved = variable ? g_environ_getenv(plan->request->environment, variable) : NULL;
    g_autofree char *path = g_build_filename(plan->home, in_home, NULL);
    g_autofree char *named =
        moved && *moved == '/' ? g_strconcat(moved, strchrnul(in_home, '/'), NULL) : g_strdup(path);
    fp_plan_depend(plan->view, named, FP_DEPENDS_ON_IDENTITY);
    g_autofree char *source = follow(plan, "/", named);
    if (!source || !(is_system(source) || share(plan, source)))
        return;
    /* The variable is not passed in, so the default place leads there. */
    if (!g_str_equal(source, path))
        fp_plan_add(plan->view, FP_VIEW_LINK, path, source);
}

static void add_companions(const planner *plan, const char *folder)
{
    for (size_t i = 0; i < G_N_ELEMENTS(companions); i++) {
        g_autofree char *program = g_build_filename(folder, companions[i].program, NULL);
        if (access(program, X_OK) == 0)
            add_companion(plan, companions[i].in_home, companions[i].variable);
    }
}

/* `pip install --user` and npm with that prefix put the code of ~/.local/bin here. */
static void add_user_packages(const planner *plan)
{
    g_autofree char *lib = g_build_filename(plan->home, ".local/lib", NULL);
    g_auto(GStrv) names = fp_plan_list(lib);
    for (char **name = names; *name; name++) {
        g_autofree char *packages = g_build_filename(lib, *name, NULL);
        if (g_str_has_prefix(*name, "python") || g_str_equal(*name, "node_modules"))
            share(plan, packages);
    }
}

static void add_linked_programs(const planner *plan, const char *folder)
{
    if (is_system(folder) && !fp_path_within(folder, "/usr/local")) {
        for (const char *const *name = alternatives; *name; name++)
            add_program(plan, folder, *name);
        return;
    }
    g_autoptr(DIR) listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));)
        if (entry->d_type == DT_LNK)
            add_program(plan, folder, entry->d_name);
}

/* Under WSL, PATH lists Windows' folders: slow to read, and their programs cannot run inside. */
static bool is_windows_drive(const char *path)
{
    return g_str_has_prefix(path, "/mnt/") && g_ascii_islower(path[5]) && path[6] == '/' &&
           access("/run/WSL", F_OK) == 0;
}

static void add_path_entry(const planner *plan, const char *entry, GHashTable *seen)
{
    if (*entry != '/' || is_windows_drive(entry) || in_project(plan, entry))
        return;
    fp_plan_depend(plan->view, entry, FP_DEPENDS_ON_CONTENT);
    g_autofree char *folder = follow(plan, "/", entry);
    if (!folder || !g_file_test(folder, G_FILE_TEST_IS_DIR) ||
        !g_hash_table_add(seen, g_strdup(folder)))
        return;
    if (!add_root(plan, folder) && !share(plan, folder))
        return;
    if (is_system(folder) && g_str_has_suffix(folder, "/bin")) {
        g_autofree char *prefix = g_path_get_dirname(folder);
        fp_plan_conceal_credentials(plan->view, prefix);
    }
    if (may_be_planted(plan, folder))
        return;
    add_linked_programs(plan, folder);
    add_companions(plan, folder);
    if (g_str_has_suffix(folder, "/.local/bin"))
        add_user_packages(plan);
}

static GHashTable *new_path_table(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void fp_plan_toolchains(fp_system_view *view, const fp_system_request *request)
{
    const char *path = g_environ_getenv(request->environment, "PATH");
    g_auto(GStrv) entries = g_strsplit(path ? path : "", ":", -1);
    g_autofree char *home = realpath(request->home, NULL);
    g_autoptr(GHashTable) planted = new_path_table();
    g_autoptr(GHashTable) examined = new_path_table();
    g_autoptr(GHashTable) shared = new_path_table();
    g_autoptr(GHashTable) seen = new_path_table();
    planner plan = { view, request, home ? home : request->home, planted, examined, shared };
    for (char **entry = entries; *entry; entry++)
        add_path_entry(&plan, *entry, seen);
}
