#include "store/changelog.h"

#include <inttypes.h>
#include <string.h>

#include "base/state.h"

/* In this machine's byte order: a header, the changes, then their keys. */
static const char format[16] = "forkpen layer 1";

typedef struct {
    char format[sizeof format];
    char boot[40];
    uint64_t length;
    uint64_t keys_size;
    uint64_t is_import;
    fp_change_count count;
} header;

/* A stored flag: the record sets the base, in place of repeating it from those below. */
#define SETS_BASE (UINT32_C(1) << 31)

typedef struct {
    uint32_t key_offset, flags, mode, kept;
    uint64_t size;
    fp_version base;
} stored_change;

struct fp_changelog {
    const fp_id *layer;
    GBytes *bytes;
    header head;
    const stored_change *changes;
    const char *keys;
};

mode_t fp_change_result(const fp_change *change)
{
    bool arrives = fp_has_content(change->mode) || S_ISDIR(change->mode);
    return arrives ? change->mode & (S_IFMT | ACCESSPERMS) : 0;
}

char fp_change_status(const fp_change *change)
{
    if (change->flags & (FP_SAME | FP_HIDDEN))
        return 0;
    if (fp_has_content(change->mode))
        return fp_has_content(change->base.mode) ? 'M' : 'A';
    return fp_has_content(change->base.mode) ? 'D' : 0;
}

void fp_change_tally(const fp_change *change, int weight, fp_change_count *count)
{
    char status = fp_change_status(change);
    if (change->flags & FP_HIDDEN)
        count->hidden += S_ISDIR(change->mode) || change->flags & FP_SAME ? 0 : weight;
    else if (status && fp_key_in_git(change->key))
        count->in_git += weight;
    else if (status)
        *(status == 'A'   ? &count->added
          : status == 'M' ? &count->modified
                          : &count->deleted) += weight;
    else if (!(change->flags & FP_SAME))
        count->folders += weight;
    if (change->mode && !fp_change_result(change))
        count->special += weight;
    count->any =
        count->added || count->modified || count->deleted || count->in_git || count->folders;
}

static char *locate(const fp_id *layer, const char *key, uint32_t copy)
{
    return copy == FP_KEPT_IN_PLACE ? fp_key_join(layer->text, key)
                                    : g_strdup_printf("%s/base/%" PRIu32, layer->text, copy);
}

char *fp_change_location(const fp_change *change)
{
    return locate(change->layer, change->key, change->content ? change->content : FP_KEPT_IN_PLACE);
}

char *fp_change_base_location(const fp_change *change)
{
    return locate(change->base_layer, change->key, change->kept);
}

int fp_change_carry_base(fp_change *change, const fp_id *layer, uint32_t number)
{
    g_autofree char *source = change->kept ? fp_change_base_location(change) : NULL;
    change->base_layer = layer;
    if (!source)
        return 0;
    change->kept = number;
    g_autofree char *target = fp_change_base_location(change), *folder = fp_key_parent(target);
    g_autofree char *parent = fp_key_parent(source);
    fp_autorelock fp_unlocked from = { .fd = -1 };
    if ((mkdirat(fp_state.layers_fd, folder, 0700) < 0 && errno != EEXIST) ||
        fp_unlock(fp_state.layers_fd, parent, S_IXUSR, &from) < 0)
        return -1;
    if (linkat(from.fd, fp_key_name(source), fp_state.layers_fd, target, 0) == 0)
        return 0;
    fp_autoclose int content = errno == EMLINK ? fp_content_open_stored(source) : -1;
    return fp_content_copy(content, fp_state.layers_fd, target);
}

int fp_change_compare(const void *a, const void *b)
{
    return strcmp(((const fp_change *)a)->key, ((const fp_change *)b)->key);
}

/* If the kernel does not say, a name that only this server knows. */
static const char *this_boot(void)
{
    static char *boot;
    if (g_once_init_enter(&boot)) {
        g_autoptr(GString) id = fp_read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 39);
        g_once_init_leave(&boot, id ? g_strdup(id->str) : g_uuid_string_random());
    }
    return boot;
}

static int open_in_layer(const fp_id *layer, const char *name, int flags)
{
    g_autofree char *path = fp_key_join(layer->text, name);
    return fp_open_beneath(fp_state.layers_fd, path, flags, flags & O_CREAT ? 0600 : 0);
}

static int write_record(const fp_id *layer, GArray *changes, header head, fp_error *err)
{
    g_array_sort(changes, fp_change_compare);
    g_autofree stored_change *stored = g_new(stored_change, changes->len);
    g_autoptr(GString) keys = g_string_new(NULL);
    for (size_t i = 0; i < changes->len; i++) {
        const fp_change *change = &g_array_index(changes, fp_change, i);
        bool sets_base = change->base_layer && g_str_equal(change->base_layer->text, layer->text);
        stored[i] = (stored_change){ keys->len,    change->flags | (sets_base ? SETS_BASE : 0),
                                     change->mode, change->kept,
                                     change->size, change->base };
        g_string_append_len(keys, change->key, (gssize)strlen(change->key) + 1);
        if (keys->len > UINT32_MAX)
            return fp_fail(err, FP_TOO_LARGE, "the names of the changed files exceed 4 GiB");
    }
    head.length = changes->len;
    head.keys_size = keys->len;
    memcpy(head.format, format, sizeof format);
    g_strlcpy(head.boot, this_boot(), sizeof head.boot);
    fp_autoclose int fd = open_in_layer(layer, "changes", O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0 || fp_write_all(fd, &head, sizeof head) < 0 ||
        fp_write_all(fd, stored, changes->len * sizeof *stored) < 0 ||
        fp_write_all(fd, keys->str, keys->len) < 0)
        return fp_fail_errno(err, "record the sandbox's changes");
    return 0;
}

