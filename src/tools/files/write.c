#include <string.h>
#include <sys/stat.h>

#include "tools/files/content.h"
#include "tools/files/rules.h"
#include "tools/tools.h"

static int talk_write(fp_file_session *session, fp_error *err)
{
    const fp_call *call = session->call;
    const json_t *content = json_object_get(call->args, "content");
    const json_t *executable = json_object_get(call->args, "executable");
    int64_t place = fp_arg_boolean(call, "append") ? FP_WRITE_APPEND : FP_WRITE_WHOLE;
    fp_write_request request = { fp_arg_integer(call, "offset", place),
                                 executable ? json_is_true(executable) : -1 };
    fp_write_done done;
    g_autofree char *path = fp_file_session_path(session, "path");
    if (fp_link_send(session->link, FP_FRAME_WRITE, &request, sizeof request,
                     FP_FRAME_STRINGS(path), err) < 0 ||
        (content ? fp_content_send(session, content, err) : fp_content_send_input(session, err)) <
            0 ||
        fp_link_expect(session->link, FP_FRAME_DONE, &done, sizeof done, err) < 0)
        return -1;
    json_object_set_new(call->result, "size", json_integer(fp_plausible(done.size)));
    json_object_set_new(call->result, "created", json_boolean(done.created));
    return 0;
}

static int write_file(fp_call *call, fp_error *err)
{
    const json_t *content = json_object_get(call->args, "content");
    if (!content && !call->caller->input)
        return fp_fail(err, FP_MISSING_ARGS, "write_file needs the argument 'content'");
    if (fp_arg_boolean(call, "append") && json_object_get(call->args, "offset"))
        return fp_fail(err, FP_INVALID_ARGS, "give either append or offset, not both");
    int64_t size = content ? fp_content_size(call, content, "content", err) : 0;
    return size < 0 || fp_content_check_caps(call, size, 1, err) < 0
               ? -1
               : fp_file_call(call, "path", talk_write, err);
}

static const fp_arg write_args[] = {
    FP_FILE_ARG(FP_IS_WRITTEN_PATH),
    { "content", FP_TEXT, "What to write, exactly: no newline is added" },
    FP_ENCODING_ARG("Of content"),
    { "append", FP_BOOLEAN, "Add to the file's end; this is how to write a large file in parts" },
    { "offset", FP_INTEGER, "Write over the bytes from here, and keep the others" },
    { "executable", FP_BOOLEAN, "Set or clear that permission; by default it stays as it is" },
    { 0 },
};

const fp_tool fp_tool_write_file = {
    .name = "write_file",
    .help = "Create or replace a file, and make its folders. To change part of one, use edit_file.",
    .effect = FP_CHANGES_SANDBOX,
    .args = write_args,
    .shared_args = fp_file_args,
    .run = write_file,
    .family = FP_FAMILY_WRITES,
};

static int refuse_ambiguous(const fp_call *call, const fp_edit_done *done, fp_error *err)
{
    int64_t count = fp_plausible(done->count);
    g_autoptr(GString) lines = g_string_new(NULL);
    for (int64_t i = 0; i < MIN(count, FP_EDIT_LINES_NAMED); i++)
        g_string_append_printf(lines, "%s%" G_GINT64_FORMAT, i ? ", " : "", done->lines[i]);
    json_object_set_new(call->details, "count", json_integer(count));
    return fp_fail(err, FP_INVALID_ARGS,
                   "nothing was changed: `old` occurs %" G_GINT64_FORMAT " times in %.400s (lines "
                   "%s%s); add the lines around the one you mean, or pass all: true",
                   count, fp_arg_string(call, "path"), lines->str,
                   count > FP_EDIT_LINES_NAMED ? ", ..." : "");
}

static int talk_edit(fp_file_session *session, fp_error *err)
{
    const fp_call *call = session->call;
    fp_edit_request request = { .all = fp_arg_boolean(call, "all"),
                                .binary = fp_content_is_base64(call) };
    const json_t *new = json_object_get(call->args, "new");
    int64_t size = fp_content_size(call, new, "new", err);
    int64_t affordable = call->write_bytes > 0 && size > 0 ? call->write_bytes / size : INT64_MAX;
    request.most = request.all ? affordable : 1;
    fp_edit_done done;
    g_autofree char *path = fp_file_session_path(session, "path");
    if (fp_link_send(session->link, FP_FRAME_EDIT, &request, sizeof request, FP_FRAME_STRINGS(path),
                     err) < 0 ||
        fp_content_send(session, json_object_get(call->args, "old"), err) < 0 ||
        fp_content_send(session, new, err) < 0 ||
        fp_link_expect(session->link, FP_FRAME_DONE, &done, sizeof done, err) < 0)
        return -1;
    if (done.count > request.most)
        return request.all ? fp_content_check_caps(call, (affordable + 1) * size, 1, err)
                           : refuse_ambiguous(call, &done, err);
    json_object_set_new(call->result, "replacements", json_integer(fp_plausible(done.count)));
    json_object_set_new(call->result, "line", json_integer(fp_plausible(done.lines[0])));
    return 0;
}

