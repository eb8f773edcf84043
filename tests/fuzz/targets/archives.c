/* Archives, and all that comes in one: bundles, images' layers, workspaces and exports. */
#include <archive.h>
#include <archive_entry.h>
#include <linux/openat2.h>

#include "assets/carry.h"
#include "base/state.h"
#include "database/db.h"
#include "fuzz.h"
#include "images/unpack.h"
#include "stand_in.h"
#include "storage/export.h"
#include "storage/layer_copy.h"

enum {
    MOST_BYTES = 1 << 20,
    MOST_ENTRIES = 40,
};

/* A kind is a letter and an octal mode. In a file's content, `|` stands for NUL. */
static void add_entry(struct archive *tar, const char *kind, const char *path, char *content)
{
    static const char letters[] = "fhldcp";
    static const mode_t types[] = { S_IFREG, S_IFREG, S_IFLNK, S_IFDIR, S_IFCHR, S_IFIFO };
    const char *letter = *kind ? strchr(letters, *kind) : NULL;
    if (!letter)
        return;
    struct archive_entry *entry = archive_entry_new();
    size_t size = *kind == 'f' ? strlen(content) : 0;
    archive_entry_set_mode(entry,
                           types[letter - letters] | (strtoul(kind + 1, NULL, 8) & ALLPERMS));
    archive_entry_copy_pathname(entry, path);
    archive_entry_set_size(entry, (la_int64_t)size);
    if (*kind == 'h' || *kind == 'l')
        (*kind == 'h' ? archive_entry_copy_hardlink : archive_entry_copy_symlink)(entry, content);
    if (archive_write_header(tar, entry) >= ARCHIVE_WARN)
        archive_write_data(tar, g_strdelimit(content, "|", '\0'), size);
    archive_entry_free(entry);
}

/* The input lists the entries, as few mutations of a tar itself would get past its checksums. */
static int archive_of_input(void)
{
    int file = file_with((fuzz_bytes){ "" });
    struct archive *tar = archive_write_new();
    archive_write_set_format_gnutar(tar);
    archive_write_set_bytes_per_block(tar, 0);
    archive_write_open_fd(tar, file);
    for (int count = 0; input_remains() && count < MOST_ENTRIES; count++) {
        const char *kind = take_text(), *path = take_text();
        add_entry(tar, kind, path, take_text());
    }
    archive_write_free(tar);
    lseek(file, 0, SEEK_SET);
    return file;
}

static void sow_trees(void)
{
    SEED("d555", "./a/", "", "f4755", "a/b", "text", "h644", "c/d", "a/b", "l777", "a/e", "b",
         "p644", "f", "", "c0", "g", "", "f644", "a", "replaced");
    SEED("l777", "up", "..", "f644", "up/planted", "", "h644", "taken", "../bystander");
    SEED("l777", "a", "../bystander", "h777", "b", "a", "f644", "a", "text", "d700", "b", "");
}

static bool check_bundle(int archive)
{
    g_autoptr(fp_bundle) bundle = fp_bundle_read_archive(archive, fuzz_err);
    if (!succeeded(bundle))
        return false;
    g_free(fp_bundle_unwrap(&bundle));
    if (fp_bundle_write(bundle, work_folder(), fuzz_err) < 0)
        return false;
    const fp_bundle_entry *entry;
    fp_bundle_foreach (bundle, entry) {
        must_be_clean_path(entry->path);
        fp_autoclose int end = fp_open_through_links(work_folder(), entry->path, RESOLVE_BENEATH);
        MUST(end >= 0 || errno != EXDEV);
    }
    return true;
}

FUZZ(bundle)
{
    return check_bundle(archive_of_input());
}

SEEDS(bundle)
{
    SEED("f644", "top/SKILL.md", "# a", "l777", "top/a/b", "../SKILL.md", "f755", "top/c", "");
    SEED("l777", "a/b", "..", "l777", "c", "a/b/..");
    sow_trees();
}

FUZZ(archive_bytes)
{
    int archive = file_with(take_rest());
    fp_archive_limits limits = { MOST_BYTES, MOST_ENTRIES };
    bool is_whole = succeeded(fp_archive_unpack(archive, work_folder(), limits, fuzz_err) == 0);
    must_be_plain_tree(work_folder());
    return is_whole;
}

