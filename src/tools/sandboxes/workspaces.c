/* Tools for workspaces where they are kept. */
#include "tools/sandboxes/workspaces.h"

#include "base/files.h"
#include "core/target.h"
#include "live/branch.h"
#include "storage/browse.h"
#include "storage/links.h"
#include "storage/workspace.h"
#include "tools/encoding.h"
#include "tools/page.h"
#include "tools/tools.h"

enum {
    LARGEST_READ = 1 << 20,
    USUAL_LINK_S = 15 * 60,
    LONGEST_LINK_S = 7 * 24 * 60 * 60, /* as S3 allows */
};

#define WORKSPACE_ARGS                                                                         \
    { "workspace", FP_STRING, "The workspace's name", .required = true, .for_tenants = true }, \
        FP_STORAGE_ARG
#define FOR_OPERATORS .role = FP_OPERATOR, .for_tenants = true

static fp_service *target_of(const fp_call *call, fp_error *err)
{
    return fp_storage_target(call->caller->tenant, fp_arg_string(call, "storage"),
                             call->caller->environment, err);
}

static fp_service *find(const fp_call *call, const char *name, fp_error *err)
{
    return fp_workspace_name_check(name, err) < 0 ? NULL : target_of(call, err);
}

bool fp_call_wants_workspace(const fp_call *call)
{
    return fp_arg_string(call, "workspace") || fp_arg_string(call, "storage");
}

int fp_call_restore_workspace(const fp_call *call, fp_sandbox *held, fp_error *err)
{
    const char *given = fp_arg_string(call, "workspace");
    if (held->settings->project.path || held->settings->image.workdir)
        return fp_fail(err, FP_INVALID_ARGS,
                       "a workspace takes the place of %s; give only one of them",
                       held->settings->project.path ? "a project" : "the image's working folder");
    const char *name = given ? given : held->name;
    g_autoptr(fp_service) target = find(call, name, err);
    return target ? fp_workspace_restore(held, target, name, err) : -1;
}

static int save(fp_call *call, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_sandbox_hold_settled(fp_arg_string(call, "sandbox"), err);
    int is_bound = held ? fp_workspace_is_bound(&held->id, err) : -1;
    if (is_bound <= 0)
        return is_bound < 0
                   ? -1
                   : fp_fail(err, FP_CONFLICT,
                             "%s has no workspace; create a sandbox with --workspace", held->name);
    fp_call_enter(call, &held->id, held->settings);
    int saved = fp_call_require_started(call, err) < 0
                    ? -1
                    : fp_workspace_save(held, call->caller->environment,
                                        fp_arg_boolean(call, "overwrite"), err);
    if (saved < 0)
        return -1;
    fp_workspace_describe(&held->id, call->result);
    return json_object_set_new(call->result, "changed", json_boolean(saved));
}

const fp_tool fp_tool_workspace_save = {
    .name = "workspace_save",
    .help = "Save a sandbox's workspace now, as stopping or removing it does.",
    FOR_OPERATORS,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            { "sandbox", FP_STRING, "The sandbox's name or id", .required = true,
              .for_tenants = true },
            { "overwrite", FP_BOOLEAN, "Also if something else has changed it since",
              .for_tenants = true },
            { 0 },
        },
    .run = save,
};

static int list(fp_call *call, fp_error *err)
{
    const char *after = fp_arg_string(call, "after");
    size_t limit = (size_t)fp_page_size(call);
    g_autoptr(json_t) found = json_array();
    g_autoptr(fp_service) target = target_of(call, err);
    if (!target ||
        fp_storage_of(target)->list(target, after ? after : "", limit + 1, found, err) < 0)
        return -1;
    if (json_array_remove(found, limit) == 0)
        json_object_set(call->result, "next_after",
                        json_object_get(json_array_get(found, limit - 1), "name"));
    json_object_set_new(call->result, "storage", json_string(target->name));
    return json_object_set(call->result, "workspaces", found);
}

const fp_tool fp_tool_workspace_list = {
    .name = "workspace_list",
    .help = "List the workspaces that a storage keeps.",
    FOR_OPERATORS,
    .args =
        (const fp_arg[]){
            FP_STORAGE_ARG,
            { "after", FP_STRING, "The previous page's next_after", .for_tenants = true },
            { "limit", FP_INTEGER, "How many to return: 100, up to 1,000", .for_tenants = true },
            { 0 },
        },
    .run = list,
};

static int list_files(fp_call *call, fp_error *err)
{
    const char *path = fp_arg_string(call, "path");
    const char *name = fp_arg_string(call, "workspace");
    g_autoptr(fp_service) target = find(call, name, err);
    g_autoptr(json_t) all = target ? fp_browse_list(target, name, path ? path : "", err) : NULL;
    if (!all)
        return -1;
    json_t *page = json_array();
    size_t at = (size_t)fp_arg_integer(call, "offset", 0), end = at + (size_t)fp_page_size(call);
    for (; at < MIN(end, json_array_size(all)); at++)
        json_array_append(page, json_array_get(all, at));
    if (end < json_array_size(all))
        json_object_set_new(call->result, "next_offset", json_integer((json_int_t)end));
    return json_object_set_new(call->result, "entries", page);
}

