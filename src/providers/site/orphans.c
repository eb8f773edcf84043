#include "providers/site/orphans.h"

#include "base/state.h"
#include "base/threads.h"
#include "database/db.h"
#include "providers/admission.h"

enum {
    OWNER_DIGITS = 16,
    /* For a provider that stays out of reach. */
    KEPT_FOR_S = 30 * 24 * 3600,
};

const char *fp_places_owner(void)
{
    static char *owner;
    if (g_once_init_enter(&owner)) {
        g_autofree char *where = g_strconcat(g_get_host_name(), ":", fp_state.path, NULL);
        char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, where, -1);
        hash[OWNER_DIGITS] = '\0';
        g_once_init_leave(&owner, hash);
    }
    return owner;
}

/* A place that is only tried has no name to find its provider by. */
int fp_place_note(const fp_id *place, const fp_provider_choice *choice, const fp_settings *settings,
                  fp_error *err)
{
    if (!choice->provider->remove_orphan || !choice->name)
        return 0;
    g_autoptr(fp_settings) bare = fp_settings_new((char *[]){ NULL });
    bare->owner.tenant = g_strdup(settings->owner.tenant);
    bare->provider.name = g_strdup(settings->provider.name);
    bare->provider.kind = g_strdup(settings->provider.kind);
    bare->provider.options = g_strdupv(settings->provider.options);
    g_autofree char *text = fp_settings_encode(bare);
    g_autoptr(fp_query) insert =
        fp_query_new("INSERT INTO places VALUES (?, ?, ?, unixepoch())", err);
    if (!insert)
        return -1;
    fp_query_bind_text(insert, 1, place->text);
    fp_query_bind_text(insert, 2, settings->owner.tenant);
    fp_query_bind_text(insert, 3, text);
    return fp_query_step(insert, err);
}

void fp_place_forget(const fp_id *place)
{
    fp_error ignored;
    fp_db_run("DELETE FROM places WHERE id = ?", place->text, &ignored);
}

static void remove_orphans(void *context)
{
    g_auto(GStrv) rows = context;
    for (char **row = rows; *row; row += 2) {
        fp_error ignored;
        fp_place_request request = { .owner = fp_places_owner() };
        g_auto(fp_provider_choice) choice = { 0 };
        g_autoptr(fp_settings) settings = fp_settings_decode(row[1]);
        if (!settings || !fp_id_parse(row[0], &request.id) ||
            fp_provider_recall(settings, &choice, &ignored) < 0)
            continue;
        request.config = choice.config;
        request.service = choice.service;
        if (choice.provider->remove_orphan(&request, &ignored) == 0)
            fp_place_forget(&request.id);
    }
}

int fp_places_recover(fp_error *err)
{
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();
    g_autoptr(fp_query) rows = fp_query_new("SELECT id, settings, started FROM places", err);
    int status = rows ? 1 : -1;
    while (status > 0 && (status = fp_query_step(rows, err)) > 0) {
        if (sqlite3_column_int64(rows, 2) < time(NULL) - KEPT_FOR_S)
            status = fp_db_run("DELETE FROM places WHERE id = ?", fp_query_text(rows, 0), err) < 0
                         ? -1
                         : 1;
        else
            g_strv_builder_add_many(found, fp_query_text(rows, 0), fp_query_text(rows, 1), NULL);
    }
    g_auto(GStrv) orphans = g_strv_builder_end(found);
    if (status == 0 && *orphans && (status = fp_thread_start(remove_orphans, orphans, err)) == 0)
        orphans = NULL;
    return status;
}
