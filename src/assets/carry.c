#include "assets/carry.h"

#include <limits.h>

#include "base/files.h"
#include "base/state.h"
#include "base/units.h"
#include "view/places.h"
#include "view/secrets.h"

static bool is_generated(const char *name)
{
    static const char *const names[] = { ".git",        ".venv",     "node_modules",
                                         "__pycache__", ".DS_Store", NULL };
    return g_strv_contains(names, name);
}

typedef struct {
    fp_bundle *bundle;
    const fp_secret_rules *rules;
    const char *in_project; /* the folder's path there */
} walk;

static GString *read_content(const walk *tree, int dir, const char *name, const struct stat *st)
{
    if (S_ISREG(st->st_mode)) {
        fp_autoclose int file = fp_open_regular(dir, name);
        return file < 0 ? NULL : fp_read_all(file, FP_BUNDLE_MAX_BYTES - tree->bundle->bytes);
    }
    char target[PATH_MAX];
    ssize_t length = S_ISLNK(st->st_mode) ? readlinkat(dir, name, target, sizeof target) : 0;
    return length < 0 ? NULL : g_string_new_len(target, length);
}

static int add_children(const walk *tree, int dir, const char *name, const char *path,
                        fp_error *err);

static int add_entry(const walk *tree, int dir, const char *name, const char *path, fp_error *err)
{
    struct stat st;
    if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return fp_fail_errno(err, "read %s", path);
    g_autofree char *judged = g_build_filename(tree->in_project, path, NULL);
    if (is_generated(name) || fp_secret_judge(tree->rules, judged, S_ISDIR(st.st_mode)))
        return 0;
    if (S_ISREG(st.st_mode) && fp_bundle_check_room(tree->bundle, st.st_size, err) < 0)
        return -1;
    GString *content = read_content(tree, dir, name, &st);
    if (!content)
        return fp_fail_errno(err, "read %s", path);
    if (fp_bundle_put(tree->bundle, path, st.st_mode, content, err) < 0)
        return -1;
    return S_ISDIR(st.st_mode) ? add_children(tree, dir, name, path, err) : 0;
}

static int add_children(const walk *tree, int dir, const char *name, const char *path,
                        fp_error *err)
{
    g_autoptr(DIR) listing = fp_open_listing(dir, name);
    if (!listing)
        return fp_fail_errno(err, "list %s", *path ? path : "it");
    for (const struct dirent *entry; (entry = fp_next_entry(listing));) {
        g_autofree char *child = g_build_filename(path, entry->d_name, NULL);
        if (add_entry(tree, dirfd(listing), entry->d_name, child, err) < 0)
            return -1;
    }
    return 0;
}

const char *fp_bundle_objection(const char *folder, const fp_discretion *discretion)
{
    bool is_installed =
        g_str_has_prefix(folder, "/usr/share/") || g_str_has_prefix(folder, "/usr/local/share/");
    return is_installed && !fp_place_overlaps_state(folder)
               ? NULL
               : fp_place_objection(folder, discretion->home);
}

static int read_folder(fp_bundle *bundle, const char *folder, const fp_discretion *discretion,
                       fp_error *err)
{
    const char *project = discretion->project;
    const char *objection = fp_bundle_objection(folder, discretion);
    if (objection)
        return fp_fail(err, FP_DENIED, "%s %s; give these files a folder of their own", folder,
                       objection);
    fp_autoclose int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return fp_fail_errno(err, "open %s", folder);
    char *none[] = { NULL };
    fp_secret_rules *rules =
        fp_secret_rules_new(discretion->hide ? discretion->hide : none, none, false);
    const char *rest = project && fp_path_within(folder, project) ? folder + strlen(project) : "";
    int status = add_children(&(walk){ bundle, rules, rest + (*rest == '/') }, dir, "", "", err);
    fp_secret_rules_free(rules);
    return status < 0 ? fp_fail_prefix(err, "%s", folder) : 0;
}

fp_bundle *fp_bundle_read_folder(const char *folder, const fp_discretion *discretion, fp_error *err)
{
    g_autoptr(fp_bundle) bundle = fp_bundle_new();
    return read_folder(bundle, folder, discretion, err) < 0 ? NULL : g_steal_pointer(&bundle);
}

/* An entry's stated size is not believed: a zip need not have one. */
static int read_rest(fp_unpacker *unpacker, const fp_bundle *bundle, GString *data, fp_error *err)
{
    char chunk[1 << 16];
    for (;;) {
        ssize_t size = fp_unpacker_read(unpacker, chunk, sizeof chunk, err);
        if (size <= 0)
            return (int)size;
        if (fp_bundle_check_room(bundle, (int64_t)data->len + size, err) < 0)
            return -1;
        g_string_append_len(data, chunk, size);
    }
}

