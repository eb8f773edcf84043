/* Lists, removes and evicts images. The view `image_needs` has those that stored settings name. */
#include <stdatomic.h>

#include "database/db.h"
#include "images/pins.h"
#include "images/reference.h"
#include "images/store.h"

static atomic_uint removals;

unsigned fp_image_removals(void)
{
    return removals;
}

/* Its first parameter is the pins, as they are while it holds the database. */
static fp_query *query_with_pins(const char *sql, fp_error *err)
{
    fp_query *query = fp_query_new(sql, err);
    g_autofree char *pins = fp_image_pins_text();
    if (query)
        fp_query_bind_text(query, 1, pins);
    return query;
}

static json_t *list_names(const char *digest, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_query_new("SELECT name FROM image_names WHERE image = ? ORDER BY name", err);
    json_t *names = json_array();
    if (query)
        fp_query_bind_text(query, 1, digest);
    while (query && fp_query_step(query, err) > 0)
        json_array_append_new(names, fp_json_bytes(fp_image_short_name(fp_query_text(query, 0))));
    return names;
}

json_t *fp_image_list(const char *only_digest, int64_t offset, int64_t limit, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new(
        "SELECT digest, shared, created_us, used_us, digest IN (SELECT image FROM image_needs), "
        "  (SELECT total(bytes) FROM image_layers "
        "   WHERE id IN (SELECT layer FROM image_parts WHERE image = digest)) "
        "FROM images WHERE ?1 IS NULL OR digest = ?1 ORDER BY created_us DESC LIMIT ?2 OFFSET ?3",
        err);
    if (!query)
        return NULL;
    fp_query_bind_text(query, 1, only_digest);
    sqlite3_bind_int64(query, 2, limit);
    sqlite3_bind_int64(query, 3, offset);
    g_autoptr(json_t) page = json_array();
    int found;
    while ((found = fp_query_step(query, err)) > 0) {
        const char *digest = fp_query_text(query, 0);
        json_array_append_new(page, json_pack("{ss so sI sb sb so so}", "digest", digest, "names",
                                              list_names(digest, err), "bytes",
                                              sqlite3_column_int64(query, 5), "shared",
                                              sqlite3_column_int(query, 1), "in_use",
                                              sqlite3_column_int(query, 4), "created",
                                              fp_json_time(sqlite3_column_int64(query, 2)), "used",
                                              fp_json_time(sqlite3_column_int64(query, 3))));
    }
    return found < 0 ? NULL : g_steal_pointer(&page);
}

int64_t fp_images_bytes(fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new("SELECT total(bytes) FROM image_layers", err);
    return query && fp_query_step(query, err) > 0 ? sqlite3_column_int64(query, 0) : -1;
}

static int forget_unused_layers(fp_error *err)
{
    g_autoptr(fp_query) query =
        query_with_pins("DELETE FROM image_layers WHERE id NOT IN (SELECT layer FROM image_parts) "
                        "AND id NOT IN (SELECT value FROM json_each(?))",
                        err);
    if (!query || fp_query_step(query, err) < 0)
        return -1;
    removals += sqlite3_changes(sqlite3_db_handle(query)) > 0;
    return 0;
}

static int refuse_if_needed(const char *digest, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new("SELECT needer FROM image_needs WHERE image = ?", err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, digest);
    int found = fp_query_step(query, err);
    if (found > 0)
        return fp_fail(err, FP_CONFLICT, "%s needs the image; remove that first",
                       fp_query_text(query, 0));
    if (found == 0 && fp_image_is_pinned(digest))
        return fp_fail(err, FP_CONFLICT,
                       "a command or a build is using the image; try again later");
    return found;
}

typedef struct {
    const char *digest, *name;
    bool is_gone;
} removal;

static int remove_rows(void *context, fp_error *err)
{
    removal *wanted = context;
    if (wanted->name &&
        fp_db_run("DELETE FROM image_names WHERE name = CAST(? AS BLOB)", wanted->name, err) < 0)
        return -1;
    int is_named = wanted->name
                       ? fp_db_run("SELECT 1 FROM image_names WHERE image = ? AND stamp = ''",
                                   wanted->digest, err)
                       : 0;
    wanted->is_gone = is_named == 0;
    if (!wanted->is_gone)
        return MIN(is_named, 0);
    if (refuse_if_needed(wanted->digest, err) < 0 ||
        fp_db_run("DELETE FROM images WHERE digest = ?", wanted->digest, err) < 0)
        return -1;
    return forget_unused_layers(err);
}

int fp_image_remove(const char *digest, const char *name, fp_error *err)
{
    removal wanted = { digest, name };
    /* A sandbox that has just ended lets go after its caller has the answer. */
    if (fp_db_run("SELECT 1 FROM image_needs WHERE image = ?", digest, err) == 0)
        fp_image_await_unpinned(digest, G_USEC_PER_SEC);
    if (fp_db_transaction(remove_rows, &wanted, err) < 0)
        return -1;
    fp_image_layers_sweep();
    return wanted.is_gone;
}

/* Returns 1 if there was one to evict. */
static int evict_one(fp_error *err)
{
    g_autoptr(fp_query) query = query_with_pins(
        "DELETE FROM images WHERE digest = (SELECT digest FROM images WHERE NOT shared "
        "  AND digest NOT IN (SELECT image FROM image_names WHERE chosen) "
        "  AND digest NOT IN (SELECT image FROM image_needs) "
        "  AND digest NOT IN (SELECT value FROM json_each(?)) ORDER BY used_us LIMIT 1)",
        err);
    if (!query || fp_query_step(query, err) < 0)
        return -1;
    return sqlite3_changes(sqlite3_db_handle(query)) > 0;
}

static int evict_rows(void *most_bytes, fp_error *err)
{
    for (int evicted = 1; evicted != 0;) {
        int64_t bytes = evicted < 0 || forget_unused_layers(err) < 0 ? -1 : fp_images_bytes(err);
        if (bytes < 0)
            return -1;
        evicted = bytes > *(int64_t *)most_bytes ? evict_one(err) : 0;
    }
    return 0;
}

int fp_images_evict(int64_t most_bytes, fp_error *err)
{
    if (fp_db_transaction(evict_rows, &most_bytes, err) < 0)
        return -1;
    fp_image_layers_sweep();
    return 0;
}
