#include "cluster/packing.h"

#include "cluster/cached.h"
#include "cluster/documents.h"
#include "cluster/luggage.h"
#include "cluster/rows.h"
#include "cluster/self.h"
#include "history/history.h"
#include "images/pull.h"
#include "sandbox/arrival.h"
#include "sandbox/belongings.h"
#include "sandbox/records.h"
#include "sandbox/shell_state.h"
#include "storage/export.h"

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

static json_t *facts_of(const fp_sandbox *held, fp_error *err)
{
    g_autofree char *settings = fp_settings_encode(held->settings);
    g_autofree char *shell = fp_shell_state_load(&held->id);
    g_autofree char *encoded = g_base64_encode((guchar *)shell, strlen(shell));
    g_autoptr(json_t) facts = json_pack("{ss ss ss sO ss sb}", "id", held->id.text, "name",
                                        held->name, "settings", settings, "labels", held->labels,
                                        "shell", encoded, "stopped", held->state == FP_STOPPED);
    const char *digest = held->settings->image.digest;
    g_autoptr(fp_image) image = digest ? fp_image_hold(digest, err) : NULL;
    json_object_set_new(facts, "image_source", fp_json_bytes(image ? image->source : NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(companions); i++)
        if (json_object_set_new(facts, companions[i].name,
                                fp_rows(companions[i].select, facts, err)) < 0)
            return NULL;
    return g_steal_pointer(&facts);
}

fp_archive *fp_packing_pack(const fp_sandbox *held, fp_error *err)
{
    g_autoptr(fp_archive) archive = fp_archive_new(err);
    return !archive || !(archive->facts = facts_of(held, err)) ||
                   fp_export_write(held, NULL, archive->file, err) < 0
               ? NULL
               : g_steal_pointer(&archive);
}

static fp_settings *settings_of(const fp_archive *archive, fp_error *err)
{
    fp_settings *settings = fp_settings_decode(fp_text_in(archive->facts, "settings"));
    if (!settings)
        fp_error_set(err, FP_CORRUPT, "the sandbox's saved settings are damaged");
    return settings;
}

int fp_packing_upload(fp_archive *archive, fp_id *id, fp_error *err)
{
    g_autoptr(fp_settings) settings = settings_of(archive, err);
    return !settings || fp_cached_upload(settings, err) < 0 ? -1
                                                            : fp_archive_upload(archive, id, err);
}

static void keep_quiet(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *line,
                       G_GNUC_UNUSED bool is_passing)
{
}

static bool never(G_GNUC_UNUSED void *context)
{
    return false;
}

/* `reference` is where the administrator once pulled it from; NULL if it was built. */
static int hold_image(fp_settings *settings, const char *reference, fp_error *err)
{
    const char *digest = settings->image.digest;
    if (!digest || (settings->image.held = fp_image_hold(digest, err)))
        return 0;
    if (!reference)
        return fp_fail(err, FP_NOT_FOUND, "its image was built on another pod");
    g_autoptr(fp_image) pulled =
        fp_image_pull(&(fp_image_puller){ NULL, fp_self.environment, { keep_quiet, never } },
                      reference, false, err);
    if (pulled && !g_str_equal(pulled->digest, digest))
        return fp_fail(err, FP_CONFLICT, "%s is now another image than %s", reference, digest);
    return (settings->image.held = g_steal_pointer(&pulled)) ? 0 : -1;
}

static fp_sandbox *load(fp_archive *archive, const fp_id *id, const char *name, bool is_listed,
                        fp_error *err)
{
    g_autoptr(fp_settings) settings = settings_of(archive, err);
    if (!settings)
        return NULL;
    settings->on_trial = !is_listed;
    fp_sandbox_spec spec = { name, settings, json_object_get(archive->facts, "labels") };
    g_autoptr(fp_export) export =
        hold_image(settings, fp_text_in(archive->facts, "image_source"), err) < 0 ||
                fp_cached_fetch(settings, err) < 0
            ? NULL
            : fp_export_open(archive->file, err);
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

int fp_packing_revive(fp_archive *archive, fp_error *err)
{
    fp_id id;
    fp_error ignored;
    if (!fp_id_in(archive->facts, "id", &id) || !fp_text_in(archive->facts, "shell"))
        return fp_fail(err, FP_CORRUPT, "the sandbox's saved facts are damaged");
    g_autoptr(fp_sandbox) held = load(archive, &id, fp_text_in(archive->facts, "name"), true, err);
    if (held && fp_luggage_unpack(&id, archive, err) == 0 &&
        restore_facts(archive->facts, held, err) == 0)
        return 0;
    if (held) {
        fp_records_delete(held, &ignored);
        fp_belongings_remove(&id);
    }
    return -1;
}

/* It comes in a sandbox that nobody sees, which then goes, leaving the snapshot. */
int fp_packing_add_snapshot(fp_archive *archive, json_t *saved, fp_error *err)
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
