/* What forkpen-files says to the server. */
#include "core/args.h"
#include "fuzz.h"
#include "stand_in.h"
#include "tools/files/session.h"
#include "tools/tools.h"

/* The input is all that the program says; what it is told goes unread. */
static fp_link *link_to_input(void)
{
    int in = file_with(take_rest());
    return fp_link_new(in, file_with((fuzz_bytes){ "" }), NULL, NULL);
}

static void put_entry(mode_t mode, const char *name, const char *target)
{
    g_autofree char *strings = g_strdup_printf("%s%c%s", name, 0, target);
    put_frame(FP_FRAME_ENTRY, &(fp_entry_frame){ mode }, sizeof(fp_entry_frame), strings,
              strlen(name) + strlen(target) + 2);
}

static bool is_not_secret(G_GNUC_UNUSED void *context, const char *path, G_GNUC_UNUSED mode_t mode)
{
    return !g_str_has_suffix(path, "/secret");
}

FUZZ(copy_out)
{
    fp_tally tally = { 0 };
    fp_destination to = { work_path(), "copy", 022, 1 << 18, is_not_secret };
    g_autoptr(fp_link) link = link_to_input();
    bool is_whole = succeeded(fp_tree_receive(link, &to, &tally, fuzz_err) == 0);
    MUST(tally.bytes <= to.max_bytes);
    MUST(faccessat(work_folder(), "copy/secret", F_OK, AT_SYMLINK_NOFOLLOW) < 0);
    must_hold_only(work_folder(), "copy");
    must_be_plain_tree(work_folder());
    return is_whole;
}

SEEDS(copy_out)
{
    begin_seed();
    put_entry(S_IFDIR | 0555, "top", "");
    put_entry(S_IFLNK, "file", "../../bystander");
    put_entry(S_IFREG | 04755, "file", "");
    PUT_BARE_FRAME(FP_FRAME_DATA, "text");
    PUT_FRAME(FP_FRAME_HOLE, "", (int64_t){ 5000 });
    PUT_FRAME(FP_FRAME_BULK, "", (int64_t){ 4 });
    PUT("bulk");
    PUT_BARE_FRAME(FP_FRAME_END, "");
    put_entry(S_IFIFO, "pipe", "");
    put_entry(S_IFDIR | 0755, "secret", "");
    put_entry(S_IFREG, "key", "");
    for (int open = 3; open > 0; open--)
        PUT_BARE_FRAME(FP_FRAME_END, "");
    begin_seed();
    put_entry(S_IFDIR | 0755, "top", "");
    put_entry(S_IFLNK, "up", "../..");
    put_entry(S_IFDIR | 0755, "up", "");
    put_entry(S_IFREG | 0644, "planted", "");
    PUT_FRAME(FP_FRAME_FAILED, "no room\0", (int64_t){ FP_TOO_LARGE });
    begin_seed();
    PUT_FRAME(FP_FRAME_FAILED, "\0", (int64_t){ FP_DENIED }); /* a failure that says nothing */
    begin_seed();
    put_entry(S_IFDIR | 0755, "top", "");
    put_entry(S_IFLNK, "../planted", "a");
}

STAND_IN(int, fp_file_call, fp_call *call, G_GNUC_UNUSED const char *written, fp_file_talk *talk,
         fp_error *err)
{
    g_autoptr(fp_settings) settings = fp_settings_new_guest("user");
    g_autoptr(fp_link) link = link_to_input();
    fp_file_session session = { call, settings, .link = link };
    int status = talk(&session, err);
    g_free(session.reached);
    return status;
}

STAND_IN(int, fp_file_session_await, G_GNUC_UNUSED fp_file_session *session, G_GNUC_UNUSED int fd,
         G_GNUC_UNUSED short event, G_GNUC_UNUSED fp_error *err)
{
    return 0;
}

