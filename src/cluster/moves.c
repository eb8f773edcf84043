#include "cluster/moves.h"

#include "cluster/directory.h"
#include "cluster/luggage.h"
#include "cluster/packing.h"
#include "cluster/peers.h"
#include "cluster/publish.h"
#include "cluster/rows.h"
#include "cluster/shared.h"
#include "cluster/snapshots.h"

#include "live/lifecycle.h"
#include "sandbox/arrival.h"
#include "sandbox/records.h"
#include "tasks/runner.h"

#define PARKED "parked/"

enum {
    OFFER_S = 60
};

static gint is_adopting = true; /* atomic. It looks for parked sandboxes as soon as it has joined */

static fp_sandbox *stop(const char *id, fp_error *err)
{
    g_autoptr(fp_sandbox) started = fp_sandbox_cancel_start(id, err);
    g_autoptr(fp_sandbox) held = started ? fp_sandbox_hold(id, err) : NULL;
    if (!held)
        return NULL;
    fp_sandbox_state state = held->state;
    if (state != FP_READY && state != FP_STOPPED) {
        fp_error_set(err, FP_NOT_FOUND, "%s never started", held->name);
        return NULL;
    }
    if (fp_sandbox_stop(held, err) < 0)
        return NULL;
    held->state = state;
    return g_steal_pointer(&held);
}

static fp_archive *pack(const fp_sandbox *held, fp_error *err)
{
    g_autoptr(fp_archive) archive = fp_packing_pack(held, err);
    return !archive || fp_luggage_pack(&held->id, archive, err) < 0 ? NULL
                                                                    : g_steal_pointer(&archive);
}

static int discard(const char *id, fp_error *err)
{
    return fp_sandbox_release(id, (fp_release){ .discards = true }, &(fp_id){ 0 }, err);
}

static int mark_parked(const char *id, fp_error *err)
{
    g_auto(fp_document) mark = { 0 };
    g_autoptr(json_t) nothing = json_object();
    g_autofree char *key = g_strconcat(PARKED, id, NULL);
    return fp_document_write(key, &mark, nothing, err) < 0 && err->code != FP_CONFLICT ? -1 : 0;
}

/* A new snapshot that there is no room for fails the first try, and is then gone. */
static int publish_what_fits(const fp_id *id, fp_error *err)
{
    return fp_publish_locked(id, err) == 0 ? 0 : fp_publish_locked(id, err);
}

/* Returns whether there was anything to save, or -1. */
static int park(const fp_id *id, fp_error *err)
{
    fp_id stored;
    g_auto(fp_document) entry = { 0 };
    G_GNUC_UNUSED g_autoptr(fp_entry_lock) lock = fp_entry_lock_take(id->text);
    if (publish_what_fits(id, err) < 0 || fp_entry_find(id->text, &entry, err) < 0)
        return -1;
    g_autoptr(fp_sandbox) held = stop(id->text, err);
    if (!held && err->code == FP_NOT_FOUND) {
        discard(id->text, err);
        return fp_publish_locked(id, err);
    }
    g_autoptr(fp_archive) archive = held ? pack(held, err) : NULL;
    g_clear_pointer(&held, fp_sandbox_free);
    if (archive && !entry.value)
        return fp_fail(err, FP_CORRUPT, "the bucket has no entry for %s", id->text);
    if (!archive || fp_packing_upload(archive, &stored, err) < 0 ||
        fp_entry_assign(&entry, false, stored.text, err) < 0 || discard(id->text, err) < 0)
        return -1;
    return fp_publish_nothing(id->text, err) < 0 || mark_parked(id->text, err) < 0 ? -1 : 1;
}

typedef struct {
    json_t *others;
    GMutex lock;
    unsigned saved, failed;
    fp_error *err;
} drain;

static json_t *park_and_offer(const json_t *sandbox, void *context)
{
    drain *all = context;
    fp_error err;
    fp_id id;
    fp_id_parse(json_string_value(json_object_get(sandbox, "id")), &id);
    int is_saved = park(&id, &err);
    g_mutex_lock(&all->lock);
    unsigned turn = all->saved += is_saved > 0;
    if (is_saved < 0 && all->failed++ == 0)
        *all->err = err;
    g_mutex_unlock(&all->lock);
    size_t count = json_array_size(all->others);
    fp_peer_message offer = { "adopt", (json_t *)sandbox, -1, OFFER_S };
    return is_saved > 0 && count
               ? fp_peer_ask(json_array_get(all->others, turn % count), &offer).value
               : NULL;
}

int fp_moves_park_all(unsigned *saved, fp_error *err)
{
    g_autoptr(json_t) others = fp_peers(false, err);
    g_autoptr(json_t) sandboxes = fp_rows("SELECT id FROM sandboxes WHERE listed UNION SELECT "
                                          "sandbox FROM unpublished",
                                          NULL, err);
    drain all = { others, .err = err };
    json_decref(fp_peers_each(sandboxes, park_and_offer, &all));
    *saved = all.saved;
    return all.failed  ? fp_fail_prefix(err, "%u could not be saved", all.failed)
           : sandboxes ? 0
                       : -1;
}

