#include "inside/walk.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "git/ignore.h"
#include "inside/globs.h"
#include "inside/open.h"

typedef struct {
    size_t prefix;      /* the length of the folder's path, with its slash */
    GPtrArray *entries; /* each a d_type and a name; none above the start */
    guint next;
    fp_ignore *rules;
    size_t room_for_rules;
    bool is_repository; /* the rules above it do not reach in */
} level;

struct fp_finder {
    fp_find_request request;
    GPtrArray *wanted, *excluded;
    GArray *levels;
    guint levels_above; /* the start */
    size_t start_prefix;
    GString *path;
    bool enters;             /* the folder at `path`, on the way to the next entry */
    unsigned char lone_type; /* of a start that is no folder, until it is given out */
    int64_t unreadable;
    char *first_unreadable;
    char *excess; /* why the ignore files cannot be obeyed, which ends the walk */
};

static void clear_level(void *element)
{
    level *folder = element;
    g_ptr_array_unref(folder->entries);
    fp_ignore_free(folder->rules);
}

void fp_finder_note_unreadable(fp_finder *finder, const char *path)
{
    if (finder->unreadable++ == 0)
        finder->first_unreadable = g_strdup(path);
}

static void add_rules(fp_finder *finder, level *folder, int fd, const char *name)
{
    if (finder->request.ignored || finder->excess)
        return;
    fp_autoclose int file = fp_open_regular(fd, name);
    g_autoptr(GString) text = file < 0 ? NULL : fp_read_all(file, folder->room_for_rules);
    if (text) {
        folder->rules = folder->rules ? folder->rules : fp_ignore_new();
        folder->room_for_rules -= text->len;
        fp_ignore_add(folder->rules, text->str);
    } else if (file >= 0 && errno == EFBIG) {
        g_autofree char *path = g_strconcat(finder->path->str, name, NULL);
        finder->excess = fp_ignore_too_large(path);
    }
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(*(char *const *)a + 1, *(char *const *)b + 1);
}

/* Adds a level for the folder at `path`; without `lists`, only for its rules. */
static int enter(fp_finder *finder, bool lists)
{
    GString *path = finder->path;
    g_autoptr(DIR) listing = opendir(path->len ? path->str : ".");
    if (!listing)
        return -1;
    if (path->len > 0 && path->str[path->len - 1] != '/')
        g_string_append_c(path, '/');
    level folder = { path->len, g_ptr_array_new_with_free_func(g_free) };
    guint depth = finder->levels->len;
    folder.room_for_rules = depth ? g_array_index(finder->levels, level, depth - 1).room_for_rules
                                  : FP_IGNORE_FILES_SIZE;
    bool has_rules = false;
    for (const struct dirent *entry; (entry = fp_next_entry(listing));) {
        folder.is_repository |= g_str_equal(entry->d_name, ".git");
        has_rules |= g_str_equal(entry->d_name, ".gitignore");
        if (lists)
            g_ptr_array_add(folder.entries,
                            g_strconcat((char[]){ (char)entry->d_type, 0 }, entry->d_name, NULL));
    }
    g_ptr_array_sort(folder.entries, compare_entries);
    if (folder.is_repository)
        add_rules(finder, &folder, dirfd(listing), ".git/info/exclude");
    if (has_rules)
        add_rules(finder, &folder, dirfd(listing), ".gitignore");
    g_array_append_val(finder->levels, folder);
    return 0;
}

static int start_at(fp_finder *finder, const char *project, const char *path, fp_error *err)
{
    struct stat st;
    g_autofree char *real = realpath(path, NULL);
    if (!real || stat(real, &st) < 0)
        return fp_fail_at("list", path, err);
    bool in_project = fp_path_within(real, project);
    const char *start = in_project ? real + strlen(project) : real;
    start += in_project && *start == '/';
    for (const char *end = start; in_project && *start && end; end = strchr(end + 1, '/')) {
        g_string_append_len(g_string_truncate(finder->path, 0), start, end - start);
        enter(finder, false);
    }
    finder->levels_above = finder->levels->len;
    g_string_assign(finder->path, start);
    if (!S_ISDIR(st.st_mode))
        finder->lone_type = IFTODT(st.st_mode);
    else if (enter(finder, true) < 0)
        return fp_fail_at("list", path, err);
    finder->start_prefix = finder->path->len;
    return 0;
}