const fp_tool fp_tool_workspace_files = {
    .name = "workspace_files",
    .help = "List a folder of a saved workspace. No sandbox is started.",
    FOR_OPERATORS,
    .args =
        (const fp_arg[]){
            WORKSPACE_ARGS,
            { "path", FP_STRING, "The folder; by default the top", .for_tenants = true },
            FP_PAGE_ARGS,
            { 0 },
        },
    .run = list_files,
};

static int read_file(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "workspace");
    g_autofree char *content = NULL;
    size_t length = 0;
    int64_t offset = fp_arg_integer(call, "offset", 0);
    g_autoptr(fp_service) target = find(call, name, err);
    if (!target)
        return -1;
    FILE *stream = call->caller->stream, *out = stream ? stream : open_memstream(&content, &length);
    int64_t size = fp_browse_read(target, name, fp_arg_string(call, "path"), offset,
                                  stream ? INT64_MAX : LARGEST_READ, out, err);
    if (!stream)
        fclose(out);
    if (size < 0)
        return -1;
    json_object_set_new(call->result, "size", json_integer(size));
    if (stream)
        return 0;
    if (offset < size - (int64_t)length)
        json_object_set_new(call->result, "next_offset", json_integer(offset + (int64_t)length));
    return json_object_set_new(call->result, "content",
                               fp_json_content(content, length, fp_content_is_base64(call)));
}

const fp_tool fp_tool_workspace_read = {
    .name = "workspace_read",
    .help = "Read a file of a saved workspace, 1 MiB at a time. No sandbox is started.",
    FOR_OPERATORS,
    .args =
        (const fp_arg[]){
            WORKSPACE_ARGS,
            { "path", FP_STRING, "The file", .required = true, .for_tenants = true },
            { "offset", FP_INTEGER, "The byte to start at", .for_tenants = true },
            { "encoding", FP_STRING, "Of the content",
              .choices = (const char *const[]){ "utf-8", "base64", NULL }, .for_tenants = true },
            { 0 },
        },
    .run = read_file,
    .result_is_secret = true,
};

static char *link_to_file(const fp_call *call, const fp_service *target, const char *name,
                          gint64 expires_us, fp_error *err)
{
    const char *path = fp_arg_string(call, "path");
    if (fp_browse_read(target, name, path, 0, 0, NULL, err) < 0)
        return NULL;
    g_autoptr(json_t) args = json_pack("{ss so so}", "storage", target->name, "workspace",
                                       fp_json_bytes(name), "path", fp_json_bytes(path));
    g_autofree char *secret =
        fp_link_create(call->caller->tenant, call->caller->token, args, expires_us, err);
    return secret ? g_strconcat("/v1/downloads/", secret, NULL) : NULL;
}

static int make_link(fp_call *call, fp_error *err)
{
    double lifetime_s = fp_arg_number(call, "ttl_s", USUAL_LINK_S);
    bool is_whole = !fp_arg_string(call, "path"), uploads = fp_arg_boolean(call, "upload");
    const char *name = fp_arg_string(call, "workspace");
    g_autoptr(fp_service) target = find(call, name, err);
    if (!target)
        return -1;
    const fp_storage *storage = fp_storage_of(target);
    if (lifetime_s > LONGEST_LINK_S || (uploads && !is_whole))
        return fp_fail(err, FP_INVALID_ARGS,
                       "a link lasts up to 7 days, and one for an upload takes no path");
    if (is_whole && !storage->presign)
        return fp_fail(err, FP_UNSUPPORTED, "only S3 has links to a whole workspace; give a path");
    gint64 expires_us = g_get_real_time() + (gint64)(lifetime_s * G_USEC_PER_SEC);
    g_autofree char *url = is_whole ? storage->presign(target, name, uploads ? "PUT" : "GET",
                                                       (unsigned)MAX(lifetime_s, 1), err)
                                    : link_to_file(call, target, name, expires_us, err);
    return url ? json_object_update_new(call->result, json_pack("{ss so}", "url", url, "expires",
                                                                fp_json_time(expires_us)))
               : -1;
}

const fp_tool fp_tool_workspace_link = {
    .name = "workspace_link",
    .help = "Make a link that needs no credentials, and expires. That of a file is a path on "
            "`forkpen serve`; that of a whole workspace is a presigned URL of S3.",
    FOR_OPERATORS,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            WORKSPACE_ARGS,
            { "path", FP_STRING, "A file of it; without this, its archive", .for_tenants = true },
            { "upload", FP_BOOLEAN, "Let the link replace the archive, with PUT",
              .for_tenants = true },
            { "ttl_s", FP_DURATION, "How long it lasts: 15 minutes, up to 7 days",
              .for_tenants = true },
            { 0 },
        },
    .run = make_link,
    .result_is_secret = true,
};

static int remove_workspace(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "workspace");
    g_autoptr(fp_service) target = find(call, name, err);
    if (!target || fp_workspace_require_free(target, name, err) < 0 ||
        fp_call_require_started(call, err) < 0)
        return -1;
    return fp_storage_of(target)->remove(target, name, err);
}

const fp_tool fp_tool_workspace_remove = {
    .name = "workspace_remove",
    .help = "Delete a saved workspace that no sandbox has.",
    FOR_OPERATORS,
    .effect = FP_CHANGES_HOST,
    .args = (const fp_arg[]){ WORKSPACE_ARGS, { 0 } },
    .run = remove_workspace,
};
