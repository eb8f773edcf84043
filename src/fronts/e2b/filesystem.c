/* The methods that describe and arrange files. */
#include "fronts/e2b/filesystem.h"

#include "fronts/http/conduit.h"

static json_t *permissions(char kind, int mode)
{
    char text[] = "-rwxrwxrwx";
    for (int bit = 0; bit < 9; bit++)
        if (!(mode & 1 << bit))
            text[9 - bit] = '-';
    text[0] = kind;
    return json_string(text);
}

/* A sandbox maps no owner but its own user. */
static const char *owner(const fp_e2b_visit *visit, const json_t *status, const char *name,
                         const char *other)
{
    return json_is_true(json_object_get(status, name)) ? visit->settings->user : other;
}

/* As in E2B's daemon, a link has its target's type. Older SDKs list no entry of another. */
static const char *type_of(const json_t *status)
{
    const char *reached = fp_e2b_text(status, "leads_to_type");
    const char *type = reached ? reached : fp_e2b_text(status, "type");
    return g_strcmp0(type, "folder") == 0 ? "FILE_TYPE_DIRECTORY"
           : g_strcmp0(type, "link") == 0 ? "FILE_TYPE_SYMLINK"
                                          : "FILE_TYPE_FILE";
}

json_t *fp_envd_entry(const fp_e2b_visit *visit, const json_t *status)
{
    bool is_folder = fp_e2b_text_is(status, "type", "folder"),
         is_link = fp_e2b_text_is(status, "type", "link");
    int mode = (int)json_integer_value(json_object_get(status, "mode"));
    int64_t modified_ms = json_integer_value(json_object_get(status, "modified_ms"));
    g_autofree char *name = g_path_get_basename(fp_e2b_text(status, "path"));
    return json_pack("{so sO ss so si so ss ss so sO* sO*}", "name", fp_json_bytes(name), "path",
                     json_object_get(status, "path"), "type", type_of(status), "size",
                     json_sprintf("%lld", json_integer_value(json_object_get(status, "size"))),
                     "mode", mode & 0777, "permissions",
                     permissions(is_folder ? 'd'
                                 : is_link ? 'L'
                                           : '-',
                                 mode),
                     "owner", owner(visit, status, "own", "nobody"), "group",
                     owner(visit, status, "own_group", "nogroup"), "modifiedTime",
                     fp_e2b_time(MIN(modified_ms, G_MAXINT64 / 1000) * 1000), "symlinkTarget",
                     json_object_get(status, "leads_to"), "isSymlink",
                     is_link ? json_true() : NULL);
}

json_t *fp_envd_path(const fp_e2b_visit *visit, const json_t *message, const char *name)
{
    const json_t *given = json_object_get(message, name);
    const char *text = json_string_value(given);
    /* What is no path goes on as it is, for the tool to refuse. */
    if (given && (!text || strlen(text) != json_string_length(given)))
        return json_deep_copy(given);
    g_autofree char *path = fp_e2b_path(visit, text);
    return fp_json_bytes(path);
}

static json_t *call_on_path(const fp_e2b_visit *visit, const char *tool, const json_t *message,
                            json_t *args, fp_error *err)
{
    json_object_set_new(args, "path", fp_envd_path(visit, message, "path"));
    return fp_e2b_call(visit, tool, args, err);
}

/* Takes over `status`, which may be NULL. */
static json_t *answer_with_entry(const fp_e2b_visit *visit, json_t *status)
{
    g_autoptr(json_t) taken = status;
    return taken ? json_pack("{so}", "entry", fp_envd_entry(visit, taken)) : NULL;
}

json_t *fp_envd_stat(fp_e2b_visit *visit, json_t *message, fp_error *err)
{
    return answer_with_entry(visit, call_on_path(visit, "stat_file", message, json_object(), err));
}

json_t *fp_envd_list_folder(fp_e2b_visit *visit, json_t *message, fp_error *err)
{
    json_int_t depth = json_integer_value(json_object_get(message, "depth"));
    g_autoptr(json_t) folder =
        call_on_path(visit, "stat_file", message, json_pack("{sI}", "depth", MAX(depth, 1)), err);
    if (!folder)
        return NULL;
    size_t index;
    json_t *entries = json_array(), *status;
    json_array_foreach (json_object_get(folder, "entries"), index, status)
        if (json_object_get(status, "type"))
            json_array_append_new(entries, fp_envd_entry(visit, status));
    return json_pack("{so}", "entries", entries);
}

json_t *fp_envd_make_folder(fp_e2b_visit *visit, json_t *message, fp_error *err)
{
    g_autoptr(json_t) folder = call_on_path(visit, "make_folder", message, json_object(), err);
    if (folder && !json_is_true(json_object_get(folder, "created"))) {
        fp_error_set(err, FP_ALREADY_EXISTS, "the folder %s exists already",
                     fp_e2b_text(folder, "path"));
        return NULL;
    }
    return answer_with_entry(visit, g_steal_pointer(&folder));
}

json_t *fp_envd_move(fp_e2b_visit *visit, json_t *message, fp_error *err)
{
    json_t *args = json_pack("{so so}", "path", fp_envd_path(visit, message, "source"),
                             "destination", fp_envd_path(visit, message, "destination"));
    return answer_with_entry(visit, fp_e2b_call(visit, "move_file", args, err));
}

json_t *fp_envd_remove(fp_e2b_visit *visit, json_t *message, fp_error *err)
{
    g_autoptr(json_t) result =
        call_on_path(visit, "remove_file", message, json_pack("{sb}", "recursive", true), err);
    return result ? json_object() : NULL;
}

int fp_envd_download(fp_http_request *request, G_GNUC_UNUSED const char *name,
                     G_GNUC_UNUSED json_t *body, fp_error *err)
{
    fp_e2b_visit *visit = request->state;
    if (fp_e2b_check_user(visit, fp_http_query(request, "username"), err) < 0)
        return -1;
    g_autofree char *path = fp_e2b_path(visit, fp_http_query(request, "path"));
    fp_conduit *conduit = fp_conduit_from(
        &request->access.caller, "read_file",
        fp_e2b_in_sandbox(visit, json_pack("{so}", "path", fp_json_bytes(path))), err);
    if (!fp_e2b_keep(visit, conduit, (GDestroyNotify)fp_conduit_free))
        return -1;
    return fp_conduit_reply_file(conduit, request, path) ? 0 : fp_conduit_explain(conduit, err);
}
