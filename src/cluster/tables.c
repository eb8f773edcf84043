#include "cluster/tables.h"

#include <stdbool.h>

#include "cluster/documents.h"
#include "cluster/rows.h"
#include "database/db.h"

typedef struct {
    const char *name, *select, *put, *remove;
} table;

/* `put` must not be a REPLACE, which would delete the rows that refer to the one that it replaces.
 */
#define TABLE(name, key, columns, values)                               \
    {                                                                   \
        name, "SELECT " key " AS key, " columns " FROM " name,          \
            "INSERT INTO " name " (" columns ") VALUES (" values        \
            ") ON CONFLICT DO UPDATE SET (" columns ") = (" values ")", \
            "DELETE FROM " name " WHERE " key " = :key"                 \
    }

static const table tables[] = {
    TABLE("members", "name", "name, life, address", ":name, :life, :address"),
    TABLE("tenants", "name",
          "name, created_us, policy, sandboxes, running, memory, disk, calls_per_s",
          ":name, :created_us, :policy, :sandboxes, :running, :memory, :disk, :calls_per_s"),
    TABLE("tokens", "id",
          "id, hash, role, folder, tenant, user, sandbox, parent, created_us, expires_us, front",
          ":id, :hash, :role, :folder, :tenant, :user, :sandbox, :parent, :created_us, "
          ":expires_us, :front"),
    TABLE("secrets", "tenant || '/' || name", "tenant, name, hosts, sealed",
          ":tenant, :name, :hosts, :sealed"),
    TABLE("services", "tenant || '/' || name",
          "tenant, name, kind, purpose, trusted, sealed, is_default",
          ":tenant, :name, :kind, :purpose, :trusted, :sealed, :is_default"),
    TABLE("custom_tools", "tenant || '/' || name", "tenant, name, shared, manifest",
          ":tenant, :name, :shared, :manifest"),
    TABLE("search_engine", "CAST(id AS TEXT)", "id, kind, url, secret, for_tenants",
          ":id, :kind, :url, :secret, :for_tenants"),
    TABLE("install_settings", "name", "name, value", ":name, :value"),
    TABLE("download_links", "hash", "hash, tenant, token, storage, workspace, path, expires_us",
          ":hash, :tenant, :token, :storage, :workspace, :path, :expires_us"),
    TABLE("saved_snapshots", "archive",
          "archive, sandbox, sandbox_name, name, step, time_us, automatic, project, tenant, bytes",
          ":archive, :sandbox, :sandbox_name, :name, :step, :time_us, :automatic, :project, "
          ":tenant, :bytes"),
};

int fp_tables_create(fp_error *err)
{
    static const char *const statements[] = {
        "CREATE TABLE IF NOT EXISTS members(name TEXT PRIMARY KEY, life TEXT, address TEXT)",
        "CREATE TABLE IF NOT EXISTS saved_snapshots(archive TEXT PRIMARY KEY, sandbox TEXT, "
        "sandbox_name "
        "TEXT, name TEXT, step INTEGER, time_us INTEGER, automatic INTEGER, project BLOB, tenant "
        "TEXT, bytes INTEGER)",
        "CREATE INDEX IF NOT EXISTS saved_snapshots_by_sandbox ON saved_snapshots(sandbox, name)",
        "CREATE TRIGGER IF NOT EXISTS snapshot_unsaved AFTER DELETE ON saved_snapshots BEGIN "
        "DELETE FROM "
        "snapshots WHERE (sandbox, name, time_us) = (old.sandbox, old.name, old.time_us); END",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(statements); i++)
        if (fp_rows_change(statements[i], NULL, err) < 0)
            return -1;
    return 0;
}

static int copy_all(void *copy, fp_error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        g_autoptr(json_t) rows = fp_rows(tables[i].select, NULL, err);
        if (!rows)
            return -1;
        json_t *by_key = json_object();
        for (size_t r = 0; r < json_array_size(rows); r++)
            json_object_set(by_key, fp_text_in(json_array_get(rows, r), "key"),
                            json_array_get(rows, r));
        json_object_set_new(copy, tables[i].name, by_key);
    }
    return 0;
}