static int edit_file(fp_call *call, fp_error *err)
{
    const json_t *old = json_object_get(call->args, "old");
    const json_t *new = json_object_get(call->args, "new");
    int64_t old_size = fp_content_size(call, old, "old", err);
    int64_t new_size = old_size < 0 ? -1 : fp_content_size(call, new, "new", err);
    if (new_size < 0 || fp_content_check_caps(call, new_size, 1, err) < 0)
        return -1;
    if (old_size == 0)
        return fp_fail(err, FP_INVALID_ARGS,
                       "`old` is empty; to create a file or append to one, use write_file");
    if (json_equal(old, new))
        return fp_fail(err, FP_INVALID_ARGS, "`old` and `new` are the same; nothing would change");
    return fp_file_call(call, "path", talk_edit, err);
}

static const fp_arg edit_args[] = {
    FP_FILE_ARG(FP_IS_WRITTEN_PATH),
    { "old", FP_TEXT, "The exact text to replace, with enough around it to occur only once",
      .required = true },
    { "new", FP_TEXT, "What takes its place", .required = true },
    { "all", FP_BOOLEAN, "Replace every occurrence" },
    FP_ENCODING_ARG("Of old and new"),
    { 0 },
};

const fp_tool fp_tool_edit_file = {
    .name = "edit_file",
    .help = "Replace text in a file, and change no other byte. A newline in old and new stands for "
            "the file's own line ending.",
    .effect = FP_CHANGES_SANDBOX,
    .args = edit_args,
    .shared_args = fp_file_args,
    .run = edit_file,
    .family = FP_FAMILY_WRITES,
};

static int talk_create(fp_file_session *session, fp_error *err)
{
    const fp_call *call = session->call;
    const char *name = fp_arg_string(call, "name"), *path;
    json_t *files = json_object_get(call->args, "files"), *content;
    g_autoptr(json_t) executables = fp_json_set(json_object_get(call->args, "executable"));
    if (fp_link_send(session->link, FP_FRAME_CREATE, NULL, 0, FP_FRAME_STRINGS(name), err) < 0)
        return -1;
    json_object_foreach (files, path, content) {
        g_autofree char *whole = g_build_filename(name, path, NULL);
        if (!fp_file_rules_admit(session, whole))
            return fp_fail(err, FP_DENIED,
                           "nothing was created: the policy restricts %.400s; leave it out", whole);
        bool runs = json_object_get(executables, path);
        if (fp_link_send(session->link, FP_FRAME_ENTRY,
                         &(fp_entry_frame){ runs ? ACCESSPERMS : DEFFILEMODE },
                         sizeof(fp_entry_frame), FP_FRAME_STRINGS(path, ""), err) < 0 ||
            fp_content_send(session, content, err) < 0)
            return -1;
    }
    json_object_set_new(call->result, "path", fp_json_bytes(name));
    json_object_set_new(call->result, "files", json_integer((json_int_t)json_object_size(files)));
    return fp_link_send_end(session->link, err) < 0
               ? -1
               : fp_link_expect(session->link, FP_FRAME_DONE, NULL, 0, err);
}

static bool names_file_beneath(const char *path)
{
    g_autofree char *closed = g_strconcat("/", path, "/", NULL);
    return !strstr(closed, "//") && !strstr(closed, "/../") && !g_str_has_suffix(closed, "/./");
}

static int check_files(const fp_call *call, fp_error *err)
{
    const char *path;
    json_t *files = json_object_get(call->args, "files"), *value;
    int64_t total = 0;
    json_object_foreach (files, path, value) {
        if (!names_file_beneath(path))
            return fp_fail(err, FP_INVALID_ARGS,
                           "'%.200s' is not a file in the project; write it like src/main.c", path);
        int64_t size = fp_content_size(call, value, path, err);
        if (size < 0)
            return -1;
        total += size;
    }
    size_t index;
    json_array_foreach (json_object_get(call->args, "executable"), index, value)
        if (!json_object_get(files, json_string_value(value)))
            return fp_fail(err, FP_INVALID_ARGS, "'%.200s' is in executable, but not in files",
                           json_string_value(value));
    return fp_content_check_caps(call, total, (int64_t)json_object_size(files), err);
}

static int project_create(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "name");
    if (strchr(name, '/') || !names_file_beneath(name))
        return fp_fail(err, FP_INVALID_ARGS,
                       "'%.200s' cannot name a project; give one folder's name, with no slash",
                       name);
    return check_files(call, err) < 0 ? -1 : fp_file_call(call, "name", talk_create, err);
}

static const fp_arg create_args[] = {
    { "name", FP_STRING, "The new folder, at the top of the sandbox's project", .required = true,
      .means = FP_IS_WRITTEN_PATH },
    { "files", FP_STRING_MAP, "Each file's path in that folder, to its content", .required = true },
    { "executable", FP_STRINGS, "Those of the paths that are to be executable" },
    FP_ENCODING_ARG("Of every content"),
    { 0 },
};

const fp_tool fp_tool_project_create = {
    .name = "project_create",
    .help = "Create a folder with many files in it: all of them, or on any error none.",
    .effect = FP_CHANGES_SANDBOX,
    .args = create_args,
    .shared_args = fp_file_args,
    .run = project_create,
    .family = FP_FAMILY_WRITES,
};
