/* Tools that fill, edit and publish a tenant's stored bundles: its apps' assets, and its skills. */
#include <sys/mman.h>

#include "base/fd.h"
#include "environments/lock.h"
#include "tools/files/content.h"
#include "tools/supplies/shelf_option.h"
#include "tools/tools.h"

#define STORES                                                           \
    .role = FP_OPERATOR, .for_tenants = true, .effect = FP_CHANGES_HOST, \
    .shared_args = fp_shelf_args

typedef struct {
    fp_call *call;
    fp_shelf_place place;
    int (*edit)(const fp_call *call, fp_bundle *draft, fp_error *err);
    fp_bundle *replacement; /* or NULL */
} change;

static int apply(fp_bundle **draft, void *context, fp_error *err)
{
    change *work = context;
    if (work->replacement) {
        fp_bundle_free(*draft);
        *draft = g_steal_pointer(&work->replacement);
    }
    if (work->edit(work->call, *draft, err) < 0)
        return -1;
    const fp_shelf_place *place = &work->place;
    return json_object_update_new(
        work->call->result,
        json_pack("{ss* ss* sb ss si sI}", "app", *place->app ? place->app : NULL, "skill",
                  *place->skill ? place->skill : NULL, "published", place->published, "digest",
                  fp_bundle_digest(*draft).text, "entries", g_tree_nnodes((*draft)->entries),
                  "bytes", (json_int_t)(*draft)->bytes));
}

static int store(change *work, fp_error *err)
{
    return fp_call_require_started(work->call, err) < 0
               ? -1
               : fp_shelf_change(work->place, apply, work, err);
}

static GString *decode(const json_t *text, bool is_base64, const char *label, fp_error *err)
{
    g_autoptr(json_t) args = json_pack("{ss}", "encoding", is_base64 ? "base64" : "utf-8");
    int64_t size = fp_content_size(&(fp_call){ .args = args }, text, label, err);
    if (size < 0)
        return NULL;
    GString *data = g_string_new_len(json_string_value(text), (gssize)json_string_length(text));
    if (is_base64 && size > 0)
        g_base64_decode_inplace(data->str, &(gsize){ 0 });
    return g_string_truncate(data, (gsize)size);
}

static int put_files(const fp_call *call, fp_bundle *draft, fp_error *err)
{
    g_autoptr(json_t) executable = fp_json_set(json_object_get(call->args, "executable"));
    const char *path;
    json_t *text;
    json_object_foreach (json_object_get(call->args, "files"), path, text) {
        const fp_bundle_entry *old =
            fp_bundle_file(draft, path) ? fp_bundle_find(draft, path) : NULL;
        mode_t mode = old ? old->mode : S_IFREG;
        mode |= json_object_get(executable, path) ? S_IXUSR : 0;
        GString *data = decode(text, fp_content_is_base64(call), path, err);
        if (!data || fp_bundle_put(draft, path, mode, data, err) < 0)
            return -1;
    }
    return 0;
}

static fp_bundle *read_archive(const json_t *text, fp_error *err)
{
    g_autoptr(GString) data = decode(text, true, "archive", err);
    if (!data)
        return NULL;
    fp_autoclose int file = memfd_create("archive", MFD_CLOEXEC);
    if (file >= 0 && fp_write_all(file, data->str, data->len) == 0 && lseek(file, 0, SEEK_SET) == 0)
        return fp_bundle_read_archive(file, err);
    fp_error_set_errno(err, "hold the archive");
    return NULL;
}

/* `*name` gets a skill's own, if this is one. */
static fp_bundle *read_whole(const fp_call *call, bool is_skill, char **name, fp_error *err)
{
    const json_t *archive = json_object_get(call->args, "archive");
    const char *given = fp_arg_string(call, "file");
    g_autofree char *path = given ? fp_caller_real_path(call->caller, given, err) : NULL;
    fp_discretion discretion = fp_call_discretion(call);
    if (given && !path)
        return NULL;
    if (!is_skill)
        return path ? fp_bundle_load(path, &discretion, err) : read_archive(archive, err);
    g_autoptr(fp_kit) kit = path ? fp_kit_load(path, &discretion, err)
                                 : fp_kit_from_bundle(read_archive(archive, err),
                                                      fp_arg_string(call, "skill_name"), err);
    if (!kit)
        return NULL;
    *name = fp_skill_slug(kit->skill->name);
    return g_steal_pointer(&kit->files);
}

static int upload(fp_call *call, fp_error *err)
{
    int sources = !!json_object_get(call->args, "archive") + !!json_object_get(call->args, "file");
    if (sources + !!json_object_get(call->args, "files") != 1)
        return fp_fail(err, FP_INVALID_ARGS, "give exactly one of files, archive and file");
    change work = { call, .edit = put_files };
    if (fp_shelf_place_from_call(call, sources > 0, &work.place, err) < 0)
        return -1;
    bool is_skill = *work.place.skill || !*work.place.app || fp_arg_boolean(call, "as_skill");
    g_autofree char *own_name = NULL;
    if (sources && !(work.replacement = read_whole(call, is_skill, &own_name, err)))
        return -1;
    if (own_name && !*work.place.skill)
        work.place.skill = own_name;
    int status = store(&work, err);
    g_clear_pointer(&work.replacement, fp_bundle_free);
    return status;
}

