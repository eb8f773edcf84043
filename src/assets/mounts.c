#include "assets/mounts.h"

#include "assets/cache.h"
#include "assets/digest.h"
#include "assets/shelf.h"

#define ASSETS_PLACE "/run/forkpen/assets"
#define SKILLS_PLACE "/run/forkpen/skills"

void fp_settings_mount(fp_settings *settings, const fp_id *key, const char *path)
{
    g_autoptr(GStrvBuilder) mounts = g_strv_builder_new();
    g_auto(GStrv) before = settings->furnishing.mounts;
    g_autofree char *added = g_strconcat(key->text, ":", path, NULL);
    for (char **mount = before; mount && *mount; mount++)
        if (!g_str_equal(*mount + sizeof key->text, path))
            g_strv_builder_add(mounts, *mount);
    g_strv_builder_add(mounts, added);
    settings->furnishing.mounts = g_strv_builder_end(mounts);
    fp_cache_pin(&settings->furnishing.pins, key);
}

static fp_id mount_digest(fp_settings *settings, const char *digest, const char *path)
{
    fp_id key = fp_digest_of((const char *const[]){ "bundle", settings->owner.tenant, digest }, 3);
    fp_settings_mount(settings, &key, path);
    return key;
}

static int write_bundle(void *bundle, int dir, fp_error *err)
{
    return fp_bundle_write(bundle, dir, err);
}

static int mount_bundle(fp_settings *settings, const fp_bundle *bundle, const char *path,
                        int64_t cache_size, fp_error *err)
{
    fp_cache_order order = { mount_digest(settings, fp_bundle_digest(bundle).text, path),
                             settings->owner.tenant,
                             path + strlen("/run/forkpen/"),
                             cache_size,
                             write_bundle,
                             (void *)bundle };
    return fp_cache_ensure(&order, err);
}

static void export(fp_settings *settings, const char *name, const char *value)
{
    settings->environment = g_environ_setenv(settings->environment, name, value, FALSE);
}

/* Its listed digest spares reading it, if the cache has that. */
static int mount_stored(fp_settings *settings, fp_shelf_place place, const char *digest,
                        int64_t cache_size, fp_error *err)
{
    g_autofree char *path =
        *place.skill ? g_strconcat(SKILLS_PLACE "/", place.skill, NULL) : g_strdup(ASSETS_PLACE);
    export(settings, *place.skill ? "FORKPEN_SKILLS" : "FORKPEN_ASSETS",
           *place.skill ? SKILLS_PLACE : ASSETS_PLACE);
    fp_id key = mount_digest(settings, digest, path);
    if (fp_cache_has(&key))
        return 0;
    g_autoptr(fp_bundle) bundle = fp_shelf_load(place, err);
    return bundle ? mount_bundle(settings, bundle, path, cache_size, err) : -1;
}

int fp_mount_app(fp_settings *settings, bool draft, int64_t cache_size, fp_error *err)
{
    const char *tenant = settings->owner.tenant ? settings->owner.tenant : "";
    g_autoptr(json_t) rows = fp_shelf_list(tenant, settings->owner.app, err);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        fp_shelf_place place = { tenant, settings->owner.app, "", !draft };
        const char *digest;
        int published;
        json_unpack(json_array_get(rows, i), "{s?s sb ss}", "skill", &place.skill, "published",
                    &published, "digest", &digest);
        if (published == place.published &&
            mount_stored(settings, place, digest, cache_size, err) < 0)
            return -1;
    }
    return rows ? 0 : -1;
}

int fp_mount_skill(fp_settings *settings, const fp_kit *kit, int64_t cache_size, fp_error *err)
{
    g_autofree char *name = fp_skill_slug(kit->skill->name);
    g_autofree char *path = g_strconcat(SKILLS_PLACE "/", name, NULL);
    export(settings, "FORKPEN_SKILL", path);
    return mount_bundle(settings, kit->files, path, cache_size, err);
}
