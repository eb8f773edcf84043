#include "store/apply/receipt.h"

#include <string.h>

#include "base/state.h"

/* In this machine's byte order: a header, then each entry followed by its three strings. */
static const char format[24] = "forkpen receipt 1";

/* Stands for a place in the layers of the step that was applied, which squashing may move. */
static const char in_step[] = "=";

typedef struct {
    char format[sizeof format];
    int64_t step;
} header;

typedef struct {
    fp_version before, after;
    uint32_t written, secret;
} stored_entry;

fp_receipt *fp_receipt_new(int64_t step)
{
    fp_receipt receipt = { step, g_array_new(FALSE, FALSE, sizeof(fp_applied)),
                           g_string_chunk_new(4096) };
    return g_memdup2(&receipt, sizeof receipt);
}

void fp_receipt_free(fp_receipt *receipt)
{
    if (!receipt)
        return;
    g_array_unref(receipt->entries);
    g_string_chunk_free(receipt->text);
    g_free(receipt);
}

static fp_applied *entry_at(const fp_receipt *receipt, size_t position)
{
    return &g_array_index(receipt->entries, fp_applied, position);
}

static const char *remember(fp_receipt *receipt, const char *text)
{
    return text && *text ? g_string_chunk_insert(receipt->text, text) : NULL;
}

void fp_receipt_fill(fp_receipt *receipt, const fp_revision *revision)
{
    for (size_t i = 0; i < revision->selection->all->len; i++) {
        const fp_candidate *candidate = fp_selection_at(revision->selection, i);
        const fp_change *change = &candidate->change;
        if (!candidate->chosen || change->flags & FP_SAME)
            continue;
        g_autofree char *before = change->kept ? fp_change_base_location(change) : NULL;
        g_autofree char *after = fp_has_content(change->mode) ? fp_change_location(change) : NULL;
        fp_applied entry = {
            remember(receipt, change->key),
            { change->base, .location = remember(receipt, before) },
            { { fp_change_result(change), change->size }, .location = remember(receipt, after) },
            candidate->written,
            candidate->secret,
        };
        /* A ref that was only packed has a value but no file. It comes back as a loose one. */
        if (before && !change->base.mode)
            entry.before.version.mode = entry.after.version.mode;
        g_array_append_val(receipt->entries, entry);
    }
}

static void append_string(GString *out, const char *text)
{
    g_string_append_c(g_string_append(out, text ? text : ""), '\0');
}

static void append_location(GString *out, const char *location, const fp_revision *revision,
                            const char *folder)
{
    bool moves = location && fp_path_within(location, revision->layer.text);
    if (moves)
        append_string(g_string_append(out, folder), location + strlen(revision->layer.text));
    else
        append_string(out, location ? in_step : NULL);
}

int fp_receipt_save(const fp_receipt *receipt, const fp_revision *revision, const fp_id *layer,
                    fp_error *err)
{
    g_autofree char *folder = fp_key_join(layer->text, "applied");
    g_autofree char *file = fp_key_join(layer->text, "receipt");
    header head = { .step = receipt->step };
    memcpy(head.format, format, sizeof format);
    g_autoptr(GString) out = g_string_new_len((const char *)&head, sizeof head);
    for (size_t i = 0; i < receipt->entries->len; i++) {
        const fp_applied *entry = entry_at(receipt, i);
        stored_entry stored = { entry->before.version, entry->after.version, entry->written,
                                entry->secret };
        append_string(g_string_append_len(out, (const char *)&stored, sizeof stored), entry->key);
        append_location(out, entry->before.location, revision, folder);
        append_location(out, entry->after.location, revision, folder);
    }
    int layers = fp_state.layers_fd;
    fp_autoclose int fd = fp_open_beneath(layers, file, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0 || fp_write_all(fd, out->str, out->len) < 0 ||
        (faccessat(layers, revision->layer.text, F_OK, 0) == 0 &&
         renameat(layers, revision->layer.text, layers, folder) < 0))
        return fp_fail_errno(err, "record the apply");
    return 0;
}

static bool read_entries(fp_receipt *receipt, const char *at, const char *end)
{
    while (end - at > (ptrdiff_t)sizeof(stored_entry)) {
        stored_entry stored;
        const char *strings[3] = { 0 };
        memcpy(&stored, at, sizeof stored);
        at += sizeof stored;
        for (size_t i = 0; i < G_N_ELEMENTS(strings) && at < end; at += strlen(at) + 1)
            strings[i++] = remember(receipt, at);
        fp_applied entry = { strings[0],
                             { stored.before, .location = strings[1] },
                             { stored.after, .location = strings[2] },
                             stored.written,
                             stored.secret };
        if (!entry.key)
            return false;
        g_array_append_val(receipt->entries, entry);
    }
    return at == end;
}