const fp_tool fp_tool_asset_upload = {
    .name = "asset_upload",
    .help =
        "Add files to the draft of an app's assets or of a skill, or replace it with an "
        "archive's. An archive with no app or skill_name is a skill, stored under its own name.",
    .args =
        (const fp_arg[]){
            { "files", FP_STRING_MAP, "Contents by path", .secret = true, .for_tenants = true },
            { "encoding", FP_STRING, "Of those contents", .for_tenants = true,
              .choices = (const char *const[]){ "utf-8", "base64", NULL } },
            { "executable", FP_STRINGS, "Those of the paths that are programs",
              .for_tenants = true },
            { "archive", FP_STRING, "Or a zip or tar, in base64", .secret = true,
              .for_tenants = true },
            { "file", FP_STRING, "Or a folder, an archive or a skill's file on the host" },
            { "as_skill", FP_BOOLEAN, "With an app: the archive is a skill of it, not its assets",
              .for_tenants = true },
            { 0 },
        },
    .run = upload,
    STORES,
};

static int edit_draft(fp_call *call, bool publish,
                      int (*edit)(const fp_call *call, fp_bundle *draft, fp_error *err),
                      fp_error *err)
{
    change work = { call, .edit = edit };
    if (fp_shelf_place_from_call(call, false, &work.place, err) < 0)
        return -1;
    work.place.published = publish;
    return store(&work, err);
}

static int replace_text(const fp_call *call, fp_bundle *draft, fp_error *err)
{
    const char *path = fp_arg_string(call, "path");
    const char *old = fp_arg_string(call, "old"), *new = fp_arg_string(call, "new");
    const GString *before = fp_bundle_file(draft, path);
    if (!before)
        return fp_fail_not_in_bundle(path, err);
    if (!*old || strlen(before->str) != before->len)
        return fp_fail(err, FP_INVALID_ARGS,
                       "old is empty or the file is no text; upload it whole");
    g_autoptr(GString) after = g_string_new(NULL);
    const char *rest = before->str;
    size_t count = 0;
    for (const char *match; (match = strstr(rest, old)); rest = match + strlen(old), count++) {
        g_string_append(g_string_append_len(after, rest, match - rest), new);
        if (fp_bundle_check_room(draft, (int64_t)after->len - (int64_t)before->len, err) < 0)
            return -1;
    }
    if (count == 0)
        return fp_fail(err, FP_NOT_FOUND, "old is not in %.300s; read the file again", path);
    if (count > 1 && !fp_arg_boolean(call, "all"))
        return fp_fail(err, FP_CONFLICT, "old is in %.300s %zu times; give more of it, or set all",
                       path, count);
    g_string_append(after, rest);
    return fp_bundle_put(draft, path, fp_bundle_find(draft, path)->mode, g_steal_pointer(&after),
                         err);
}

static int edit(fp_call *call, fp_error *err)
{
    return edit_draft(call, false, replace_text, err);
}

const fp_tool fp_tool_asset_edit = {
    .name = "asset_edit",
    .help = "Replace text in a file of a draft.",
    .args =
        (const fp_arg[]){
            { "path", FP_STRING, "The file", .required = true, .for_tenants = true },
            { "old", FP_STRING, "Text that occurs once", .required = true, .secret = true,
              .for_tenants = true },
            { "new", FP_STRING, "What replaces it", .required = true, .secret = true,
              .for_tenants = true },
            { "all", FP_BOOLEAN, "Replace every occurrence", .for_tenants = true },
            { 0 },
        },
    .run = edit,
    STORES,
};

static int check_usable(const fp_call *call, fp_bundle *draft, fp_error *err)
{
    const char *name = fp_arg_string(call, "skill_name");
    if (!name)
        return 0;
    g_autoptr(fp_skill) skill = fp_bundle_skill(draft, name, err);
    g_autoptr(json_t) notes = json_array();
    g_autoptr(fp_requirements) requirements =
        skill ? fp_requirements_of(&(fp_kit){ skill, draft }, false, notes, err) : NULL;
    return requirements ? 0 : -1;
}

static int publish(fp_call *call, fp_error *err)
{
    return edit_draft(call, true, check_usable, err);
}

const fp_tool fp_tool_asset_publish = {
    .name = "asset_publish",
    .help = "Make a draft what new sandboxes get. A skill that does not load is refused.",
    .args = (const fp_arg[]){ { 0 } },
    .run = publish,
    STORES,
};

static int remove_path(const fp_call *call, fp_bundle *draft, fp_error *err)
{
    const char *path = fp_arg_string(call, "path");
    return fp_bundle_remove(draft, path) ? 0 : fp_fail_not_in_bundle(path, err);
}

static int discard(fp_call *call, fp_error *err)
{
    fp_shelf_place place;
    if (fp_arg_string(call, "path"))
        return edit_draft(call, false, remove_path, err);
    return fp_shelf_place_from_call(call, false, &place, err) < 0 ||
                   fp_call_require_started(call, err) < 0
               ? -1
               : fp_shelf_remove(place, err);
}

const fp_tool fp_tool_asset_delete = {
    .name = "asset_delete",
    .help = "Delete a path of a draft, or else the draft with its published copy. Sandboxes keep "
            "what they have.",
    .args =
        (const fp_arg[]){ { "path", FP_STRING, "A file or folder", .for_tenants = true }, { 0 } },
    .run = discard,
    STORES,
};
