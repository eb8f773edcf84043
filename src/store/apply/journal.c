#include "store/apply/journal.h"

#include <string.h>

#include "base/state.h"

enum {
    FORMAT = 1
};

/* The format, the stage, both roots, three ids, the operations' keys, and their moves. */
#define LAYOUT "(uuayaysssaayay)"
#define FIELDS "(uu^ay^aysss^aay@ay)"

static const char committed_suffix[] = ".committed";

void fp_apply_journal_clear(fp_apply_journal *journal)
{
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        g_free(journal->roots[tree]);
    g_clear_pointer(&journal->operations, g_array_unref);
    g_strfreev(journal->keys);
}

static int open_folder(void)
{
    if (mkdirat(fp_state.fd, "applies", 0700) == 0 ? fsync(fp_state.fd) < 0 : errno != EEXIST)
        return -1;
    return fp_open_beneath(fp_state.fd, "applies", O_RDONLY | O_DIRECTORY, 0);
}

static char *file_name(const fp_apply_journal *journal, bool committed)
{
    return g_strconcat(journal->id.text, committed ? committed_suffix : "", NULL);
}

static GVariant *pack(const fp_apply_journal *journal, fp_stage stage)
{
    size_t count = stage == FP_STAGING ? 0 : journal->operations->len;
    g_autofree const char **keys = g_new0(const char *, count + 1);
    g_autofree fp_move *moves = g_new(fp_move, count);
    for (size_t i = 0; i < count; i++) {
        keys[i] = g_array_index(journal->operations, fp_operation, i).key;
        moves[i] = g_array_index(journal->operations, fp_operation, i).move;
    }
    const char *git = journal->roots[FP_TREE_GIT];
    return g_variant_ref_sink(g_variant_new(
        FIELDS, FORMAT, stage, journal->roots[FP_TREE_PROJECT], git ? git : "",
        journal->sandbox.text, journal->old_top.text, journal->remainder.text, keys,
        g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, moves, count * sizeof *moves, 1)));
}

int fp_apply_journal_write(fp_apply_journal *journal, fp_stage stage, fp_error *err)
{
    g_autoptr(GVariant) packed = pack(journal, stage);
    g_autofree char *draft = g_strconcat(".", journal->id.text, NULL);
    fp_autoclose int folder = open_folder();
    fp_autoclose int fd =
        folder < 0 ? -1 : fp_open_beneath(folder, draft, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0 || fp_write_all(fd, g_variant_get_data(packed), g_variant_get_size(packed)) < 0 ||
        fsync(fd) < 0 || renameat(folder, draft, folder, journal->id.text) < 0 ||
        fsync(folder) < 0) {
        fp_error_set_errno(err, "write the apply's journal");
        unlinkat(folder, draft, 0);
        return -1;
    }
    journal->stage = stage;
    return 0;
}

int fp_apply_journal_commit(fp_apply_journal *journal, fp_error *err)
{
    g_autofree char *from = file_name(journal, false), *to = file_name(journal, true);
    fp_autoclose int folder = open_folder();
    if (folder < 0 || renameat(folder, from, folder, to) < 0)
        return fp_fail_errno(err, "update the apply's journal");
    journal->stage = FP_COMMITTED;
    return fsync(folder) < 0 ? fp_fail_errno(err, "sync the apply's journal") : 0;
}

int fp_apply_journal_remove(const fp_apply_journal *journal, fp_error *err)
{
    g_autofree char *name = file_name(journal, journal->stage == FP_COMMITTED);
    fp_autoclose int folder = open_folder();
    if (folder < 0 || (unlinkat(folder, name, 0) < 0 && errno != ENOENT) ||
        (journal->stage == FP_MOVING && fsync(folder) < 0))
        return fp_fail_errno(err, "remove the apply's journal");
    return 0;
}

GStrv fp_apply_journal_names(const char *id)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autoptr(DIR) listing = fp_open_listing(fp_state.fd, "applies");
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));) {
        if (id && !g_str_has_prefix(entry->d_name, id))
            continue;
        if (entry->d_name[0] == '.')
            unlinkat(dirfd(listing), entry->d_name, 0);
        else
            g_strv_builder_add(names, entry->d_name);
    }
    return g_strv_builder_end(names);
}

static bool unpack(GVariant *packed, fp_apply_journal *journal)
{
    guint32 format, stage;
    g_autofree char *sandbox = NULL, *old_top = NULL, *remainder = NULL;
    g_autoptr(GVariant) moves = NULL;
    g_variant_get(packed, FIELDS, &format, &stage, &journal->roots[FP_TREE_PROJECT],
                  &journal->roots[FP_TREE_GIT], &sandbox, &old_top, &remainder, &journal->keys,
                  &moves);
    if (!*journal->roots[FP_TREE_GIT])
        g_clear_pointer(&journal->roots[FP_TREE_GIT], g_free);
    fp_id_parse(old_top, &journal->old_top);
    journal->stage = stage;
    size_t count = g_strv_length(journal->keys);
    if (format != FORMAT || g_variant_get_size(moves) != count * sizeof(fp_move))
        return false;
    journal->operations = g_array_new(FALSE, FALSE, sizeof(fp_operation));
    for (size_t i = 0; i < count; i++) {
        fp_operation operation = { .key = journal->keys[i] };
        const char *bytes = g_variant_get_data(moves);
        memcpy(&operation.move, bytes + i * sizeof(fp_move), sizeof(fp_move));
        g_array_append_val(journal->operations, operation);
    }
    return fp_id_parse(sandbox, &journal->sandbox) && fp_id_parse(remainder, &journal->remainder);
}

int fp_apply_journal_read(const char *name, fp_apply_journal *journal, fp_error *err)
{
    g_autofree char *path = g_build_filename(fp_state.path, "applies", name, NULL);
    g_autofree char *id = g_strndup(name, strcspn(name, "."));
    GString *text = fp_read_file(AT_FDCWD, path, G_MAXSSIZE);
    if (!text)
        return fp_fail_errno(err, "read %s", path);
    g_autoptr(GBytes) bytes = g_string_free_to_bytes(text);
    g_autoptr(GVariant) packed =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(LAYOUT), bytes, FALSE));
    if (!fp_id_parse(id, &journal->id) || !unpack(packed, journal))
        return fp_fail(err, FP_CORRUPT, "%s is damaged, or from another version of forkpen", path);
    if (g_str_has_suffix(name, committed_suffix))
        journal->stage = FP_COMMITTED;
    return 0;
}
