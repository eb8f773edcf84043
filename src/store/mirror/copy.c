/* Writes what is owed into a new layer. What changes meanwhile is found by the next scan. */
#include "store/mirror/passes.h"

#include "base/state.h"
#include "store/content.h"
#include "store/mirror/writers.h"

typedef struct {
    fp_mirror *mirror;
    const fp_id *layer;
    fp_trail *from, *to;
    fp_item *folder;
    GHashTable *linked; /* from an inode with several names to the item that was copied */
} copier;

/* The server alone can reach the new layer, so `name` is what it made there. */
static int finish(int folder, const char *name, const fp_look *look, struct timespec atime)
{
    const struct timespec times[] = { atime, look->mtime };
    if (geteuid() == 0 && fchownat(folder, name, look->uid, look->gid, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (!S_ISLNK(look->mode) && fchmodat(folder, name, look->mode & ALLPERMS, 0) < 0)
        return -1;
    return utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW);
}

static bool link_to_twin(const copier *copy, fp_item *item)
{
    void *inode = GSIZE_TO_POINTER(item->look.inode);
    const fp_item *twin = g_hash_table_lookup(copy->linked, inode);
    g_hash_table_insert(copy->linked, inode, item);
    if (!twin || !fp_same_time(twin->look.ctime, item->look.ctime))
        return false;
    item->unsure |= twin->unsure;
    g_autofree char *path = fp_item_path(twin);
    int top = g_array_index(copy->to, fp_entry, 0).fd;
    return path && linkat(top, path, fp_trail_fd(copy->to), item->name, 0) == 0;
}

static int reproduce(const fp_entry *entry, int folder, const char *name)
{
    mode_t mode = entry->look.mode;
    if (S_ISLNK(mode))
        return fp_content_copy(entry->fd, folder, name);
    if (!S_ISREG(mode))
        return mknodat(folder, name, mode & S_IFMT, 0);
    fp_autoclose int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || fp_copy_content(entry->fd, file) < 0)
        return -1;
    return fp_entry_pass_attributes(entry, file);
}

/* Returns 0 if a running process has taken it away, or put something else there. */
static int open_source(const copier *copy, fp_item *item, fp_entry *entry)
{
    int folder = fp_trail_fd(copy->from);
    fp_notices_keep_up(copy->mirror->notices);
    if (folder >= 0 && fp_entry_open(folder, item->name, entry) == 0) {
        if ((entry->look.mode & S_IFMT) == (item->look.mode & S_IFMT))
            return 1;
    } else if (folder >= 0 && errno != ENOENT && !fp_mirror_was_raced()) {
        return -1;
    }
    fp_entry_close(entry);
    fp_item_suspect(item->parent, item->name);
    item->look.size = -1; /* like no entry, so the next scan finds it changed */
    return 0;
}

static int copy_file(const copier *copy, fp_item *item)
{
    g_auto(fp_entry) entry = FP_NO_ENTRY;
    int found = open_source(copy, item, &entry), folder = fp_trail_fd(copy->to);
    if (found <= 0)
        return found;
    item->look = entry.look;
    item->copied_to = *copy->layer;
    item->unsure = entry.recent || (S_ISREG(entry.look.mode) && fp_has_writer(entry.fd));
    if (entry.links > 1 && link_to_twin(copy, item))
        return 0;
    if (reproduce(&entry, folder, item->name) < 0)
        return -1;
    return finish(folder, item->name, &entry.look, entry.atime);
}

static int enter_folder(copier *copy, fp_item *item)
{
    g_auto(fp_entry) source = FP_NO_ENTRY, target = FP_NO_ENTRY;
    int parent = fp_trail_fd(copy->to);
    if (open_source(copy, item, &source) < 0 || mkdirat(parent, item->name, 0700) < 0 ||
        fp_entry_open(parent, item->name, &target) < 0 ||
        (item->covers && fp_make_opaque(target.fd) < 0))
        return -1;
    fp_trail_enter(copy->from, &source);
    fp_trail_enter(copy->to, &target);
    fp_item_plan(item, item->owed);
    copy->folder = item;
    return 0;
}

/* Attributes come last, or the new entries would inherit a default ACL. */
static int leave_folder(copier *copy)
{
    const fp_item *item = copy->folder;
    g_auto(fp_entry) source = fp_trail_leave(copy->from), target = fp_trail_leave(copy->to);
    if (!(copy->folder = item->parent))
        return 0;
    if (fp_entry_pass_attributes(&source, target.fd) < 0)
        return -1;
    return finish(fp_trail_fd(copy->to), item->name, &item->look, item->look.mtime);
}

static int copy_next(copier *copy)
{
    g_autofree char *name = fp_item_next(copy->folder);
    if (!name)
        return leave_folder(copy);
    fp_item *item = fp_item_child(copy->folder, name);
    if (fp_is_whiteout(&item->look))
        return mknodat(fp_trail_fd(copy->to), name, S_IFCHR, 0);
    return S_ISDIR(item->look.mode) ? enter_folder(copy, item) : copy_file(copy, item);
}

int fp_mirror_copy(fp_mirror *mirror, const fp_id *layer)
{
    g_auto(fp_entry) source = FP_NO_ENTRY, target = FP_NO_ENTRY;
    if (mkdirat(fp_state.layers_fd, layer->text, 0700) < 0 ||
        fp_entry_open(fp_state.layers_fd, layer->text, &target) < 0 ||
        fp_entry_open(mirror->layer, ".", &source) < 0)
        return -1;
    g_autoptr(fp_trail) from = fp_trail_new(), to = fp_trail_new();
    g_autoptr(GHashTable) linked = g_hash_table_new(NULL, NULL);
    copier copy = { mirror, layer, from, to, mirror->known.top, linked };
    fp_trail_enter(from, &source);
    fp_trail_enter(to, &target);
    for (fp_item_plan(copy.folder, copy.folder->owed); copy.folder;)
        if (copy_next(&copy) < 0)
            return -1;
    return 0;
}
