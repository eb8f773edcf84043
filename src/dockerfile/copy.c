/* Paths are first resolved in the image below, so the new layer is written through no link. */
#include "dockerfile/copy.h"

#include "base/archive.h"
#include "base/scratch.h"
#include "images/blob.h"
#include "images/config.h"
#include "store/content.h"

void fp_copy_clear(fp_copy *copy)
{
    g_clear_pointer(&copy->entries, g_array_unref);
    g_strfreev(copy->documents);
    g_free(copy->destination);
}

static char *digest_entry(const fp_copy *copy, const fp_context_entry *entry, fp_error *err)
{
    if (S_ISDIR(entry->st.st_mode))
        return g_strdup("");
    fp_autoclose int content = fp_context_open_entry(copy->context, entry, err);
    if (content < 0 || S_ISREG(entry->st.st_mode))
        return content < 0 ? NULL : fp_image_digest_file(content, err);
    g_autoptr(GString) target = fp_content_read(content, PATH_MAX);
    return g_strdup(target ? target->str : "");
}

char *fp_copy_fingerprint(const fp_copy *copy, fp_error *err)
{
    g_autoptr(GString) all = g_string_new(NULL);
    g_string_printf(all, "%d %d %d %u %s%c", copy->into_folder, copy->unpacks, copy->mode,
                    copy->entries->len, copy->destination, 0);
    for (guint i = 0; i < copy->entries->len; i++) {
        const fp_context_entry *entry = &g_array_index(copy->entries, fp_context_entry, i);
        g_autofree char *digest = digest_entry(copy, entry, err);
        if (!digest)
            return NULL;
        g_string_append_printf(all, "%o %d %s%c%s%c", entry->st.st_mode, entry->is_source,
                               entry->name, 0, digest, 0);
    }
    for (char **text = copy->documents; text && *text; text++)
        g_string_append_len(all, *text, (gssize)strlen(*text) + 1);
    return fp_image_digest_text(all->str, all->len);
}

typedef struct {
    const fp_copy *copy;
    int root;
    GHashTable *folders; /* that have been made: where each path leads */
} writer;

static char *resolve(const writer *to, const char *path, mode_t *mode, fp_error *err)
{
    char *real = fp_image_tree_resolve(to->copy->below, path, mode);
    if (!real)
        fp_error_set(err, FP_INVALID_ARGS, "%.300s leads into a loop of links", path);
    return real;
}

/* Returns where it leads, borrowed. It has the mode that the image gives it. */
static const char *make_folder(writer *to, const char *path, fp_error *err)
{
    mode_t mode;
    const char *known = g_str_equal(path, "/") ? "/" : g_hash_table_lookup(to->folders, path);
    g_autofree char *real = known ? NULL : resolve(to, path, &mode, err);
    if (!real)
        return known;
    g_autofree char *above = g_path_get_dirname(real), *name = g_path_get_basename(real);
    if (mode && !S_ISDIR(mode)) {
        fp_error_set(err, FP_INVALID_ARGS, "%.300s is a file in the image, not a folder", path);
        return NULL;
    }
    if (!make_folder(to, above, err))
        return NULL;
    fp_autoclose int parent = fp_open_beneath(to->root, above + 1, O_PATH | O_DIRECTORY, 0);
    if (real[1] && mkdirat(parent, name, (mode ? mode : 0755) | S_IRWXU) < 0 && errno != EEXIST) {
        fp_error_set_errno(err, "create %s", path);
        return NULL;
    }
    g_hash_table_insert(to->folders, g_strdup(path), g_steal_pointer(&real));
    return g_hash_table_lookup(to->folders, path);
}

/* Where an entry belongs in the layer, relative to its root. Its folder is made. */
static char *make_room(writer *to, const char *path, bool is_folder, fp_error *err)
{
    g_autofree char *above = g_path_get_dirname(path), *name = g_path_get_basename(path);
    const char *folder = make_folder(to, is_folder ? path : above, err);
    return folder ? g_build_filename(folder + 1, is_folder ? NULL : name, NULL) : NULL;
}

static int write_leaf(int parent, const char *name, int content, const struct stat *st)
{
    const struct timespec times[] = { st->st_mtim, st->st_mtim };
    if (fp_remove_tree(parent, name) < 0 || fp_content_copy(content, parent, name) < 0 ||
        (!S_ISLNK(st->st_mode) && fchmodat(parent, name, st->st_mode & ACCESSPERMS, 0) < 0))
        return -1;
    return utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW);
}

