/* Tools that show stored bundles, and take a bundle out as an archive. */
#include <sys/mman.h>

#include "assets/kit.h"
#include "base/files.h"
#include "tools/files/content.h"
#include "tools/host_file.h"
#include "tools/page.h"
#include "tools/supplies/shelf_option.h"
#include "tools/tools.h"

#define READS .role = FP_OPERATOR, .for_tenants = true, .shared_args = fp_shelf_args

/* clang-format off */
#define PUBLISHED_ARG \
    { "published", FP_BOOLEAN, "The published copy, not the draft", .for_tenants = true }
/* clang-format on */

static json_t *list_entries(fp_shelf_place place, fp_error *err)
{
    g_autoptr(fp_bundle) bundle = fp_shelf_load(place, err);
    if (!bundle)
        return NULL;
    json_t *list = json_array();
    const fp_bundle_entry *entry;
    fp_bundle_foreach (bundle, entry) {
        const char *type = S_ISDIR(entry->mode)    ? "folder"
                           : S_ISLNK(entry->mode)  ? "link"
                           : entry->mode & S_IXUSR ? "program"
                                                   : "file";
        json_array_append_new(list, json_pack("{ss ss sI}", "path", entry->path, "type", type,
                                              "bytes", (json_int_t)entry->data->len));
    }
    return list;
}

static int list(fp_call *call, fp_error *err)
{
    fp_shelf_place place;
    if (fp_shelf_place_from_call(call, true, &place, err) < 0)
        return -1;
    bool names_one = *place.app || *place.skill;
    g_autoptr(json_t) all =
        names_one ? list_entries(place, err) : fp_shelf_list(place.tenant, NULL, err);
    return all ? fp_report_page(call, names_one ? "files" : "bundles", all) : -1;
}

const fp_tool fp_tool_asset_list = {
    .name = "asset_list",
    .help = "List the stored assets and skills, or the files of one.",
    .args = (const fp_arg[]){ PUBLISHED_ARG, FP_PAGE_ARGS, { 0 } },
    .run = list,
    READS,
};

static int report_bytes(fp_call *call, const char *name, const GString *data, bool as_base64)
{
    return json_object_set_new(call->result, name,
                               fp_json_content(data->str, data->len, as_base64));
}

static fp_bundle *load_named(const fp_call *call, fp_error *err)
{
    fp_shelf_place place;
    return fp_shelf_place_from_call(call, false, &place, err) < 0 ? NULL
                                                                  : fp_shelf_load(place, err);
}

static int read_one(fp_call *call, fp_error *err)
{
    const char *path = fp_arg_string(call, "path");
    g_autoptr(fp_bundle) bundle = load_named(call, err);
    if (!bundle)
        return -1;
    const GString *data = fp_bundle_file(bundle, path);
    return data ? report_bytes(call, "content", data, fp_content_is_base64(call))
                : fp_fail_not_in_bundle(path, err);
}

const fp_tool fp_tool_asset_read = {
    .name = "asset_read",
    .help = "Read a file of an app's assets or of a stored skill.",
    .args =
        (const fp_arg[]){
            { "path", FP_STRING, "The file", .required = true, .for_tenants = true },
            { "encoding", FP_STRING, "Of the content", .for_tenants = true,
              .choices = (const char *const[]){ "utf-8", "base64", NULL } },
            PUBLISHED_ARG,
            { 0 },
        },
    .run = read_one,
    .result_is_secret = true,
    READS,
};

/* `*folder` gets the name of the one that is to hold a skill. */
static fp_bundle *load_to_pack(const fp_call *call, char **folder, fp_error *err)
{
    const char *given = fp_arg_string(call, "skill");
    if (!given) {
        *folder = g_strdup(fp_arg_string(call, "skill_name"));
        return load_named(call, err);
    }
    fp_discretion discretion = fp_call_discretion(call);
    g_autofree char *path = fp_caller_path(call->caller, given, err);
    g_autoptr(fp_kit) kit = path ? fp_kit_load(path, &discretion, err) : NULL;
    if (!kit)
        return NULL;
    *folder = fp_skill_slug(kit->skill->name);
    return g_steal_pointer(&kit->files);
}

static GString *archive_of(const fp_bundle *bundle, const char *folder, fp_archive_format format,
                           fp_error *err)
{
    fp_autoclose int file = memfd_create("archive", MFD_CLOEXEC);
    if (file >= 0 && fp_bundle_pack(bundle, folder, format, file, err) < 0)
        return NULL;
    GString *data = lseek(file, 0, SEEK_SET) < 0 ? NULL : fp_read_all(file, G_MAXSIZE);
    if (!data)
        fp_error_set_errno(err, "hold the archive");
    return data;
}

static int pack(fp_call *call, fp_error *err)
{
    const char *given = fp_arg_string(call, "file"), *format = fp_arg_string(call, "format");
    g_autofree char *path = given ? fp_caller_path(call->caller, given, err) : NULL;
    g_autofree char *folder = NULL;
    g_autoptr(fp_bundle) bundle = given && !path ? NULL : load_to_pack(call, &folder, err);
    if (!bundle)
        return -1;
    bool is_folder = path && g_file_test(path, G_FILE_TEST_IS_DIR);
    bool is_tar = format ? g_str_equal(format, "tar") : path && g_str_has_suffix(path, ".tar");
    g_autofree char *stem = fp_skill_slug(folder ? folder : fp_arg_string(call, "app"));
    g_autofree char *name = g_strconcat(stem, is_tar ? ".tar" : ".zip", NULL);
    g_autofree char *target = path ? g_build_filename(path, is_folder ? name : NULL, NULL) : NULL;
    /* One that was packed into the skill's own folder must not end up in the next. */
    if (folder)
        fp_bundle_remove(bundle, name);
    g_autoptr(GString) data = archive_of(bundle, folder, is_tar ? FP_TAR : FP_ZIP, err);
    if (!data || (target && fp_host_file_replace(call, target, data->str, data->len, err) < 0))
        return -1;
    json_object_set_new(call->result, "entries", json_integer(g_tree_nnodes(bundle->entries)));
    return target ? json_object_set_new(call->result, "file", fp_json_bytes(target))
                  : report_bytes(call, "archive", data, true);
}

const fp_tool fp_tool_skill_pack = {
    .name = "skill_pack",
    .help = "Pack a skill, or an app's assets, as an archive that asset_upload takes.",
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            { "skill", FP_STRING,
              "A skill's file or folder on the host, in place of a stored one" },
            PUBLISHED_ARG,
            { "format", FP_STRING, "zip, unless the file's name ends in .tar", .for_tenants = true,
              .choices = (const char *const[]){ "zip", "tar", NULL } },
            { "file", FP_STRING,
              "A file or folder of the host to write it to; without it the result has it in "
              "base64" },
            { 0 },
        },
    .run = pack,
    .result_is_secret = true,
    READS,
};