int fp_changelog_write(const fp_id *layer, GArray *changes, const fp_change_count *count,
                       fp_error *err)
{
    return write_record(layer, changes, (header){ .count = *count }, err);
}

int fp_changelog_write_import(const fp_id *layer, GArray *changes, fp_error *err)
{
    return write_record(layer, changes, (header){ .is_import = true }, err);
}

int fp_layer_mark_synced(const fp_id *layer)
{
    fp_autoclose int mark = open_in_layer(layer, "synced", O_WRONLY | O_CREAT);
    return mark < 0 ? -1 : 0;
}

bool fp_layer_is_marked_synced(const fp_id *layer)
{
    fp_autoclose int mark = open_in_layer(layer, "synced", O_PATH);
    return mark >= 0;
}

static int refuse_torn(fp_error *err)
{
    return fp_fail(err, FP_CORRUPT,
                   "the sandbox's files are damaged, or had not reached the disk when the machine "
                   "stopped; remove it with `forkpen rm`");
}

/* Most records are of a few changes, and mapping costs ten times as much as reading those. */
static GBytes *read_or_map(int fd)
{
    char start[16 << 10];
    ssize_t size = read(fd, start, sizeof start);
    if (size < (ssize_t)sizeof start)
        return size < 0 ? NULL : g_bytes_new(start, (size_t)size);
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, NULL);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

static int load_record(fp_changelog *record, fp_error *err)
{
    fp_autoclose int fd = open_in_layer(record->layer, "changes", O_RDONLY);
    if (fd < 0 && errno == ENOENT)
        return refuse_torn(err);
    if (fd < 0 || !(record->bytes = read_or_map(fd)))
        return fp_fail_errno(err, "read the record of the sandbox's changes");
    size_t size;
    const char *bytes = g_bytes_get_data(record->bytes, &size);
    header *head = &record->head;
    if (size < sizeof *head || !g_str_has_prefix(memcpy(head, bytes, sizeof *head), "forkpen"))
        return refuse_torn(err);
    if (memcmp(head->format, format, sizeof format) != 0)
        return fp_fail(err, FP_UNSUPPORTED, "another version of forkpen made this sandbox");
    if (strncmp(head->boot, this_boot(), sizeof head->boot) != 0 &&
        !fp_layer_is_marked_synced(record->layer))
        return refuse_torn(err);
    if (head->length > size || head->keys_size > size ||
        size != sizeof *head + head->length * sizeof(stored_change) + head->keys_size ||
        (head->length > 0 && (head->keys_size == 0 || bytes[size - 1] != '\0')))
        return refuse_torn(err);
    record->changes = (const stored_change *)(bytes + sizeof *head);
    record->keys = bytes + size - head->keys_size;
    return 0;
}

fp_changelog *fp_changelog_open(const fp_id *layer, fp_error *err)
{
    g_autoptr(fp_changelog) record = g_new0(fp_changelog, 1);
    record->layer = layer;
    return load_record(record, err) < 0 ? NULL : g_steal_pointer(&record);
}

void fp_changelog_free(fp_changelog *record)
{
    if (record)
        g_bytes_unref(record->bytes);
    g_free(record);
}

bool fp_changelog_is_import(const fp_changelog *record)
{
    return record->head.is_import;
}

size_t fp_changelog_length(const fp_changelog *record)
{
    return record->head.length;
}

static const char *key_at(const fp_changelog *record, size_t position)
{
    return record->keys + MIN(record->changes[position].key_offset, record->head.keys_size - 1);
}

fp_change fp_changelog_at(const fp_changelog *record, size_t position)
{
    const stored_change *stored = &record->changes[position];
    return (fp_change){ key_at(record, position),
                        stored->flags & ~SETS_BASE,
                        stored->mode,
                        stored->size,
                        stored->base,
                        stored->kept,
                        record->layer,
                        stored->flags & SETS_BASE ? record->layer : NULL };
}

size_t fp_changelog_seek(const fp_changelog *record, const char *key)
{
    size_t low = 0, high = record->head.length;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(key_at(record, middle), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int fp_stack_count(const fp_stack *stack, fp_change_count *count, fp_error *err)
{
    *count = (fp_change_count){ 0 };
    if (stack->layer_count == 0)
        return 0;
    g_autoptr(fp_changelog) record = fp_changelog_open(&stack->layers[stack->layer_count - 1], err);
    if (!record)
        return -1;
    *count = record->head.count;
    return 0;
}

int fp_layer_check(const fp_id *layer, fp_error *err)
{
    g_autoptr(fp_changelog) record = fp_changelog_open(layer, err);
    return record ? 0 : -1;
}
