#include "cluster/archives.h"

#include "base/fd.h"
#include "cluster/documents.h"
#include "cluster/rows.h"
#include "cluster/self.h"
#include "history/history.h"
#include "images/pull.h"
#include "ledger/canonical.h"
#include "sandbox/arrival.h"
#include "sandbox/records.h"
#include "sandbox/shell_state.h"
#include "storage/export.h"
#include "storage/s3.h"
#include "storage/target.h"

struct fp_archive {
    int file;
    json_t *facts;
};

/* Rows that go with a sandbox. */
static const struct {
    const char *name, *select, *restore;
} companions[] = {
    { "terms", "SELECT id, created_us, expires_us, stops_at_expiry FROM sandboxes WHERE id = :id",
      "UPDATE sandboxes SET (created_us, expires_us, stops_at_expiry) = (:created_us, :expires_us, "
      ":stops_at_expiry) WHERE id = :id" },
    { "passes", "SELECT * FROM passes WHERE sandbox = :id",
      "INSERT INTO passes SELECT :sandbox, id, :access, :traffic, :public FROM tokens WHERE id = "
      ":token" },
    { "workspace", "SELECT * FROM workspaces WHERE sandbox = :id",
      "INSERT INTO workspaces (sandbox, tenant, storage, name, version, saved_us) VALUES "
      "(:sandbox, :tenant, :storage, :name, :version, :saved_us)" },
};

void fp_archive_free(fp_archive *archive)
{
    fp_close(&archive->file);
    json_decref(archive->facts);
    g_free(archive);
}

static fp_archive *archive_new(fp_error *err)
{
    int file = fp_storage_scratch_file(err);
    return file < 0 ? NULL : g_memdup2(&(fp_archive){ file }, sizeof(fp_archive));
}

static json_t *facts_of(const fp_sandbox *held, fp_error *err)
{
    g_autofree char *settings = fp_settings_encode(held->settings);
    g_autofree char *shell = fp_shell_state_load(&held->id);
    g_autofree char *encoded = g_base64_encode((guchar *)shell, strlen(shell));
    g_autoptr(json_t) facts = json_pack("{ss ss ss sO ss sb}", "id", held->id.text, "name",
                                        held->name, "settings", settings, "labels", held->labels,
                                        "shell", encoded, "stopped", held->state == FP_STOPPED);
    for (size_t i = 0; i < G_N_ELEMENTS(companions); i++)
        if (json_object_set_new(facts, companions[i].name,
                                fp_rows(companions[i].select, facts, err)) < 0)
            return NULL;
    return g_steal_pointer(&facts);
}

fp_archive *fp_archive_pack(const fp_sandbox *held, fp_error *err)
{
    g_autoptr(fp_archive) archive = archive_new(err);
    return !archive || !(archive->facts = facts_of(held, err)) ||
                   fp_export_write(held, NULL, archive->file, err) < 0
               ? NULL
               : g_steal_pointer(&archive);
}

static json_t *hash_of(const fp_archive *archive)
{
    g_autoptr(GMappedFile) content = g_mapped_file_new_from_fd(archive->file, FALSE, NULL);
    return content ? json_string(fp_sha256(g_mapped_file_get_contents(content),
                                           g_mapped_file_get_length(content))
                                     .text)
                   : NULL;
}

typedef struct {
    char facts[64], export[64];
} keys;

static keys keys_of(const char *id)
{
    keys both;
    g_snprintf(both.facts, sizeof both.facts, "archives/%s", id);
    g_snprintf(both.export, sizeof both.export, "archives/%s" FP_ARCHIVE_SUFFIX, id);
    return both;
}

int fp_archive_upload(fp_archive *archive, fp_id *id, fp_error *err)
{
    *id = fp_id_new();
    keys at = keys_of(id->text);
    g_auto(fp_document) facts = { 0 };
    g_autofree char *etag = NULL;
    if (json_object_set_new(archive->facts, "sha256", hash_of(archive)) < 0)
        return fp_fail_errno(err, "read what is to be uploaded");
    return fp_s3_put(fp_self.bucket, at.export, archive->file, NULL, &etag, err) < 0
               ? -1
               : fp_document_write(at.facts, &facts, archive->facts, err);
}