static int put_copy(fp_bundle *bundle, const char *path, const fp_bundle_entry *entry,
                    fp_error *err)
{
    return fp_bundle_put(bundle, path, entry->mode,
                         g_string_new_len(entry->data->str, (gssize)entry->data->len), err);
}

/* Such a link costs an archive nothing, so each copy counts even if a later entry replaces it. */
static int add_hard_link(const fp_archive_entry *entry, fp_bundle *bundle, int64_t *copied,
                         fp_error *err)
{
    const fp_bundle_entry *twin = fp_bundle_find(bundle, entry->hard_link);
    if (!twin)
        return fp_fail(err, FP_CORRUPT, "%.300s is a hard link to nothing", entry->path);
    *copied += (int64_t)twin->data->len;
    return fp_bundle_check_room(&(fp_bundle){ 0 }, *copied, err) < 0
               ? -1
               : put_copy(bundle, entry->path, twin, err);
}

static int add_unpacked(fp_unpacker *unpacker, const fp_archive_entry *entry, fp_bundle *bundle,
                        int64_t *copied, fp_error *err)
{
    if (!*entry->path || fp_path_within(entry->path, "__MACOSX"))
        return 0;
    if (entry->hard_link)
        return add_hard_link(entry, bundle, copied, err);
    g_autoptr(GString) data = g_string_new(S_ISLNK(entry->mode) ? entry->target : NULL);
    return S_ISREG(entry->mode) && read_rest(unpacker, bundle, data, err) < 0
               ? -1
               : fp_bundle_put(bundle, entry->path, entry->mode, g_steal_pointer(&data), err);
}

fp_bundle *fp_bundle_read_archive(int fd, fp_error *err)
{
    /* The bundle's own caps come first; these end an archive that repeats one name. */
    fp_archive_limits limits = { 2L * FP_BUNDLE_MAX_BYTES, 4L * FP_BUNDLE_MAX_ENTRIES };
    g_autoptr(fp_unpacker) unpacker = fp_unpacker_new(fd, limits, err);
    g_autoptr(fp_bundle) bundle = fp_bundle_new();
    fp_archive_entry entry;
    int64_t copied = 0;
    int status = unpacker ? 1 : -1;
    while (status > 0 && (status = fp_unpacker_next(unpacker, &entry, err)) > 0)
        if (add_unpacked(unpacker, &entry, bundle, &copied, err) < 0)
            return NULL;
    if (status < 0 && err->code == FP_TOO_LARGE)
        fp_error_prefix(err, "a bundle may hold %s in %d files and folders",
                        fp_format_size(FP_BUNDLE_MAX_BYTES).text, FP_BUNDLE_MAX_ENTRIES);
    return status < 0 ? NULL : g_steal_pointer(&bundle);
}

char *fp_bundle_unwrap(fp_bundle **bundle)
{
    g_autoptr(fp_bundle) inner = fp_bundle_new();
    const fp_bundle_entry *top = NULL, *entry;
    fp_error ignored;
    fp_bundle_foreach (*bundle, entry) {
        /* Each is put anew, as a link that was inside may now lead out. */
        if (!top)
            top = entry;
        else if (!fp_path_within(entry->path, top->path) ||
                 put_copy(inner, entry->path + strlen(top->path) + 1, entry, &ignored) < 0)
            return NULL;
    }
    if (!top || !S_ISDIR(top->mode))
        return NULL;
    char *name = g_strdup(top->path);
    fp_bundle_free(*bundle);
    *bundle = g_steal_pointer(&inner);
    return name;
}

int fp_bundle_pack(const fp_bundle *bundle, const char *folder, fp_archive_format format, int fd,
                   fp_error *err)
{
    fp_id name = fp_id_new();
    if (mkdirat(fp_state.scratch_fd, name.text, 0700) < 0)
        return fp_fail_errno(err, "write to %s", fp_state.path);
    fp_autoclose int dir =
        fp_open_beneath(fp_state.scratch_fd, name.text, O_RDONLY | O_DIRECTORY, 0);
    g_autoptr(fp_packer) packer =
        fp_bundle_write(bundle, dir, err) < 0 ? NULL : fp_packer_new(fd, format, err);
    bool packed = packer && fp_packer_add_tree(packer, dir, &(fp_pack_options){ folder }, err) == 0;
    fp_remove_tree(fp_state.scratch_fd, name.text);
    return packed ? fp_packer_finish(packer, err) : -1;
}
