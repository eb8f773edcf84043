/* Reads a stack of layers as overlayfs would show it. */
#include "base/state.h"
#include "providers/site/inner.h"
#include "store/content.h"
#include "transfer/tree.h"
#include "tunnel/delta.h"

static void clear_folder(void *folder)
{
    fp_relock(folder);
}

/* Of fp_unlocked, newest first. */
static GArray *new_folders(void)
{
    GArray *folders = g_array_new(FALSE, FALSE, sizeof(fp_unlocked));
    g_array_set_clear_func(folders, clear_folder);
    return folders;
}

static int fd_at(const GArray *folders, guint position)
{
    return g_array_index(folders, fp_unlocked, position).fd;
}

/* The folders called `name` that merge, from position `first` down. */
static GArray *descend(const GArray *parents, guint first, const char *name)
{
    g_autoptr(GArray) folders = new_folders();
    for (guint i = first; i < parents->len; i++) {
        struct stat st;
        fp_unlocked folder;
        if (fstatat(fd_at(parents, i), name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (!S_ISDIR(st.st_mode))
            break;
        if (fp_unlock(fd_at(parents, i), name, S_IRUSR | S_IXUSR, &folder) < 0)
            return NULL;
        g_array_append_val(folders, folder);
        if (fp_is_opaque(folder.fd))
            break;
    }
    return g_steal_pointer(&folders);
}

static int send_content(fp_link *link, int dir, const char *name, fp_error *err)
{
    fp_autorelock fp_unlocked entry = { .fd = -1 };
    fp_autoclose int content =
        fp_unlock(dir, name, S_IRUSR, &entry) < 0 ? -1 : fp_content_open(dir, name);
    if (content >= 0 && S_ISREG(entry.st.st_mode))
        return fp_delta_send_file(link, name, content, &entry.st, err);
    g_autoptr(GString) target = content < 0 ? NULL : fp_content_read(content, PATH_MAX);
    return target ? fp_delta_send_entry(link, name, &entry.st, target->str, false, err)
                  : fp_fail_errno(err, "read %s in a layer", name);
}

static int send_folder(fp_link *link, const GArray *parents, guint first, const char *name,
                       int depth, fp_error *err);

static int send_entries(fp_link *link, const GArray *folders, int depth, fp_error *err)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < folders->len; i++) {
        g_autoptr(DIR) listing = fp_open_listing(fd_at(folders, i), "");
        if (!listing)
            return fp_fail_errno(err, "list a folder of a layer");
        for (const struct dirent *entry; (entry = fp_next_entry(listing));) {
            const char *name = entry->d_name;
            if (!g_hash_table_add(seen, g_strdup(name)))
                continue;
            if (entry->d_type == DT_DIR ? send_folder(link, folders, i, name, depth + 1, err) < 0
                                        : fp_has_content(DTTOIF(entry->d_type)) &&
                                              send_content(link, dirfd(listing), name, err) < 0)
                return -1;
        }
    }
    return fp_link_send_end(link, err);
}

static int send_folder(fp_link *link, const GArray *parents, guint first, const char *name,
                       int depth, fp_error *err)
{
    static const struct stat absent = { .st_mode = S_IFDIR | 0755 };
    if (depth >= FP_DEEPEST_TREE)
        return fp_fail(err, FP_TOO_LARGE, "folders nest more than %d deep at %s", FP_DEEPEST_TREE,
                       name);
    g_autoptr(GArray) folders = descend(parents, first, name);
    if (!folders)
        return fp_fail_errno(err, "open %s in a layer", name);
    const struct stat *st = folders->len ? &g_array_index(folders, fp_unlocked, 0).st : &absent;
    return fp_delta_send_entry(link, name, st, NULL, true, err) < 0
               ? -1
               : send_entries(link, folders, depth, err);
}

int fp_site_send_tree(fp_link *link, const fp_stack *files, const char *name, fp_error *err)
{
    g_autoptr(GArray) layers = new_folders();
    for (size_t i = files->layer_count; i-- > 0;) {
        fp_unlocked layer;
        if (fp_unlock(fp_state.layers_fd, files->layers[i].text, 0, &layer) < 0)
            return fp_fail_errno(err, "open a layer");
        g_array_append_val(layers, layer);
    }
    return send_folder(link, layers, 0, name, 0, err);
}

int fp_site_send_folder(fp_link *link, int dir, const char *name, fp_error *err)
{
    g_autoptr(GArray) parent = g_array_new(FALSE, FALSE, sizeof(fp_unlocked));
    g_array_append_vals(parent, &(fp_unlocked){ .fd = dir }, 1);
    return send_folder(link, parent, 0, name, 0, err);
}
