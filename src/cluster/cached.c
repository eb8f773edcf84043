#include "cluster/cached.h"

#include "assets/cache.h"
#include "base/archive.h"
#include "base/files.h"
#include "base/state.h"
#include "cluster/archives.h"
#include "cluster/directory.h"
#include "environments/indexes.h"

static char *folder_of(const char *tenant)
{
    return g_strconcat("cached/", tenant ? tenant : "_", "/", NULL);
}

/* Of KEY:PATH. */
static fp_id key_of(const char *mount)
{
    fp_id key;
    g_strlcpy(key.text, mount, sizeof key.text);
    return key;
}

static char *document_of(const fp_settings *settings, const fp_id *key)
{
    g_autofree char *folder = folder_of(settings->owner.tenant);
    return g_strconcat(folder, key->text, NULL);
}

static int upload_folder(const fp_id *key, fp_id *stored, fp_error *err)
{
    g_autofree char *path = g_build_filename(FP_CACHE_FOLDER, key->text, NULL);
    fp_autoclose int dir = fp_open_beneath(fp_state.fd, path, O_RDONLY | O_DIRECTORY, 0);
    if (dir < 0)
        return fp_fail_errno(err, "open %s", path);
    g_autoptr(fp_archive) archive = fp_archive_new(err);
    g_autoptr(fp_packer) packer = archive ? fp_packer_new(archive->file, FP_TAR_ZST, err) : NULL;
    if (!packer || fp_packer_add_tree(packer, dir, &(fp_pack_options){ 0 }, err) < 0 ||
        fp_packer_finish(packer, err) < 0)
        return -1;
    archive->facts = json_object();
    return fp_archive_upload(archive, stored, err);
}

static int upload_once(const fp_settings *settings, fp_id key, fp_error *err)
{
    fp_id stored;
    g_auto(fp_document) pointer = { 0 };
    g_autofree char *at = document_of(settings, &key);
    G_GNUC_UNUSED g_autoptr(fp_entry_lock) lock = fp_entry_lock_take(at);
    int is_there = fp_document_read(at, &pointer, err);
    if (is_there != 0)
        return MIN(is_there, 0);
    if (upload_folder(&key, &stored, err) < 0)
        return -1;
    g_autoptr(json_t) value = json_pack("{ss}", "archive", stored.text);
    if (fp_document_write(at, &pointer, value, err) == 0)
        return 0;
    return err->code == FP_CONFLICT ? fp_archive_delete(stored.text, err) : -1;
}

int fp_cached_upload(const fp_settings *settings, fp_error *err)
{
    for (char **mount = settings->furnishing.mounts; mount && *mount; mount++)
        if (upload_once(settings, key_of(*mount), err) < 0)
            return -1;
    return 0;
}

static int download_folder(void *at, int dir, fp_error *err)
{
    g_auto(fp_document) pointer = { 0 };
    int is_there = fp_document_read(at, &pointer, err);
    if (is_there == 0)
        fp_error_set(err, FP_CORRUPT, "the bucket lacks %s", (char *)at);
    g_autoptr(fp_archive) archive =
        is_there > 0 ? fp_archive_download(fp_text_in(pointer.value, "archive"), err) : NULL;
    return archive ? fp_archive_unpack(archive->file, dir, (fp_archive_limits){ 0 }, err) : -1;
}

int fp_cached_fetch(fp_settings *settings, fp_error *err)
{
    for (char **mount = settings->furnishing.mounts; mount && *mount; mount++) {
        fp_id key = key_of(*mount);
        if (!fp_id_parse(key.text, &(fp_id){ 0 }) || (*mount)[sizeof key.text - 1] != ':')
            return fp_fail(err, FP_CORRUPT, "the sandbox's saved mounts are damaged");
        g_autoptr(json_t) configured = fp_install_settings(err);
        g_autofree char *at = document_of(settings, &key);
        fp_cache_pin(&settings->furnishing.pins, &key);
        if (!configured ||
            fp_cache_ensure(
                &(fp_cache_order){ key, settings->owner.tenant, *mount + sizeof key.text,
                                   fp_install_cache_size(configured), download_folder, at },
                err) < 0)
            return -1;
    }
    return 0;
}

static int remove_pointer(const char *at, fp_error *err)
{
    g_auto(fp_document) pointer = { 0 };
    int is_there = fp_document_read(at, &pointer, err);
    return is_there < 0 ||
                   (is_there && fp_archive_delete(fp_text_in(pointer.value, "archive"), err) < 0)
               ? -1
               : fp_document_delete(at, err);
}

int fp_cached_remove_of_tenant(const char *tenant, fp_error *err)
{
    g_autofree char *folder = folder_of(tenant);
    return fp_documents_empty(folder, remove_pointer, err);
}
