#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "tools/files/landing.h"
#include "tools/files/session.h"
#include "tools/tools.h"
#include "view/places.h"

/* Resolves the folders on the way, and the last name too if it is followed or ends in a slash. */
static char *locate_on_host(const fp_call *call, const char *name, bool follow, fp_error *err)
{
    g_autofree char *path = fp_caller_path(call->caller, fp_arg_string(call, name), err);
    if (!path)
        return NULL;
    bool is_whole = (follow || !g_file_test(path, G_FILE_TEST_IS_SYMLINK)) && !access(path, F_OK);
    g_autofree char *last = g_path_get_basename(path);
    g_autofree char *above = g_strndup(path, g_strrstr(path, last) - path);
    g_autofree char *real = realpath(is_whole ? path : above, NULL);
    if (!real) {
        fp_error_set_errno(err, "find %s", above);
        return NULL;
    }
    g_autofree char *located = g_build_filename(real, is_whole ? NULL : last, NULL);
    /* These are other things in the server than in its caller. */
    if ((fp_path_within(path, "/dev") && !fp_path_within(path, "/dev/shm")) ||
        fp_path_within(located, "/proc"))
        fp_error_set(err, FP_INVALID_ARGS, "%s is not a file; for a stream, use `cp --raw` and -",
                     path);
    else
        return g_steal_pointer(&located);
    return NULL;
}

static int finish(fp_file_session *session, fp_error *err)
{
    const fp_tally *tally = &session->tally;
    g_ptr_array_add(tally->named, NULL);
    json_object_update_new(session->call->result,
                           json_pack("{s:I, s:I, s:o, s:I}", "files", (json_int_t)tally->files,
                                     "bytes", (json_int_t)tally->bytes, "skipped",
                                     fp_json_strings((char **)tally->named->pdata), "skipped_count",
                                     (json_int_t)tally->skipped));
    return fp_link_expect(session->link, FP_FRAME_DONE, NULL, 0, err);
}

static char *locate_source(const fp_call *call, fp_error *err)
{
    struct stat st;
    const char *given = fp_arg_string(call, "src");
    g_autofree char *source = locate_on_host(call, "src", fp_arg_boolean(call, "follow_link"), err);
    if (!source)
        return NULL;
    if (lstat(source, &st) < 0)
        fp_error_set_errno(err, "copy %s", given);
    else if (fp_place_overlaps_state(source) && !call->caller->copies_from_state)
        fp_error_set(err, FP_DENIED, "%s would expose forkpen's state; name a folder beside it",
                     given);
    else
        return g_steal_pointer(&source);
    return NULL;
}

static int talk_in(fp_file_session *session, fp_error *err)
{
    const fp_call *call = session->call;
    g_autoptr(GPtrArray) skipped = g_ptr_array_new_with_free_func(g_free);
    session->tally.named = skipped;
    g_autofree char *source = locate_source(call, err);
    g_autofree char *destination = fp_file_session_path(session, "dest");
    g_autofree char *name = fp_tree_name(fp_arg_string(call, "src"));
    if (!source ||
        fp_link_send(session->link, FP_FRAME_UNPACK, NULL, 0, FP_FRAME_STRINGS(destination, name),
                     err) < 0 ||
        fp_tree_send(session->link, source, fp_arg_boolean(call, "follow_link"), &session->tally,
                     err) < 0)
        return -1;
    return finish(session, err);
}

static int copy_in(fp_call *call, fp_error *err)
{
    /* Beforehand too, so that a typo is no step. */
    g_autofree char *source = locate_source(call, err);
    return source ? fp_file_call(call, "dest", talk_in, err) : -1;
}

#define FOLLOW_ARG                                                                  \
    {                                                                               \
        "follow_link", FP_BOOLEAN, "If the source is a link, copy what it leads to" \
    }

static const fp_arg in_args[] = {
    { "src", FP_STRING, "On the host; DIR/. means what DIR holds", .required = true },
    { "dest", FP_STRING, "In the sandbox: a folder to copy into, or the copy's path",
      .required = true, .means = FP_IS_WRITTEN_PATH },
    FOLLOW_ARG,
    { 0 },
};