fp_finder *fp_finder_new(const fp_frame *frame, fp_find_request *request, const char **pattern,
                         fp_error *err)
{
    const char *strings[4];
    if (fp_frame_open(frame, frame->type, request, sizeof *request, strings, 4, err) < 0)
        return NULL;
    g_autoptr(fp_finder) finder = g_new(fp_finder, 1);
    *finder = (fp_finder){ .request = *request,
                           .wanted = g_ptr_array_new_with_free_func(g_free),
                           .excluded = g_ptr_array_new_with_free_func(g_free),
                           .levels = g_array_new(FALSE, FALSE, sizeof(level)),
                           .path = g_string_new(NULL) };
    g_array_set_clear_func(finder->levels, clear_level);
    *pattern = strings[3];
    bool negated = *strings[1] == '!';
    GPtrArray *named = negated ? finder->excluded : finder->wanted;
    g_autofree char *project = getcwd(NULL, 0);
    if (!project) {
        fp_fail_at("list", strings[0], err);
        return NULL;
    }
    if (fp_globs_add(named, strings[1] + negated, project, err) < 0 ||
        fp_globs_add(finder->excluded, strings[2], project, err) < 0 ||
        start_at(finder, project, strings[0], err) < 0)
        return NULL;
    return g_steal_pointer(&finder);
}

void fp_finder_free(fp_finder *finder)
{
    g_ptr_array_unref(finder->wanted);
    g_ptr_array_unref(finder->excluded);
    g_array_unref(finder->levels);
    g_string_free(finder->path, TRUE);
    g_free(finder->first_unreadable);
    g_free(finder->excess);
    g_free(finder);
}

static bool is_ignored(fp_finder *finder, const char *name, bool is_dir)
{
    if (g_str_equal(name, ".git"))
        return true;
    int64_t effort_left = FP_IGNORE_EFFORT;
    for (guint i = finder->levels->len; i-- > 0;) {
        const level *folder = &g_array_index(finder->levels, level, i);
        fp_ignore_verdict verdict =
            folder->rules
                ? fp_ignore_judge_within(folder->rules, finder->path->str + folder->prefix, is_dir,
                                         &effort_left)
                : FP_IGNORE_SILENT;
        if (verdict == FP_IGNORE_GAVE_UP)
            finder->excess = fp_ignore_too_slow(finder->path->str);
        if (verdict != FP_IGNORE_SILENT || folder->is_repository)
            return verdict == FP_IGNORE_EXCLUDED;
    }
    return false;
}

/* A glob may be written from the start, or as the results are. */
static bool matches(const fp_finder *finder, const GPtrArray *globs)
{
    const char *path = finder->path->str;
    return globs->len > 0 && (fp_globs_match(globs, path + finder->start_prefix) ||
                              (finder->start_prefix > 0 && fp_globs_match(globs, path)));
}

static const char *step(fp_finder *finder)
{
    if (finder->enters && enter(finder, true) < 0 && errno != ENOENT)
        fp_finder_note_unreadable(finder, finder->path->str);
    finder->enters = false;
    for (guint count; !finder->excess && (count = finder->levels->len) > finder->levels_above;) {
        level *folder = &g_array_index(finder->levels, level, count - 1);
        if (folder->next < folder->entries->len) {
            const char *entry = folder->entries->pdata[folder->next++];
            g_string_append(g_string_truncate(finder->path, folder->prefix), entry + 1);
            return entry;
        }
        g_array_set_size(finder->levels, count - 1);
    }
    return NULL;
}

bool fp_finder_next(fp_finder *finder, fp_found *found)
{
    if (finder->lone_type) {
        *found = (fp_found){ finder->path->str, finder->lone_type };
        finder->lone_type = 0;
        return true;
    }
    for (const char *entry; (entry = step(finder));) {
        bool is_dir = *entry == DT_DIR;
        if (matches(finder, finder->excluded))
            continue;
        *found = (fp_found){ finder->path->str, *entry, is_ignored(finder, entry + 1, is_dir) };
        finder->enters = is_dir && !found->ignored &&
                         finder->levels->len - finder->levels_above != finder->request.depth;
        if (finder->wanted->len == 0 || (!found->ignored && matches(finder, finder->wanted)))
            return true;
    }
    return false;
}

int fp_finder_finish(const fp_finder *finder, fp_link *link, bool more, fp_error *err)
{
    if (finder->excess)
        return fp_fail(err, FP_TOO_LARGE, "%s; shorten them, or pass `ignored`", finder->excess);
    fp_find_done done = { more, finder->unreadable };
    return fp_link_send(link, FP_FRAME_DONE, &done, sizeof done,
                        FP_FRAME_STRINGS(finder->unreadable ? finder->first_unreadable : ""), err);
}
