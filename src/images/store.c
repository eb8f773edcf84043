#include "images/store.h"

#include "database/db.h"
#include "images/pins.h"

#define NOTED_USE_US (60 * G_USEC_PER_SEC)

static int fail_absent(const char *name, fp_error *err)
{
    return fp_fail(err, FP_NOT_FOUND, "there is no image %s here; see `forkpen image ls`", name);
}

static fp_image *read_row(fp_query *query)
{
    g_autoptr(json_t) config = json_loads(fp_query_text(query, 2), 0, NULL);
    fp_image image = { g_strdup(fp_query_text(query, 0)), g_strdup(fp_query_text(query, 1)),
                       fp_image_config_read(config),      g_strdup(fp_query_text(query, 3)),
                       g_strdup(fp_query_text(query, 4)), sqlite3_column_int(query, 5) };
    fp_image_pin(image.digest);
    return g_memdup2(&image, sizeof image);
}

/* Seldom, as a start should not have to write. */
static void note_use(const fp_image *image, int64_t used_us)
{
    fp_error ignored;
    if (g_get_real_time() - used_us < NOTED_USE_US)
        return;
    fp_db_run("UPDATE images SET used_us = unixepoch() * 1000000 WHERE digest = ?", image->digest,
              &ignored);
}

/* The query holds the database, so nothing is removed between finding it and pinning it. */
fp_image *fp_image_hold(const char *digest, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new("SELECT digest, source, config, workdir, home, "
                                             "shared, used_us FROM images WHERE digest = ?",
                                             err);
    if (!query)
        return NULL;
    fp_query_bind_text(query, 1, digest);
    int found = fp_query_step(query, err);
    if (found == 0)
        fail_absent(digest, err);
    if (found < 1)
        return NULL;
    fp_image *image = read_row(query);
    int64_t used_us = sqlite3_column_int64(query, 6);
    sqlite3_reset(query);
    note_use(image, used_us);
    return image;
}

fp_image *fp_image_hold_named(const char *name, const char *stamp, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new(
        "SELECT image FROM image_names WHERE name = ?1 AND (?2 IS NULL OR stamp = ?2) UNION ALL "
        "SELECT digest FROM images WHERE digest BETWEEN ?3 AND ?3 || 'z'",
        err);
    if (!query)
        return NULL;
    fp_query_bind_bytes(query, 1, name);
    fp_query_bind_text(query, 2, stamp);
    fp_query_bind_text(query, 3, g_str_has_prefix(name, "sha256:") ? name : NULL);
    int found = fp_query_step(query, err);
    g_autofree char *digest = found > 0 ? g_strdup(fp_query_text(query, 0)) : NULL;
    if (found == 0)
        fail_absent(name, err);
    if (found > 0 && fp_query_step(query, err) != 0)
        found = fp_fail(err, FP_CONFLICT, "several digests start with %s; give more of it", name);
    return found > 0 ? fp_image_hold(digest, err) : NULL;
}

void fp_image_release(fp_image *image)
{
    fp_image_unpin(image->digest);
    g_free(image->digest);
    g_free(image->source);
    g_free(image->workdir);
    g_free(image->home);
    fp_image_config_clear(&image->config);
    g_free(image);
}

fp_image_layers *fp_image_layers_of(const fp_image *image, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_query_new("SELECT layer FROM image_parts WHERE image = ? ORDER BY position", err);
    if (!query)
        return NULL;
    fp_query_bind_text(query, 1, image->digest);
    g_autoptr(fp_image_layers) layers = fp_image_layers_new();
    int found;
    for (fp_id layer = { "" }; (found = fp_query_step(query, err)) > 0;) {
        fp_id_parse(fp_query_text(query, 0), &layer);
        fp_image_layers_add(layers, &layer);
    }
    return found < 0 ? NULL : g_steal_pointer(&layers);
}

typedef struct {
    const fp_image *image;
    const fp_image_layers *layers;
    const char *home;
} addition;

static int insert_part(const addition *added, guint position, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_query_new("INSERT OR IGNORE INTO image_parts VALUES (?, ?, ?)", err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, added->image->digest);
    sqlite3_bind_int(query, 2, (int)position);
    fp_query_bind_text(query, 3, g_array_index(added->layers, fp_id, position).text);
    return fp_query_step(query, err);
}

static int insert(void *context, fp_error *err)
{
    const addition *added = context;
    g_autoptr(json_t) config = fp_image_config_write(&added->image->config);
    g_autofree char *text = fp_json_text(config, JSON_COMPACT);
    g_autoptr(fp_query) query =
        fp_query_new("INSERT INTO images VALUES (?1, ?2, ?3, ?4, ?6, 0, ?5, ?5) "
                     "ON CONFLICT DO UPDATE SET source = ?2, used_us = ?5",
                     err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, added->image->digest);
    fp_query_bind_bytes(query, 2, added->image->source);
    fp_query_bind_text(query, 3, text);
    fp_query_bind_bytes(query, 4, added->image->workdir);
    sqlite3_bind_int64(query, 5, g_get_real_time());
    fp_query_bind_bytes(query, 6, added->home);
    int status = fp_query_step(query, err);
    for (guint i = 0; status == 0 && i < added->layers->len; i++)
        status = insert_part(added, i, err);
    return status;
}

fp_image *fp_image_add(const fp_image *described, const fp_image_layers *layers, fp_error *err)
{
    g_autofree char *home = fp_image_layers_home(layers, described->config.user);
    fp_image_pin(described->digest);
    fp_image *image = fp_db_transaction(insert, &(addition){ described, layers, home }, err) < 0
                          ? NULL
                          : fp_image_hold(described->digest, err);
    fp_image_unpin(described->digest);
    return image;
}

int fp_image_set_name(const fp_image *image, const fp_image_name *name, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_query_new("INSERT INTO image_names VALUES (?1, ?2, ?3, ?4) "
                     "ON CONFLICT DO UPDATE SET image = ?2, stamp = ?3, chosen = ?4",
                     err);
    if (!query)
        return -1;
    fp_query_bind_bytes(query, 1, name->name);
    fp_query_bind_text(query, 2, image->digest);
    fp_query_bind_text(query, 3, name->stamp);
    sqlite3_bind_int(query, 4, name->is_chosen);
    return fp_query_step(query, err);
}

int fp_image_share(fp_image *image, fp_error *err)
{
    image->is_shared = true;
    return fp_db_run("UPDATE images SET shared = 1 WHERE digest = ?", image->digest, err);
}