static int load(const char *id, const char *stored, fp_error *err)
{
    /* It may have a tenant, passes or snapshots that this member has not heard of. */
    g_autoptr(fp_archive) archive =
        fp_shared_pull(err) < 0 ? NULL : fp_archive_download(stored, err);
    int status = !archive || fp_snapshots_drop_copies(id, false, err) < 0 ||
                         fp_packing_revive(archive, err) < 0 ||
                         fp_snapshots_drop_copies(id, true, err) < 0
                     ? -1
                     : 0;
    fp_error ignored;
    fp_publish_nothing(id, &ignored);
    return status;
}

static int unmark(const char *id, fp_error *err)
{
    g_autofree char *key = g_strconcat(PARKED, id, NULL);
    return fp_document_delete(key, err);
}

static int is_free(const fp_document *entry, fp_error *err)
{
    g_autoptr(json_t) claimant = NULL;
    const char *life = fp_text_in(entry->value, "life");
    if (!life || fp_entry_is_mine(entry))
        return 1;
    int is_alive = fp_shared_pull(err) < 0 ? -1 : fp_peer_with_life(life, &claimant, err);
    return is_alive < 0 ? -1 : !is_alive;
}

/* The entry names the archive until it is loaded, so a crash meanwhile loses nothing. */
int fp_moves_adopt(const char *sandbox, fp_error *err)
{
    fp_error ignored;
    g_auto(fp_document) entry = { 0 };
    G_GNUC_UNUSED g_autoptr(fp_entry_lock) lock = fp_entry_lock_take(sandbox);
    if (fp_entry_find(sandbox, &entry, err) < 0)
        return -1;
    g_autofree char *stored = g_strdup(fp_text_in(entry.value, "archive"));
    int may_take = stored ? is_free(&entry, err) : 0;
    if (may_take <= 0)
        return stored ? may_take : unmark(sandbox, err);
    bool is_loaded = fp_entry_is_mine(&entry) && fp_records_find(sandbox, NULL, err) > 0;
    if (!is_loaded && fp_entry_assign(&entry, true, stored, err) < 0)
        return err->code == FP_CONFLICT ? 0 : -1;
    if (!is_loaded && load(sandbox, stored, err) < 0) {
        fp_entry_assign(&entry, false, stored, &ignored);
        return fp_fail_prefix(err, "%s is saved, but cannot be loaded",
                              fp_text_in(entry.value, "name"));
    }
    fp_tasks_resume();
    if (unmark(sandbox, err) < 0 || fp_entry_assign(&entry, true, NULL, err) < 0)
        return -1;
    fp_archive_delete(stored, &ignored);
    return 0;
}

void fp_moves_adopt_parked(bool (*must_stop)(void))
{
    static GList *unloadable; /* are left until a call asks for them */
    fp_error err;
    g_auto(GStrv) parked = fp_document_names(PARKED, &err);
    g_atomic_int_set(&is_adopting, parked && *parked);
    for (char **id = parked; id && *id && !must_stop(); id++)
        if (fp_id_parse(*id, &(fp_id){ 0 }) &&
            !g_list_find_custom(unloadable, *id, (GCompareFunc)strcmp) &&
            fp_moves_adopt(*id, &err) < 0 && err.code != FP_UNAVAILABLE)
            unloadable = g_list_prepend(unloadable, g_strdup(*id));
    g_atomic_int_set(&is_adopting, false);
}

bool fp_moves_are_arriving(void)
{
    return g_atomic_int_get(&is_adopting);
}

static int make_empty(const fp_document *entry, fp_error *err)
{
    fp_id id;
    fp_id_parse(fp_text_in(entry->value, "id"), &id);
    g_autoptr(fp_settings) settings = fp_entry_settings(entry, err);
    fp_sandbox_spec spec = { fp_text_in(entry->value, "name"), settings };
    g_autoptr(fp_sandbox) held = settings ? fp_sandbox_arrive(&id, &spec, err) : NULL;
    if (!held)
        return -1;
    held->failure = g_strdup("it was lost with its pod");
    return fp_sandbox_save(held, FP_FAILED, err);
}

int fp_moves_revive(fp_document *entry, const char *archive, fp_error *err)
{
    g_autofree char *id = g_strdup(fp_text_in(entry->value, "id"));
    G_GNUC_UNUSED g_autoptr(fp_entry_lock) lock = fp_entry_lock_take(id);
    g_autofree char *stranded = g_strdup(fp_text_in(entry->value, "archive"));
    if (stranded && archive) /* It is newer than the snapshot. */
        return -1;
    if (fp_entry_assign(entry, true, NULL, err) < 0 ||
        (stranded && (unmark(id, err) < 0 || fp_archive_delete(stranded, err) < 0)))
        return -1;
    return archive ? load(id, archive, err) : make_empty(entry, err);
}
