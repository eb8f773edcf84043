#include "rollout/cluster/depot.h"

#include "base/scratch.h"
#include "storage/s3.h"
#include "storage/s3_request.h"
#include "storage/target.h"

enum {
    PROBE_S = 8
};

static char *key_of(const fp_depot *depot, const char *name)
{
    return g_strconcat("rollouts/", depot->run, "/", name, NULL);
}

static char *name_of_part(int64_t shard, int64_t part)
{
    return g_strdup_printf("%jd-%jd.jsonl", (intmax_t)shard, (intmax_t)part);
}

static bool discard(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const void *data,
                    G_GNUC_UNUSED size_t size)
{
    return true;
}

int fp_depot_probe(const fp_depot *depot, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    g_autofree char *key = key_of(depot, ""), *full = fp_s3_full_key(depot->bucket, key);
    g_autofree char *prefix = g_uri_escape_string(full, NULL, FALSE);
    g_autofree char *query = g_strconcat("list-type=2&max-keys=1&prefix=", prefix, NULL);
    fp_s3_request request = { NULL,
                              query,
                              { .method = "GET", .write = discard, .timeout_s = PROBE_S } };
    return fp_s3_send(depot->bucket, NULL, request, &reply, err) == 0
               ? 0
               : fp_fail_prefix(err, "cannot use the bucket %s",
                                fp_service_text(depot->bucket, "bucket"));
}

int fp_depot_put(const fp_depot *depot, const char *name, int file, fp_error *err)
{
    g_autofree char *key = key_of(depot, name), *etag = NULL;
    return fp_s3_put(depot->bucket, key, file, FP_NO_VERSION, &etag, err);
}

int fp_depot_get(const fp_depot *depot, const char *name, int file, fp_error *err)
{
    g_autofree char *key = key_of(depot, name), *etag = NULL;
    return fp_s3_get(depot->bucket, key, NULL, file, &etag, err) < 0 ? -1 : 0;
}

int fp_depot_put_part(const fp_depot *depot, int64_t shard, int64_t part, const char *lines,
                      size_t size, fp_error *err)
{
    g_autofree char *name = name_of_part(shard, part);
    fp_autoclose int file = fp_scratch_file(err);
    if (file >= 0 && fp_write_all(file, lines, size) < 0)
        return fp_fail_errno(err, "gather trajectories to upload");
    return file < 0 ? -1 : fp_depot_put(depot, name, file, err);
}

int fp_take_records(const char *path, fp_record_taker *take, void *context, fp_error *err)
{
    g_auto(fp_lines) lines = { 0 };
    g_autoptr(json_t) head = NULL;
    int status = fp_records_open(&lines, path, err);
    while (status >= 0 && (status = fp_records_next(&lines, false, &head, err)) > 0)
        status = take(context, head, lines.text, err);
    return status;
}

int fp_depot_read_log(const fp_depot *depot, int64_t shard, int64_t *part, fp_record_taker *take,
                      void *context, fp_error *err)
{
    for (;; ++*part) {
        g_autofree char *name = name_of_part(shard, *part);
        fp_autoclose int file = fp_scratch_file(err);
        if (file < 0)
            return -1;
        if (fp_depot_get(depot, name, file, err) < 0)
            return err->code == FP_NOT_FOUND ? 0 : -1;
        if (fp_take_records(fp_name_of_fd(file).text, take, context, err) < 0)
            return fp_fail_prefix(err, "%s in the bucket", name);
    }
}

int fp_note_finished(void *context, const json_t *head, GString *line, fp_error *err)
{
    static const char *const kept[] = { "format", "id", "task", "task_sha256", "attempt" };
    g_autoptr(json_t) note = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        json_object_set(note, kept[i], json_object_get(head, kept[i]));
    g_autofree char *text = fp_json_text(note, JSON_COMPACT);
    g_string_printf(line, "%s\n", text);
    return fp_write_all(*(const int *)context, line->str, line->len) < 0
               ? fp_fail_errno(err, "list the attempts that are finished")
               : 0;
}

int fp_depot_clear(const fp_depot *depot, fp_error *err)
{
    g_autofree char *prefix = key_of(depot, "");
    g_autoptr(fp_http_client) client = fp_http_client_new();
    g_auto(fp_http_reply) reply = { 0 };
    for (int more = 1; more;) {
        g_autoptr(json_t) found = json_array();
        if ((more = fp_s3_list(depot->bucket, prefix, "", found, err)) < 0)
            return -1;
        for (size_t i = 0; i < json_array_size(found); i++) {
            fp_s3_request request = { fp_text(json_array_get(found, i), "key"),
                                      .http.method = "DELETE" };
            if (fp_s3_send(depot->bucket, client, request, &reply, err) < 0)
                return -1;
        }
    }
    return 0;
}
