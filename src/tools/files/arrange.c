/* Tools that make folders, and move and remove entries. */
#include "base/path.h"
#include "tools/files/rules.h"
#include "tools/files/status.h"
#include "tools/tools.h"

/* clang-format off */
#define PATH_ARG(name, help) { name, FP_STRING, help, .required = true, .means = FP_IS_WRITTEN_PATH }
/* clang-format on */

/* `name`, unless NULL, says in the result whether anything changed. */
static int finish(fp_file_session *session, const char *name, fp_error *err)
{
    int64_t changed;
    if (fp_link_expect(session->link, FP_FRAME_DONE, &changed, sizeof changed, err) < 0)
        return -1;
    return name ? json_object_set_new(session->call->result, name, json_boolean(changed)) : 0;
}

static int talk_mkdir(fp_file_session *session, fp_error *err)
{
    g_autofree char *path = fp_file_session_path(session, "path");
    if (fp_link_send(session->link, FP_FRAME_MKDIR, NULL, 0, FP_FRAME_STRINGS(path), err) < 0 ||
        fp_file_report_status(session, err) < 0)
        return -1;
    return finish(session, "created", err);
}

static int make_folder(fp_call *call, fp_error *err)
{
    return fp_file_call(call, "path", talk_mkdir, err);
}

const fp_tool fp_tool_make_folder = {
    .name = "make_folder",
    .help = "Make a folder and those above it, unless they are there.",
    .effect = FP_CHANGES_SANDBOX,
    .args = (const fp_arg[]){ PATH_ARG("path", "A relative one starts at the project"), { 0 } },
    .shared_args = fp_file_args,
    .run = make_folder,
    .family = FP_FAMILY_WRITES,
};

/* Returns 1 and the next path that the program asks about, or 0 after the last. */
static int next_path(fp_file_session *session, char **path, fp_error *err)
{
    fp_frame frame;
    if (fp_link_receive(session->link, &frame, err) < 0)
        return -1;
    if (frame.type == FP_FRAME_END)
        return 0;
    g_autoptr(json_t) status = fp_file_status(&frame, err);
    *path = status ? g_strdup(json_string_value(json_object_get(status, "path"))) : NULL;
    return status ? 1 : -1;
}

/* Moving a file to where the rules differ would let it be read. */
static bool may_move(const fp_file_session *session, const char *path, const char *to)
{
    g_autofree char *named = fp_file_session_path(session, "destination");
    return fp_file_rules_verdict(session, path, false) == FP_VERDICT_ALLOW &&
           fp_file_rules_verdict(session, to, true) <= fp_file_rules_verdict(session, named, true);
}

/* The gate has judged the paths that were named, but not what lies below them. */
static int give_consent(fp_file_session *session, bool moves, fp_error *err)
{
    g_autofree char *destination = NULL, *top = NULL;
    if (moves && next_path(session, &destination, err) < 0)
        return -1;
    for (;;) {
        g_autofree char *path = NULL;
        int more = next_path(session, &path, err);
        if (more <= 0)
            return more < 0 ? -1 : fp_link_send_end(session->link, err);
        top = top ? top : g_strdup(path);
        if (!fp_path_within(path, top) || (moves && !destination))
            return fp_fail_garbled(err);
        g_autofree char *to = moves ? g_strconcat(destination, path + strlen(top), NULL) : NULL;
        if (!fp_file_rules_admit(session, path) || (moves && !may_move(session, path, to)))
            return fp_fail(err, FP_DENIED, "nothing was changed: the policy restricts %s",
                           moves ? "something that would move, or the place that it would move to"
                                 : "something that would be removed");
    }
}

static int begin_change(fp_file_session *session, fp_frame_type type, fp_error *err)
{
    bool moves = type == FP_FRAME_MOVE;
    fp_change_request request = { fp_file_rules_apply(session),
                                  fp_arg_boolean(session->call, "recursive") };
    g_autofree char *path = fp_file_session_path(session, "path");
    g_autofree char *destination =
        moves ? fp_file_session_path(session, "destination") : g_strdup("");
    if (fp_link_send(session->link, type, &request, sizeof request,
                     FP_FRAME_STRINGS(path, destination), err) < 0)
        return -1;
    return request.asks ? give_consent(session, moves, err) : 0;
}

static int talk_move(fp_file_session *session, fp_error *err)
{
    if (begin_change(session, FP_FRAME_MOVE, err) < 0 || fp_file_report_status(session, err) < 0)
        return -1;
    return finish(session, NULL, err);
}

static int move_file(fp_call *call, fp_error *err)
{
    return fp_file_call(call, "path", talk_move, err);
}

const fp_tool fp_tool_move_file = {
    .name = "move_file",
    .help = "Move or rename a file, link or folder. A file at the destination is replaced.",
    .effect = FP_CHANGES_SANDBOX,
    .args = (const fp_arg[]){ PATH_ARG("path", "What to move"),
                              PATH_ARG("destination", "Its new path, whose folders are made"),
                              { 0 } },
    .shared_args = fp_file_args,
    .run = move_file,
    .family = FP_FAMILY_WRITES,
};

static int talk_remove(fp_file_session *session, fp_error *err)
{
    return begin_change(session, FP_FRAME_REMOVE, err) < 0 ? -1 : finish(session, "removed", err);
}

static int remove_file(fp_call *call, fp_error *err)
{
    return fp_file_call(call, "path", talk_remove, err);
}

const fp_tool fp_tool_remove_file = {
    .name = "remove_file",
    .help = "Remove a file, link or folder, if it is there.",
    .effect = FP_CHANGES_SANDBOX,
    .args = (const fp_arg[]){ PATH_ARG("path", "A relative one starts at the project"),
                              { "recursive", FP_BOOLEAN, "Also a folder that is not empty" },
                              { 0 } },
    .shared_args = fp_file_args,
    .run = remove_file,
    .family = FP_FAMILY_WRITES,
};
