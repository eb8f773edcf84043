/* A file of any size, through `read_file` or `write_file`. */
#include "fronts/http/conduit.h"
#include "fronts/http/routes.h"
#include "storage/links.h"

/* NULL if it has refused the request. */
static fp_conduit *begin(fp_http_request *request, bool uploading)
{
    fp_error err;
    const fp_caller *caller = &request->access.caller;
    const char *slash = strchr(request->rest, '/');
    if (!slash || !g_str_equal(slash, "/files")) {
        fp_error_set(&err, FP_NOT_FOUND, "a file is at /v1/sandboxes/NAME/files?path=PATH");
        fp_http_refuse(request, 404, &err);
        return NULL;
    }
    json_t *args = json_pack("{so so}", "sandbox",
                             json_stringn_nocheck(request->rest, (size_t)(slash - request->rest)),
                             "path", fp_json_bytes(fp_http_query(request, "path")));
    request->free_state = (GDestroyNotify)fp_conduit_free;
    request->state = uploading ? fp_conduit_into(caller, "write_file", args, &err)
                               : fp_conduit_from(caller, "read_file", args, &err);
    if (!request->state)
        fp_http_refuse(request, 503, &err);
    return request->state;
}

static void begin_upload(fp_http_request *request)
{
    fp_error err;
    const char *type = fp_http_header(request, "Content-Type");
    const char *encoding = fp_http_header(request, "Content-Encoding");
    if ((type && g_str_has_prefix(type, "multipart/form-data")) ||
        (encoding && !g_str_equal(encoding, "identity"))) {
        fp_error_set(&err, FP_INVALID_ARGS,
                     "send the file's bytes as the body, as `curl -T` does, with no form or "
                     "Content-Encoding");
        fp_http_refuse(request, 400, &err);
        return;
    }
    begin(request, true);
}

static void take_piece(fp_http_request *request, const char *data, size_t size)
{
    fp_conduit_write(request->state, data, size);
}

static void finish_upload(fp_http_request *request)
{
    fp_http_reply_envelope(request, fp_conduit_finish(request->state));
}

const fp_http_route fp_route_upload = { "PUT",
                                        "/v1/sandboxes/*",
                                        finish_upload,
                                        (size_t)64 << 30,
                                        .begin = begin_upload,
                                        .take_body = take_piece };

static void download(fp_http_request *request)
{
    fp_conduit *conduit = begin(request, false);
    if (conduit && !fp_conduit_reply_file(conduit, request, fp_http_query(request, "path")))
        fp_http_reply_envelope(request, fp_conduit_finish(conduit));
}

const fp_http_route fp_route_download = { "GET", "/v1/sandboxes/*", download };

/* The link stands for this one call, as the operator who made it. */
static void follow_link(fp_http_request *request)
{
    fp_error err;
    fp_access *access = &request->access;
    g_autoptr(json_t) args = fp_link_find(request->rest, &access->tenant, &err);
    access->caller = (fp_caller){ "link", FP_OPERATOR, access->tenant, .uid = geteuid() };
    fp_conduit *conduit =
        args ? fp_conduit_from(&access->caller, "workspace_read", json_incref(args), &err) : NULL;
    request->state = conduit;
    request->free_state = (GDestroyNotify)fp_conduit_free;
    if (!conduit)
        fp_http_refuse(request, fp_http_status_for(fp_code_name(err.code)), &err);
    else if (!fp_conduit_reply_file(conduit, request,
                                    json_string_value(json_object_get(args, "path"))))
        fp_http_reply_envelope(request, fp_conduit_finish(conduit));
}

const fp_http_route fp_route_link = { "GET", "/v1/downloads/*", follow_link, .is_public = true };