SEEDS(archive_bytes)
{
    for (fp_archive_format format = FP_TAR; format <= FP_ZIP; format++) {
        g_autoptr(FILE) file = tmpfile();
        g_autoptr(fp_packer) packer = fp_packer_new(fileno(file), format, fuzz_err);
        fp_packer_add_folder(packer, "a", 0755, fuzz_err);
        fp_packer_add_data(packer, "a/b", 0644, "text", 4, fuzz_err);
        MUST(fp_packer_finish(packer, fuzz_err) == 0 && lseek(fileno(file), 0, SEEK_SET) == 0);
        g_autoptr(GString) bytes = fp_read_all(fileno(file), MOST_BYTES);
        begin_seed();
        put_bytes(bytes->str, bytes->len);
    }
}

FUZZ(image_layer)
{
    int status = fp_image_unpack(archive_of_input(), work_folder(), MOST_BYTES, "unpacking",
                                 &(fp_image_watcher){ .told_at = G_MAXINT64 }, fuzz_err);
    must_be_plain_tree(work_folder());
    return succeeded(status == 0);
}

SEEDS(image_layer)
{
    SEED("f644", "/a/b", "", "f0", "a/.wh.c", "", "f0", "d/.wh..wh..opq", "", "f0", ".wh.a", "");
    sow_trees();
}

FUZZ(workspace)
{
    fp_id layer = fp_id_new();
    int status = fp_layer_from_archive(archive_of_input(), MOST_BYTES, &layer, fuzz_err);
    MUST(status < 0 || fp_layer_check(&layer, fuzz_err) == 0);
    MUST(fp_remove_tree(fp_state.layers_fd, layer.text) == 0);
    return succeeded(status == 0);
}

SEEDS(workspace)
{
    sow_trees();
}

typedef struct {
    int (*work)(void *context, fp_error *err);
    void *context;
} transaction;

static bool is_in_transaction, would_commit;

static int work_and_roll_back(void *context, fp_error *err)
{
    const transaction *outermost = context;
    is_in_transaction = true;
    would_commit = outermost->work(outermost->context, err) == 0;
    is_in_transaction = false;
    return would_commit ? fp_fail(err, FP_INTERRUPTED, "rolled back") : -1;
}

__typeof__(fp_db_transaction) __real_fp_db_transaction;

/* So that each run finds the database empty. */
STAND_IN(int, fp_db_transaction, int (*work)(void *context, fp_error *err), void *context,
         fp_error *err)
{
    return is_in_transaction
               ? __real_fp_db_transaction(work, context, err)
               : __real_fp_db_transaction(work_and_roll_back, &(transaction){ work, context }, err);
}

FUZZ(export)
{
    g_autoptr(fp_export) export = fp_export_open(archive_of_input(), fuzz_err);
    if (!succeeded(export))
        return false;
    g_autoptr(fp_settings) settings = fp_settings_new_guest("user");
    g_autoptr(json_t) labels = json_object();
    fp_sandbox sandbox = { fp_id_new(), "imported", settings, labels, .held = true };
    would_commit = false;
    MUST(!succeeded(fp_export_load(export, &sandbox, fuzz_err) == 0));
    g_autoptr(DIR) layers = fp_open_listing(fp_state.layers_fd, "");
    MUST(!fp_next_entry(layers));
    return would_commit;
}

SEEDS(export)
{
    SEED_JSON("f600", FP_EXPORT_MANIFEST,
              "{'format': 1, 'layers': [{'base': true, 'parent': null}, {'parent': 0}], 'steps': ["
              "{'number': 1, 'time_us': 1, 'tool': 'run', 'command': 'a', 'exit_code': 0,"
              "'overlapped': false, 'layer': 1, 'replaces_all': false, 'returns_to': -1,"
              "'lost': false}], 'snapshots': [{'name': 'a', 'step': 1, 'time_us': 1,"
              "'automatic': false}]}",
              "f600", "layers/0/record", "0 0 0 0 0 0 0 0 |", "f600", "layers/0/project/b", "old",
              "f600", "layers/1/record", "0 1 0 0 0 0 0 0 |0 33188 3 1 1 33188 3 0 0 0 project/a|",
              "f644", "layers/1/project/a", "new", "h644", "layers/1/base/1", "layers/0/project/b",
              "f600", FP_EXPORT_END, "");
}
