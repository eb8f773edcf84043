/* Snapshots, which to E2B are templates that were made from a sandbox. */
#include "base/id.h"
#include "fronts/e2b/control.h"

static json_t *describe(const json_t *snapshot)
{
    const char *name = fp_e2b_text(snapshot, "snapshot");
    return json_pack("{ss++ s[s]}", "snapshotID", fp_e2b_text(snapshot, "sandbox_id"), "@", name,
                     "names", name);
}

int fp_e2b_snapshot(fp_http_request *request, const char *name, json_t *body, fp_error *err)
{
    json_t *given = json_object_get(body, "name");
    g_autoptr(json_t) snapshot =
        fp_e2b_refuse_memory(body, "memory", err) < 0
            ? NULL
            : fp_http_call(request, "sandbox_snapshot",
                           json_pack("{so so}", "sandbox", fp_json_bytes(name), "snapshot",
                                     given ? json_incref(given)
                                           : json_sprintf("e2b-%.12s", fp_id_new().text)),
                           err);
    return snapshot ? fp_e2b_reply(request, 201, describe(snapshot)) : -1;
}

static bool is_wanted(const fp_http_request *request, const json_t *snapshot)
{
    const char *name = fp_http_query(request, "name"),
               *sandbox = fp_http_query(request, "sandboxID");
    return !json_is_true(json_object_get(snapshot, "automatic")) &&
           (!name || fp_e2b_text_is(snapshot, "snapshot", name)) &&
           (!sandbox || fp_e2b_text_is(snapshot, "sandbox_id", sandbox));
}

/* The token is the id of the next page's first, so removing those of this page skips none. */
int fp_e2b_list_snapshots(fp_http_request *request, G_GNUC_UNUSED const char *name,
                          G_GNUC_UNUSED json_t *body, fp_error *err)
{
    int64_t limit = fp_e2b_page_size(request, err);
    /* Only an operator may list them all, and so those of a sandbox that is gone. */
    const char *only =
        request->access.caller.role == FP_AGENT ? fp_http_query(request, "sandboxID") : NULL;
    g_autoptr(json_t) all =
        limit < 0
            ? NULL
            : fp_e2b_all_pages(request, "snapshot_list",
                               json_pack("{so}", "sandbox", fp_json_bytes(only)), "snapshots", err);
    if (!all)
        return -1;
    size_t index;
    const char *awaited = fp_http_query(request, "nextToken");
    g_autoptr(json_t) page = json_array();
    json_t *snapshot;
    json_array_foreach (all, index, snapshot) {
        g_autoptr(json_t) item = describe(snapshot);
        awaited = fp_e2b_text_is(item, "snapshotID", awaited) ? NULL : awaited;
        if (!awaited && is_wanted(request, snapshot) && (int64_t)json_array_size(page) <= limit)
            json_array_append(page, item);
    }
    if (awaited)
        return fp_fail(err, FP_INVALID_ARGS,
                       "nextToken names a snapshot that is gone; list them again");
    g_autofree char *next =
        g_strdup(fp_e2b_text(json_array_get(page, (size_t)limit), "snapshotID"));
    json_array_remove(page, (size_t)limit);
    fp_http_reply_json(request, 200, page);
    if (next)
        fp_http_set_header(request, "X-Next-Token", next);
    return 0;
}

int fp_e2b_remove_snapshot(fp_http_request *request, const char *name, G_GNUC_UNUSED json_t *body,
                           fp_error *err)
{
    if (g_str_equal(name, "tags"))
        return fp_fail(err, FP_UNSUPPORTED, "forkpen does not support tags on templates");
    return fp_e2b_do(request, "snapshot_remove", json_pack("{so}", "snapshot", fp_json_bytes(name)),
                     err) < 0
               ? -1
               : fp_e2b_reply_nothing(request);
}

/* An agent cannot list snapshots, and so hears of none. */
bool fp_e2b_is_snapshot(fp_http_request *request, const char *name)
{
    fp_error ignored;
    size_t index;
    json_t *snapshot;
    g_autoptr(json_t) all =
        fp_e2b_all_pages(request, "snapshot_list", json_object(), "snapshots", &ignored);
    json_array_foreach (all, index, snapshot) {
        g_autoptr(json_t) item = describe(snapshot);
        if (fp_e2b_text_is(snapshot, "snapshot", name) || fp_e2b_text_is(item, "snapshotID", name))
            return true;
    }
    return false;
}