json_t *fp_tables_copy(fp_error *err)
{
    g_autoptr(json_t) copy = json_object();
    return fp_db_transaction(copy_all, copy, err) < 0 ? NULL : g_steal_pointer(&copy);
}

/* Where both have changed a row ours is the later, except that a removal gives way. */
static void merge_table(json_t *base, json_t *ours, json_t *merged, bool first_adder_wins)
{
    const char *key;
    json_t *row;
    json_object_foreach (base, key, row)
        if (!json_object_get(ours, key) && json_equal(row, json_object_get(merged, key)))
            json_object_del(merged, key);
    json_object_foreach (ours, key, row) {
        json_t *before = json_object_get(base, key);
        if (!json_equal(row, before) &&
            !(first_adder_wins && !before && json_object_get(merged, key)))
            json_object_set(merged, key, row);
    }
}

/* Such as a token that one member made with a token that another was revoking. */
static bool drop_orphans(json_t *rows, const char *column, const json_t *parents)
{
    const char *key;
    json_t *row;
    void *next;
    size_t before = json_object_size(rows);
    json_object_foreach_safe(rows, next, key, row)
    {
        const char *parent = fp_text_in(row, column);
        if (parent && *parent && !json_object_get(parents, parent))
            json_object_del(rows, key);
    }
    return json_object_size(rows) < before;
}

json_t *fp_tables_merge(json_t *base, json_t *ours, json_t *theirs)
{
    json_t *merged = json_deep_copy(theirs);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        const char *name = tables[i].name;
        json_t *rows = json_object_get(merged, name);
        merge_table(json_object_get(base, name), json_object_get(ours, name), rows,
                    g_str_equal(name, "tenants"));
        drop_orphans(rows, "tenant", json_object_get(merged, "tenants"));
    }
    json_t *tokens = json_object_get(merged, "tokens");
    while (drop_orphans(tokens, "parent", tokens))
        continue;
    return merged;
}

size_t fp_tables_weigh(json_t *copy, const char *tenant)
{
    size_t bytes = 0;
    const char *key;
    json_t *row;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        json_object_foreach (json_object_get(copy, tables[i].name), key, row) {
            json_int_t end_us = json_integer_value(json_object_get(row, "expires_us"));
            if ((!tenant || g_strcmp0(fp_text_in(row, "tenant"), tenant) == 0) &&
                (!end_us || end_us > g_get_real_time()))
                bytes += json_dumpb(row, NULL, 0, JSON_COMPACT);
        }
    return bytes;
}

static int move_table(const table *which, json_t *from, json_t *to, fp_error *err)
{
    const char *key;
    json_t *row;
    json_object_foreach (from, key, row)
        if (!json_object_get(to, key) && fp_rows_change(which->remove, row, err) < 0)
            return -1;
    json_object_foreach (to, key, row)
        if (!json_equal(row, json_object_get(from, key)) &&
            fp_rows_change(which->put, row, err) < 0)
            return -1;
    return 0;
}

static int move_all(void *context, fp_error *err)
{
    json_t **copies = context;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        if (move_table(&tables[i], json_object_get(copies[0], tables[i].name),
                       json_object_get(copies[1], tables[i].name), err) < 0)
            return -1;
    return 0;
}

int fp_tables_move(json_t *from, json_t *to, fp_error *err)
{
    return fp_db_transaction(move_all, (json_t *[]){ from, to }, err);
}

static const json_t *birth_of(const json_t *copy, const char *tenant)
{
    return json_object_get(json_object_get(json_object_get(copy, "tenants"), tenant), "created_us");
}

GStrv fp_tables_removed_tenants(json_t *base, json_t *ours, json_t *theirs)
{
    const char *name;
    json_t *row;
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    json_object_foreach (json_object_get(base, "tenants"), name, row)
        if (json_equal(birth_of(base, name), birth_of(ours, name)) &&
            !json_equal(birth_of(base, name), birth_of(theirs, name)))
            g_strv_builder_add(names, name);
    return g_strv_builder_end(names);
}
