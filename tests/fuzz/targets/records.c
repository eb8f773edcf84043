/* What the server stored itself, and a crash or a disk may have damaged. */
#include "base/state.h"
#include "fuzz.h"
#include "sandbox/settings.h"
#include "store/apply/journal.h"
#include "store/apply/receipt.h"
#include "store/changelog.h"

static const fp_id layer = { "0123456789abcdef0123456789abcdef" };

static void remove_layer(G_GNUC_UNUSED void *unused)
{
    MUST(fp_remove_tree(fp_state.layers_fd, layer.text) == 0);
}

static char *path_in_layer(const char *name)
{
    mkdirat(fp_state.layers_fd, layer.text, 0700);
    return g_build_filename(fp_state.path, "layers", layer.text, name, NULL);
}

static void store_input(const char *path)
{
    fuzz_bytes bytes = take_rest();
    MUST(g_file_set_contents_full(path, bytes.data, (gssize)bytes.size, 0, 0600, NULL));
}

static void sow_file(const char *path)
{
    g_autoptr(GString) bytes = fp_read_file(AT_FDCWD, path, 1 << 20);
    begin_seed();
    put_bytes(bytes->str, bytes->len);
}

FUZZ(layer_record)
{
    g_autofree char *path = keep(path_in_layer("changes"), remove_layer);
    store_input(path);
    fp_layer_mark_synced(&layer);
    g_autoptr(fp_changelog) record = fp_changelog_open(&layer, fuzz_err);
    fp_change_count count = { 0 };
    for (size_t i = 0; succeeded(record) && i < fp_changelog_length(record); i++) {
        fp_change change = fp_changelog_at(record, i);
        MUST(fp_changelog_seek(record, change.key) <= fp_changelog_length(record));
        fp_change_tally(&change, 1, &count);
    }
    return record;
}

SEEDS(layer_record)
{
    const fp_change made[] = { { "project", .mode = S_IFDIR },
                               { "project/.git/a", FP_HIDDEN, S_IFREG, .base_layer = &layer },
                               { "project/b", .base.mode = S_IFLNK } };
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(fp_change));
    g_autofree char *path = path_in_layer("changes");
    fp_changelog_write_import(&layer, g_array_append_vals(changes, made, G_N_ELEMENTS(made)),
                              fuzz_err);
    sow_file(path);
    remove_layer(NULL);
}

FUZZ(apply_receipt)
{
    g_autofree char *path = keep(path_in_layer("receipt"), remove_layer);
    store_input(path);
    g_autoptr(fp_receipt) receipt = fp_receipt_load(&layer, fuzz_err);
    if (succeeded(receipt))
        fp_receipt_invert(receipt);
    return receipt;
}

SEEDS(apply_receipt)
{
    g_autofree char *path = path_in_layer("receipt");
    g_autoptr(fp_receipt) receipt = fp_receipt_new(1);
    g_array_append_val(receipt->entries,
                       ((fp_applied){ "project/a", .after.location = "b", .written = true }));
    fp_receipt_save(receipt, &(fp_revision){ .layer = fp_id_new() }, &layer, fuzz_err);
    sow_file(path);
    remove_layer(NULL);
}

static char *path_of_journal(void)
{
    mkdirat(fp_state.fd, "applies", 0700);
    return g_build_filename(fp_state.path, "applies", layer.text, NULL);
}

FUZZ(apply_journal)
{
    g_auto(fp_apply_journal) journal = { 0 };
    g_autofree char *path = path_of_journal();
    store_input(path);
    return succeeded(fp_apply_journal_read(layer.text, &journal, fuzz_err) == 0);
}

SEEDS(apply_journal)
{
    g_autoptr(GArray) operations = g_array_new(FALSE, FALSE, sizeof(fp_operation));
    g_autofree char *path = path_of_journal();
    g_array_append_val(operations, ((fp_operation){ .key = "project/a" }));
    fp_apply_journal journal = {
        layer, FP_MOVING, { "/project" }, layer, layer, layer, operations
    };
    fp_apply_journal_write(&journal, FP_MOVING, fuzz_err);
    sow_file(path);
}

FUZZ(settings)
{
    const char *stored = take_text();
    if (strstr(stored, "\\\\\"")) /* GLib drops a last backslash, with a warning */
        return false;
    g_autoptr(fp_settings) settings = fp_settings_decode(stored);
    if (!settings)
        return false;
    g_autoptr(json_t) members = json_loads(stored, 0, NULL);
    MUST(g_strv_length(settings->hide) == json_array_size(json_object_get(members, "hide")));
    g_autofree char *text = fp_settings_encode(settings);
    g_autoptr(fp_settings) again = fp_settings_decode(text);
    g_autofree char *text_again = again ? fp_settings_encode(again) : NULL;
    MUST(g_strcmp0(text, text_again) == 0);
    return true;
}

SEEDS(settings)
{
    g_autoptr(fp_settings) settings = fp_settings_new_guest("user");
    g_autofree char *text = fp_settings_encode(settings);
    SEED(text);
    SEED_JSON("{'realm': '', 'home': '/', 'user': 'a', 'policy': '', 'hide': [1, '*.key']}");
}
