#include "cluster/directory.h"

#include "cluster/archives.h"
#include "cluster/self.h"
#include "ledger/canonical.h"
#include "quota/tenant.h"

static GMutex lock;
static GCond released;
static GList *locked_ids;

fp_entry_lock *fp_entry_lock_take(const char *id)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    while (g_list_find_custom(locked_ids, id, (GCompareFunc)strcmp))
        g_cond_wait(&released, &lock);
    locked_ids = g_list_prepend(locked_ids, g_strdup(id));
    return locked_ids->data;
}

void fp_entry_lock_release(fp_entry_lock *entry_lock)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    locked_ids = g_list_remove(locked_ids, entry_lock);
    g_free(entry_lock);
    g_cond_broadcast(&released);
}

static char *entry_key(const char *id)
{
    return g_strconcat("sandboxes/", id, NULL);
}

/* Of TENANT/NAME or NAME, which may be any text. */
static char *name_key(const char *qualified)
{
    const char *slash = strchr(qualified, '/');
    fp_digest tenant = fp_sha256(qualified, slash ? (size_t)(slash - qualified) : 0);
    return g_strdup_printf("names/%.32s/%s", tenant.text,
                           fp_sha256(qualified, strlen(qualified)).text);
}

static char *name_key_of(const json_t *entry)
{
    g_autofree char *qualified =
        fp_tenant_qualify(fp_text_in(entry, "tenant"), fp_text_in(entry, "name"));
    return name_key(qualified);
}

static int fail_damaged(const char *key, fp_document *document, fp_error *err)
{
    fp_document_clear(document);
    return fp_fail(err, FP_CORRUPT, "%s in %s is damaged", key, fp_self.bucket->name);
}

static int read_entry(const char *id, fp_document *entry, fp_error *err)
{
    g_autofree char *key = entry_key(id);
    fp_document_clear(entry);
    int found = fp_document_read(key, entry, err);
    bool is_whole = g_strcmp0(fp_text_in(entry->value, "id"), id) == 0 &&
                    fp_text_in(entry->value, "name") && fp_text_in(entry->value, "member");
    return found > 0 && !is_whole ? fail_damaged(key, entry, err) : found;
}

static int read_named(const char *key, fp_document *name, fp_document *entry, fp_error *err)
{
    fp_id id;
    int found = fp_document_read(key, name, err);
    if (found <= 0)
        return found;
    return fp_id_in(name->value, "id", &id) ? read_entry(id.text, entry, err)
                                            : fail_damaged(key, name, err);
}

int fp_entry_find(const char *key, fp_document *entry, fp_error *err)
{
    g_auto(fp_document) name = { 0 };
    g_autofree char *named = fp_id_parse(key, &(fp_id){ 0 }) ? NULL : name_key(key);
    return named ? read_named(named, &name, entry, err) : read_entry(key, entry, err);
}

/* An entry is written before its name and deleted after it, so a name without one is free. */
static int claim_name(const json_t *entry, fp_error *err)
{
    const char *id = fp_text_in(entry, "id");
    g_autofree char *key = name_key_of(entry);
    g_autoptr(json_t) claim = json_pack("{ss}", "id", id);
    g_auto(fp_document) name = { 0 }, rival = { 0 };
    while (fp_document_write(key, &name, claim, err) < 0) {
        fp_document_clear(&name);
        int is_taken = err->code == FP_CONFLICT ? read_named(key, &name, &rival, err) : -1;
        if (is_taken < 0 || (is_taken && g_str_equal(fp_text_in(rival.value, "id"), id)))
            return MIN(is_taken, 0);
        if (is_taken)
            return fp_fail(err, FP_ALREADY_EXISTS,
                           "a sandbox is already named '%s'; choose another name, or remove it",
                           fp_text_in(entry, "name"));
    }
    return 0;
}

int fp_entry_add(const fp_sandbox *sandbox, fp_error *err)
{
    fp_error ignored;
    g_auto(fp_document) entry = { 0 };
    g_autofree char *key = entry_key(sandbox->id.text);
    g_autofree char *settings = fp_settings_encode(sandbox->settings);
    g_autoptr(json_t) value =
        json_pack("{ss ss ss* ss ss ss}", "id", sandbox->id.text, "name", sandbox->name, "tenant",
                  sandbox->settings->owner.tenant, "settings", settings, "member", fp_self.name,
                  "life", fp_self.life.text);
    /* It is there if an earlier server wrote it. */
    if (fp_document_write(key, &entry, value, err) < 0 &&
        (err->code != FP_CONFLICT || fp_document_read(key, &entry, err) < 0))
        return -1;
    if (!fp_entry_is_mine(&entry))
        return fp_fail(err, FP_ALREADY_EXISTS, "%s has moved to another pod", sandbox->name);
    if (claim_name(value, err) == 0)
        return 0;
    if (err->code == FP_ALREADY_EXISTS)
        fp_document_delete(key, &ignored);
    return -1;
}

int fp_entry_assign(fp_document *entry, bool is_mine, const char *archive, fp_error *err)
{
    g_autoptr(json_t) value = json_copy(entry->value);
    g_autofree char *key = entry_key(fp_text_in(value, "id"));
    json_object_update_new(value,
                           json_pack("{ss ss? ss?}", "member", fp_self.name, "life",
                                     is_mine ? fp_self.life.text : NULL, "archive", archive));
    return fp_document_write(key, entry, value, err);
}

int fp_entry_remove(const fp_document *entry, fp_error *err)
{
    const char *id = fp_text_in(entry->value, "id"), *archive = fp_text_in(entry->value, "archive");
    g_auto(fp_document) name = { 0 };
    g_autofree char *named = name_key_of(entry->value), *key = entry_key(id);
    if (fp_document_read(named, &name, err) < 0 ||
        (g_strcmp0(fp_text_in(name.value, "id"), id) == 0 && fp_document_delete(named, err) < 0) ||
        (archive && fp_archive_delete(archive, err) < 0))
        return -1;
    return fp_document_delete(key, err);
}

static int remove_named(const char *key, fp_error *err)
{
    g_auto(fp_document) name = { 0 }, entry = { 0 };
    int found = read_named(key, &name, &entry, err);
    return found < 0 ? -1 : found ? fp_entry_remove(&entry, err) : fp_document_delete(key, err);
}

int fp_entries_remove_of_tenant(const char *tenant, fp_error *err)
{
    g_autofree char *folder =
        g_strdup_printf("names/%.32s/", fp_sha256(tenant, strlen(tenant)).text);
    return fp_documents_empty(folder, remove_named, err);
}

bool fp_entry_is_mine(const fp_document *entry)
{
    return g_strcmp0(fp_text_in(entry->value, "life"), fp_self.life.text) == 0;
}

fp_settings *fp_entry_settings(const fp_document *entry, fp_error *err)
{
    fp_settings *settings = fp_settings_decode(fp_text_in(entry->value, "settings"));
    if (!settings)
        fp_error_set(err, FP_CORRUPT, "the record of %s is damaged",
                     fp_text_in(entry->value, "name"));
    return settings;
}