static const struct {
    const fp_tool *tool;
    const char *args;
} calls[] = {
    { &fp_tool_read_file, "{\"path\": \"a\", \"start_line\": 2}" },
    { &fp_tool_read_file, "{\"path\": \"a\"}" },
    { &fp_tool_list_files, "{\"limit\": 3}" },
    { &fp_tool_codebase_search, "{\"pattern\": \"a\", \"context\": 1, \"limit\": 3}" },
    { &fp_tool_stat_file, "{\"path\": \"a\", \"depth\": 1}" },
    { &fp_tool_watch_files, "{\"count\": 2}" },
    { &fp_tool_move_file, "{\"path\": \"a\", \"destination\": \"b\"}" },
    { &fp_tool_remove_file, "{\"path\": \"a\"}" },
    { &fp_tool_make_folder, "{\"path\": \"a\"}" },
    { &fp_tool_write_file, "{\"path\": \"a\", \"content\": \"b\"}" },
    { &fp_tool_edit_file, "{\"path\": \"a\", \"old\": \"b\", \"new\": \"c\"}" },
    { &fp_tool_edit_file, "{\"path\": \"a\", \"old\": \"b\", \"new\": \"c\", \"all\": true}" },
};

FUZZ(file_tools)
{
    size_t choice = take_byte() % G_N_ELEMENTS(calls);
    fp_autopolicy policy = fp_policy_parse("commands: {deny: ['Read(*.key)']}", fuzz_err);
    g_autoptr(json_t) args = json_loads(calls[choice].args, 0, NULL);
    g_autoptr(json_t) result = json_object(), details = json_object();
    fp_call call = { calls[choice].tool, &(fp_caller){ .connection = -1 },
                     .args = args,       .result = result,
                     .details = details, .policy = policy,
                     .write_bytes = 1000 };
    bool is_answered = succeeded(call.tool->run(&call, fuzz_err) == 0);
    must_be_json(is_answered ? result : details);
    return is_answered;
}

static void put_answer(const fp_tool *tool)
{
    if (tool == &fp_tool_read_file) {
        PUT_BARE_FRAME(FP_FRAME_DATA, "one\ntw\xc3");
        PUT_BARE_FRAME(FP_FRAME_END, "");
        PUT_FRAME(FP_FRAME_DONE, "", (fp_read_done){ 100, 0, -1, true });
    } else if (tool == &fp_tool_list_files) {
        put_entry(S_IFREG | 0755, "a.key", "");
        put_entry(S_IFLNK, "b", "a");
        PUT_FRAME(FP_FRAME_DONE, "c\0", (fp_find_done){ 1, 1 });
    } else if (tool == &fp_tool_codebase_search) {
        for (fp_line_kind kind = FP_LINE_BEFORE; kind <= FP_LINE_AFTER; kind++)
            PUT_FRAME(FP_FRAME_LINE, "a\0text\0", (fp_line_frame){ kind, 1 + kind });
        PUT_FRAME(FP_FRAME_DONE, "\0", (fp_find_done){ 0 });
    } else if (tool == &fp_tool_write_file || tool == &fp_tool_edit_file) {
        PUT_FRAME(FP_FRAME_DONE, "", (fp_edit_done){ 2, { 1, 2 } });
    } else {
        for (int i = 0; i < 2; i++) {
            if (i == 1 || tool == &fp_tool_watch_files)
                PUT_BARE_FRAME(FP_FRAME_END, "");
            PUT_FRAME(FP_FRAME_STATUS, "a\0b\0/b\0", (fp_status_frame){ S_IFLNK, .event = 1 });
            PUT_FRAME(FP_FRAME_STATUS, "a/b\0\0\0", (fp_status_frame){ S_IFREG, .event = 2 });
        }
        PUT_FRAME(FP_FRAME_DONE, "", (int64_t){ 1 });
    }
}

SEEDS(file_tools)
{
    for (uint8_t choice = 0; choice < (uint8_t)G_N_ELEMENTS(calls); choice++) {
        begin_seed();
        PUT_VALUE(choice);
        put_answer(calls[choice].tool);
    }
}