/* `content` is -1 for a folder. */
static int put(writer *to, const char *path, int content, struct stat st, fp_error *err)
{
    bool is_folder = S_ISDIR(st.st_mode);
    g_autofree char *place = make_room(to, path, is_folder, err);
    if (!place)
        return -1;
    if (to->copy->mode >= 0)
        st.st_mode = (st.st_mode & S_IFMT) | (mode_t)to->copy->mode;
    g_autofree char *above = g_path_get_dirname(place), *name = g_path_get_basename(place);
    fp_autoclose int folder =
        fp_open_beneath(to->root, is_folder ? place : above, O_RDONLY | O_DIRECTORY, 0);
    if (folder < 0 || (is_folder ? fchmod(folder, (st.st_mode & (ACCESSPERMS | S_ISVTX)) | S_IRWXU)
                                 : write_leaf(folder, name, content, &st)) < 0)
        return fp_fail_errno(err, "create %s", path);
    return 0;
}

static char *beneath_destination(const writer *to, const char *name)
{
    return fp_image_clean_path(name, to->copy->destination);
}

static int put_file_source(writer *to, const char *name, int content, struct stat st, fp_error *err)
{
    mode_t mode;
    g_autofree char *real = resolve(to, to->copy->destination, &mode, err);
    g_autofree char *inside = beneath_destination(to, name);
    return real ? put(to, to->copy->into_folder || S_ISDIR(mode) ? inside : real, content, st, err)
                : -1;
}

static int extract(writer *to, fp_unpacker *unpacker, fp_archive_entry entry, fp_error *err)
{
    g_autofree char *path = beneath_destination(to, entry.path);
    g_autofree char *linked = entry.hard_link ? beneath_destination(to, entry.hard_link) : NULL;
    g_autofree char *place = make_room(to, path, S_ISDIR(entry.mode), err);
    g_autofree char *original = place && linked ? make_room(to, linked, false, err) : NULL;
    if (!place || (linked && !original))
        return -1;
    entry.path = place;
    entry.hard_link = original;
    entry.is_whiteout = entry.is_opaque = false;
    return *place ? fp_unpacker_extract(unpacker, &entry, to->root, err) : 0;
}

/* Returns 1, or 0 if the file is no tar. */
static int unpack(writer *to, const char *name, int content, fp_error *err)
{
    fp_archive_entry entry;
    if (g_regex_match_simple("\\.(tar\\.|t)(xz|bz2?)$", name, G_REGEX_RAW, 0))
        return fp_fail(err, FP_UNSUPPORTED,
                       "ADD of xz and bzip2 archives is not supported; COPY "
                       "it, and unpack it with RUN");
    if (fp_archive_is_zip(content))
        return 0;
    g_autoptr(fp_unpacker) unpacker = fp_unpacker_new(
        content, (fp_archive_limits){ to->copy->most_bytes, .is_rooted = true }, err);
    int found = unpacker ? fp_unpacker_next(unpacker, &entry, err) : -1;
    if (found == 0 || (found < 0 && err->code == FP_CORRUPT))
        return (int)lseek(content, 0, SEEK_SET);
    for (; found > 0; found = fp_unpacker_next(unpacker, &entry, err))
        if (extract(to, unpacker, entry, err) < 0)
            return -1;
    return found < 0 || fp_unpacker_finish(unpacker, to->root, err) < 0 ? -1 : 1;
}

static int put_entry(writer *to, const fp_context_entry *entry, fp_error *err)
{
    g_autofree char *path = beneath_destination(to, entry->name);
    if (S_ISDIR(entry->st.st_mode) && entry->is_source)
        return make_folder(to, path, err) ? 0 : -1;
    if (S_ISDIR(entry->st.st_mode))
        return put(to, path, -1, entry->st, err);
    fp_autoclose int content = fp_context_open_entry(to->copy->context, entry, err);
    if (content < 0 || !entry->is_source)
        return content < 0 ? -1 : put(to, path, content, entry->st, err);
    int unpacked = to->copy->unpacks ? unpack(to, entry->name, content, err) : 0;
    return unpacked ? MIN(unpacked, 0) : put_file_source(to, entry->name, content, entry->st, err);
}

static int put_document(writer *to, const char *name, const char *text, fp_error *err)
{
    struct stat st;
    fp_autoclose int content = fp_scratch_file(err);
    if (content < 0 || fp_write_all(content, text, strlen(text)) < 0 || fchmod(content, 0644) < 0 ||
        fstat(content, &st) < 0)
        return fp_fail_errno(err, "write %s", name);
    return put_file_source(to, name, content, st, err);
}

int fp_copy_make(const fp_copy *copy, int folder, fp_error *err)
{
    fp_autoclose int root = fp_image_layer_begin(folder);
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    writer to = { copy, root, folders };
    int status = root < 0 ? fp_fail_errno(err, "create a layer") : 0;
    if (status == 0 && copy->into_folder && !make_folder(&to, copy->destination, err))
        return -1;
    for (guint i = 0; status == 0 && i < copy->entries->len; i++)
        status = put_entry(&to, &g_array_index(copy->entries, fp_context_entry, i), err);
    for (char **document = copy->documents; status == 0 && document && *document; document += 2)
        status = put_document(&to, document[0], document[1], err);
    if (status == 0 && fp_image_layer_give_to_sandbox(root) < 0)
        return fp_fail_errno(err, "create a layer");
    return status;
}