const fp_tool fp_tool_copy_in = {
    .name = "copy_in",
    .help = "Copy a file or a folder from the host into a sandbox.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_SANDBOX,
    .args = in_args,
    .shared_args = fp_file_args,
    .run = copy_in,
    .family = FP_FAMILY_WRITES,
};

/* An earlier copy could have left a link there, to lead this one astray. */
static char *locate_destination(const fp_call *call, fp_error *err)
{
    const char *given = fp_arg_string(call, "dest");
    g_autofree char *path = locate_on_host(call, "dest", false, err);
    if (!path)
        return NULL;
    if (!g_file_test(path, G_FILE_TEST_IS_SYMLINK))
        return g_strconcat(path, g_str_has_suffix(given, "/") ? "/" : "", NULL);
    fp_error_set(err, FP_DENIED,
                 "%s is a link; name what it leads to, or for a folder end it with a slash", given);
    return NULL;
}

static fp_landing *guard(const fp_file_session *session, const char *destination, fp_error *err)
{
    const fp_call *call = session->call;
    g_autofree char *path = g_canonicalize_filename(destination, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    return fp_landing_new(g_file_test(path, G_FILE_TEST_IS_DIR) ? path : parent, session->settings,
                          call->caller->environment, fp_arg_boolean(call, "allow_hooks"), err);
}

static int report_refused(fp_call *call, json_t *refused, fp_error *err)
{
    const json_t *first = json_array_get(refused, 0);
    if (!first)
        return 0;
    json_object_set(call->details, "hooks", refused);
    return fp_fail(err, FP_DENIED,
                   "copied all but %.400s%s, which the host would act on unasked (%s); read it, "
                   "then pass --allow-hooks",
                   json_string_value(json_object_get(first, "path")),
                   json_array_size(refused) > 1 ? " and more" : "",
                   json_string_value(json_object_get(first, "reason")));
}

static int talk_out(fp_file_session *session, fp_error *err)
{
    fp_call *call = session->call;
    g_autoptr(GPtrArray) skipped = g_ptr_array_new_with_free_func(g_free);
    session->tally.named = skipped;
    g_autofree char *source = fp_file_session_path(session, "src"), *name = fp_tree_name(source);
    g_autofree char *path = locate_destination(call, err);
    g_autoptr(fp_landing) landing = path ? guard(session, path, err) : NULL;
    fp_destination destination = {
        path,
        name,
        call->caller->umask,
        fp_arg_integer(call, "max_bytes", session->settings->limits.disk),
        fp_landing_admits,
        landing,
    };
    int64_t follow = fp_arg_boolean(call, "follow_link");
    if (!landing || fp_call_require_started(call, err) < 0 ||
        fp_link_send(session->link, FP_FRAME_PACK, &follow, sizeof follow, FP_FRAME_STRINGS(source),
                     err) < 0 ||
        fp_tree_receive(session->link, &destination, &session->tally, err) < 0 ||
        finish(session, err) < 0)
        return -1;
    json_object_set(call->result, "hidden", fp_landing_spared(landing));
    return report_refused(call, fp_landing_refused(landing), err);
}

static int copy_out(fp_call *call, fp_error *err)
{
    return fp_file_call(call, NULL, talk_out, err);
}

static const fp_arg out_args[] = {
    { "src", FP_STRING, "In the sandbox; DIR/. means what DIR holds", .required = true,
      .means = FP_IS_READ_PATH },
    { "dest", FP_STRING, "On the host: a folder to copy into, or the copy's path",
      .required = true },
    FOLLOW_ARG,
    { "allow_hooks", FP_BOOLEAN, "Also write what the host would run unasked, such as git hooks" },
    { "max_bytes", FP_SIZE, "Stop after this much; by default the sandbox's disk limit" },
    { 0 },
};

const fp_tool fp_tool_copy_out = {
    .name = "copy_out",
    .help = "Copy a file or a folder from a sandbox to the host.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_HOST,
    .args = out_args,
    .shared_args = fp_file_args,
    .run = copy_out,
    .family = FP_FAMILY_READS,
};