fp_archive *fp_archive_download(const char *id, fp_error *err)
{
    keys at = keys_of(id);
    g_auto(fp_document) facts = { 0 };
    g_autofree char *etag = NULL;
    g_autoptr(fp_archive) archive = archive_new(err);
    if (!archive || fp_document_read(at.facts, &facts, err) < 0 ||
        fp_s3_get(fp_self.bucket, at.export, NULL, archive->file, &etag, err) < 0)
        return NULL;
    g_autoptr(json_t) hash = hash_of(archive);
    archive->facts = g_steal_pointer(&facts.value);
    if (json_equal(hash, json_object_get(archive->facts, "sha256")))
        return g_steal_pointer(&archive);
    fp_error_set(err, FP_CORRUPT, "%s in %s was damaged or altered", at.export,
                 fp_self.bucket->name);
    return NULL;
}

int fp_archive_delete(const char *id, fp_error *err)
{
    keys at = keys_of(id);
    return fp_document_delete(at.export, err) < 0 ? -1 : fp_document_delete(at.facts, err);
}

/* The administrator named it, when the sandbox was made. */
static int hold_image(fp_settings *settings, fp_error *err)
{
    const char *digest = settings->image.digest, *reference = settings->image.reference;
    if (!digest || (settings->image.held = fp_image_hold(digest, err)))
        return 0;
    g_autoptr(fp_image) pulled = fp_image_pull(
        &(fp_image_puller){ .environment = fp_self.environment }, reference, false, err);
    if (pulled && !g_str_equal(pulled->digest, digest))
        return fp_fail(err, FP_CONFLICT, "%s is now another image than %s", reference, digest);
    return (settings->image.held = g_steal_pointer(&pulled)) ? 0 : -1;
}

static fp_sandbox *load(fp_archive *archive, const fp_id *id, const char *name, bool is_listed,
                        fp_error *err)
{
    g_autoptr(fp_settings) settings = fp_settings_decode(fp_text_in(archive->facts, "settings"));
    if (!settings) {
        fp_error_set(err, FP_CORRUPT, "the settings of %s are damaged", name);
        return NULL;
    }
    settings->on_trial = !is_listed;
    fp_sandbox_spec spec = { name, settings, json_object_get(archive->facts, "labels") };
    g_autoptr(fp_export) export =
        hold_image(settings, err) < 0 ? NULL : fp_export_open(archive->file, err);
    g_autoptr(fp_sandbox) held = export ? fp_sandbox_arrive(id, &spec, err) : NULL;
    return !held || fp_export_load(export, held, err) < 0 ? NULL : g_steal_pointer(&held);
}

static int restore_facts(const json_t *facts, fp_sandbox *held, fp_error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(companions); i++) {
        const json_t *rows = json_object_get(facts, companions[i].name);
        for (size_t r = 0; r < json_array_size(rows); r++)
            if (fp_rows_change(companions[i].restore, json_array_get(rows, r), err) < 0)
                return -1;
    }
    size_t size;
    g_autofree guchar *bytes = g_base64_decode(fp_text_in(facts, "shell"), &size);
    g_autofree char *shell = g_strndup((char *)bytes, size);
    if (size && fp_shell_state_save(&held->id, shell, err) < 0)
        return -1;
    return fp_sandbox_save(
        held, json_is_true(json_object_get(facts, "stopped")) ? FP_STOPPED : FP_READY, err);
}

int fp_archive_revive(fp_archive *archive, fp_error *err)
{
    fp_id id;
    fp_error ignored;
    fp_id_parse(fp_text_in(archive->facts, "id"), &id);
    g_autoptr(fp_sandbox) held = load(archive, &id, fp_text_in(archive->facts, "name"), true, err);
    if (held && restore_facts(archive->facts, held, err) == 0)
        return 0;
    if (held)
        fp_records_delete(held, &ignored);
    return -1;
}

/* It comes in a sandbox that nobody sees, which then goes, leaving the snapshot. */
int fp_archive_add_snapshot(fp_archive *archive, json_t *saved, fp_error *err)
{
    fp_error ignored;
    fp_id carrier = fp_id_new();
    g_autofree char *name = g_strconcat("carrier-", carrier.text, NULL);
    g_autoptr(fp_sandbox) held = load(archive, &carrier, name, false, err);
    if (!held)
        return -1;
    g_autoptr(json_t) values = json_copy(saved);
    json_object_set_new(values, "carrier", json_string(carrier.text));
    json_object_set(values, "settings", json_object_get(archive->facts, "settings"));
    int status = fp_rows_change("UPDATE OR REPLACE snapshots SET sandbox = :sandbox, sandbox_name "
                                "= :sandbox_name, settings "
                                "= :settings WHERE sandbox = :carrier AND name = :name",
                                values, err);
    fp_rows_change("DELETE FROM snapshots WHERE sandbox = :carrier", values, &ignored);
    fp_records_delete(held, &ignored);
    fp_history_collect();
    return status;
}
