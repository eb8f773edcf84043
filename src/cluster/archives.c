#include "cluster/archives.h"

#include "base/fd.h"
#include "base/scratch.h"
#include "cluster/documents.h"
#include "cluster/self.h"
#include "ledger/canonical.h"
#include "storage/s3.h"
#include "storage/target.h"

void fp_archive_free(fp_archive *archive)
{
    fp_close(&archive->file);
    json_decref(archive->facts);
    g_free(archive);
}

fp_archive *fp_archive_new(fp_error *err)
{
    int file = fp_scratch_file(err);
    return file < 0 ? NULL : g_memdup2(&(fp_archive){ file }, sizeof(fp_archive));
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
    char facts[64], content[64];
} keys;

static keys keys_of(const char *id)
{
    keys both;
    g_snprintf(both.facts, sizeof both.facts, "archives/%s", id);
    g_snprintf(both.content, sizeof both.content, "archives/%s" FP_ARCHIVE_SUFFIX, id);
    return both;
}

/* It comes from another document, and is to be part of a key. */
static int check_id(const char *id, fp_error *err)
{
    return id && fp_id_parse(id, &(fp_id){ 0 })
               ? 0
               : fp_fail(err, FP_CORRUPT, "a record in %s names no archive", fp_self.bucket->name);
}

int fp_archive_upload(fp_archive *archive, fp_id *id, fp_error *err)
{
    *id = fp_id_new();
    keys at = keys_of(id->text);
    g_auto(fp_document) facts = { 0 };
    g_autofree char *etag = NULL;
    if (json_object_set_new(archive->facts, "sha256", hash_of(archive)) < 0)
        return fp_fail_errno(err, "read what is to be uploaded");
    return fp_s3_put(fp_self.bucket, at.content, archive->file, NULL, &etag, err) < 0
               ? -1
               : fp_document_write(at.facts, &facts, archive->facts, err);
}

fp_archive *fp_archive_download(const char *id, fp_error *err)
{
    if (check_id(id, err) < 0)
        return NULL;
    keys at = keys_of(id);
    g_auto(fp_document) facts = { 0 };
    g_autofree char *etag = NULL;
    g_autoptr(fp_archive) archive = fp_archive_new(err);
    if (!archive || fp_document_read(at.facts, &facts, err) < 0 ||
        fp_s3_get(fp_self.bucket, at.content, NULL, archive->file, &etag, err) < 0)
        return NULL;
    g_autoptr(json_t) hash = hash_of(archive);
    archive->facts = g_steal_pointer(&facts.value);
    if (json_equal(hash, json_object_get(archive->facts, "sha256")))
        return g_steal_pointer(&archive);
    fp_error_set(err, FP_CORRUPT, "%s in %s was damaged or altered", at.content,
                 fp_self.bucket->name);
    return NULL;
}

int fp_archive_delete(const char *id, fp_error *err)
{
    if (check_id(id, err) < 0)
        return -1;
    keys at = keys_of(id);
    return fp_document_delete(at.content, err) < 0 ? -1 : fp_document_delete(at.facts, err);
}