bool fp_receipt_exists(const fp_id *layer)
{
    g_autofree char *file = fp_key_join(layer->text, "receipt");
    return faccessat(fp_state.layers_fd, file, F_OK, 0) == 0;
}

fp_receipt *fp_receipt_load(const fp_id *layer, fp_error *err)
{
    g_autofree char *file = fp_key_join(layer->text, "receipt");
    g_autoptr(GString) text = fp_read_file(fp_state.layers_fd, file, G_MAXSSIZE);
    if (!text) {
        fp_error_set_errno(err, "read the record of an apply");
        return NULL;
    }
    header head = { 0 };
    memcpy(&head, text->str, MIN(text->len, sizeof head));
    g_autoptr(fp_receipt) receipt = fp_receipt_new(head.step);
    if (text->len >= sizeof head && memcmp(head.format, format, sizeof format) == 0 &&
        read_entries(receipt, text->str + sizeof head, text->str + text->len))
        return g_steal_pointer(&receipt);
    fp_error_set(err, FP_CORRUPT, "the record of an apply is damaged, or from another version");
    return NULL;
}

void fp_receipt_locate(fp_receipt *receipt, const fp_files *applied)
{
    for (size_t i = 0; i < receipt->entries->len; i++) {
        fp_applied *entry = entry_at(receipt, i);
        fp_change change = { 0 };
        fp_files_find(applied, entry->key, &change);
        g_autofree char *before = change.kept ? fp_change_base_location(&change) : NULL;
        g_autofree char *after = change.mode ? fp_change_location(&change) : NULL;
        if (g_strcmp0(entry->before.location, in_step) == 0)
            entry->before.location = remember(receipt, before);
        if (g_strcmp0(entry->after.location, in_step) == 0)
            entry->after.location = remember(receipt, after);
    }
}

void fp_receipt_invert(fp_receipt *receipt)
{
    size_t kept = 0;
    for (size_t i = 0; i < receipt->entries->len; i++) {
        fp_applied entry = *entry_at(receipt, i);
        if (entry.written)
            *entry_at(receipt, kept++) =
                (fp_applied){ entry.key, entry.after, entry.before, true, entry.secret };
    }
    g_array_set_size(receipt->entries, kept);
}

static fp_candidate *add_change(fp_revision *revision, const char *key,
                                const fp_state_of_entry *base, const fp_state_of_entry *content)
{
    fp_candidate *candidate = fp_revision_entry(revision, key);
    fp_revision_set_base(revision, candidate, base);
    fp_revision_set_content(revision, candidate, content);
    return candidate;
}

int fp_receipt_replay(const fp_receipt *receipt, fp_revision *revision, fp_error *err)
{
    for (size_t i = 0; i < receipt->entries->len; i++) {
        const fp_applied *entry = entry_at(receipt, i);
        if (fp_has_content(entry->after.version.mode) && !entry->after.location)
            return fp_fail(err, FP_UNSUPPORTED,
                           "%s could not be read, so it has no copy to restore",
                           fp_key_path(entry->key));
        add_change(revision, entry->key, &entry->before, &entry->after)->chosen = true;
    }
    return fp_revision_finish(revision, err);
}

/* Whether `state` has that mode and the content of `fd`, which this closes. */
static bool is_state(const fp_state_of_entry *state, mode_t mode, int fd)
{
    fp_autoclose int content = fd;
    if ((mode ^ state->version.mode) & (S_IFMT | ACCESSPERMS))
        return false;
    fp_autoclose int other = state->location ? fp_content_open_stored(state->location) : -1;
    return !fp_has_content(mode) || fp_content_equal(content, other);
}

static bool is_based_on(const fp_revision *revision, const fp_change *change,
                        const fp_state_of_entry *state)
{
    return (change->base.inode && fp_version_equal(&change->base, &state->version)) ||
           is_state(state, change->base.mode,
                    fp_change_open_base(revision->selection->files, change));
}

int fp_receipt_rebase(const fp_receipt *receipt, fp_revision *revision, bool keeps_view,
                      fp_error *err)
{
    for (size_t i = 0; i < receipt->entries->len; i++) {
        const fp_applied *entry = entry_at(receipt, i);
        fp_candidate *known = fp_selection_find(revision->selection, entry->key);
        if (entry->secret || (known && known->change.flags & FP_HIDDEN))
            continue;
        if (!known && keeps_view && !revision->selection->files->frozen)
            add_change(revision, entry->key, &entry->after, &entry->before);
        if (!known || !is_based_on(revision, &known->change, &entry->before))
            continue;
        fp_change *change = &known->change;
        fp_revision_set_base(revision, known, &entry->after);
        if (is_state(&entry->after, fp_change_result(change), fp_change_open(change)))
            change->flags |= FP_SAME;
    }
    return fp_revision_finish(revision, err);
}
