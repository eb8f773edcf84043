/* What init, forkpen-far and forkpen-files read from the server. */
#include <setjmp.h>
#include <stdlib.h>

#include "base/path.h"
#include "base/units.h"
#include "fuzz.h"
#include "inside/requests.h"
#include "isolate/listed.h"
#include "isolate/warm.h"
#include "stand_in.h"

/* Not from isolate/failure.h, which has a MUST of its own. */
_Noreturn void fp_give_up(fp_failure_cause cause, const char *format, ...);
int fp_server_socket = -1;

static jmp_buf given_up;

STAND_IN(void, fp_give_up, G_GNUC_UNUSED fp_failure_cause cause, G_GNUC_UNUSED const char *format,
         ...)
{
    longjmp(given_up, 1);
}

/* A reader that gives up leaves its memory to its exit. So all of it lasts as long as the run. */
__typeof__(calloc) reader_calloc;
__typeof__(free) reader_free;
__typeof__(fp_request_strings) __real_fp_request_strings;

void *reader_calloc(size_t count, size_t size)
{
    return keep(calloc(count, size), free);
}

void reader_free(G_GNUC_UNUSED void *memory)
{
}

STAND_IN(char **, fp_request_strings, fp_request *request, size_t count)
{
    return keep(__real_fp_request_strings(request, count), free);
}

static fp_request take_request(fp_isolate_message type)
{
    fuzz_bytes said = take_rest();
    char *data = memcpy(keep(g_malloc0(said.size + 1), g_free), said.data, said.size);
    return (fp_request){ { type, (uint32_t)said.size, data, { 100, 101, 102 }, .borrowed = true } };
}

STAND_IN(fp_request, fp_request_await, fp_isolate_message type, void *header, size_t size)
{
    fp_request request = take_request(type);
    fp_request_open(&request, type, header, size);
    /* The plan's header ends with two of C's booleans, which no server makes other than 0 or 1. */
    MUST(type == FP_ISOLATE_PLAN);
    for (size_t i = offsetof(fp_plan_header, has_image); i < size; i++)
        ((uint8_t *)header)[i] &= 1;
    /* Placing them takes time by the square of their number, which the host's view decides. */
    if (((fp_plan_header *)header)->step_count > 1000)
        longjmp(given_up, 1);
    return request;
}

STAND_IN(fp_start_stage, fp_exec_listed, G_GNUC_UNUSED char *const *places,
         G_GNUC_UNUSED char *const *arguments)
{
    fuzz_fail("no program is started", __FILE__, __LINE__);
}

STAND_IN(bool, fp_warm_takes, G_GNUC_UNUSED const fp_spawn *cmd)
{
    fuzz_fail("no program is started", __FILE__, __LINE__);
}

STAND_IN(void, fp_warm_resume, G_GNUC_UNUSED const fp_spawn *cmd)
{
    fuzz_fail("no program is started", __FILE__, __LINE__);
}

FUZZ(init_plan)
{
    if (setjmp(given_up))
        return false;
    fp_plan plan = fp_plan_receive();
    MUST(g_strv_length(plan.image_layers) == plan.head.image_layer_count);
    for (int i = 0; i < (int)plan.head.step_count; i++) {
        const fp_plan_step *step = &plan.steps[i];
        MUST(step->share < i && step->source);
        if (step->share >= 0)
            MUST(fp_step_shares_folder(&plan.steps[step->share]) &&
                 fp_path_within(step->path, plan.steps[step->share].path));
    }
    return true;
}

SEEDS(init_plan)
{
    begin_seed();
    PUT_VALUE((fp_plan_header){ .tree_count = 1, .step_count = 3, .image_layer_count = 1 });
    PUT_TEXTS("/state", "/home/a", "project", "/p", "/host", "shim");
    PUT_TEXTS("o-", "/p/data", "/data", "x-", "/p/data/key", "", "c-", "/etc/a", "text", "layer");
}

FUZZ(init_spawn)
{
    int null = copy_fd(STDERR_FILENO); /* the next that is free, which it may open /dev/null as */
    close(null);
    if (setjmp(given_up)) {
        close(null);
        return false;
    }
    fp_request request = take_request(FP_ISOLATE_SPAWN);
    fp_spawn cmd = fp_spawn_read(&request);
    MUST(g_strv_length(cmd.arguments) == cmd.head.argument_count && cmd.folder);
    MUST(g_strv_length(cmd.variables) == cmd.head.variable_count);
    MUST(g_strv_length(cmd.places) == cmd.head.place_count);
    for (int stream = 0; stream < 3; stream++)
        MUST((cmd.streams[stream] == null) == (cmd.head.null_streams >> stream & 1));
    fp_spawn_clear(&cmd);
    return true;
}

SEEDS(init_spawn)
{
    begin_seed();
    PUT_VALUE((fp_spawn_header){ 2, 1, 1, .null_streams = 1 });
    PUT_TEXTS("/folder", "make", "all", "A=b", "+/usr/bin/make");
}

static const struct {
    fp_frame_type type;
    fp_request_handler *answer;
    size_t numbers;
} file_requests[] = {
    { FP_FRAME_READ, fp_answer_read, 4 },         { FP_FRAME_WRITE, fp_answer_write, 2 },
    { FP_FRAME_LIST, fp_answer_list, 8 },         { FP_FRAME_SEARCH, fp_answer_search, 8 },
    { FP_FRAME_DESCRIBE, fp_answer_describe, 1 }, { FP_FRAME_PACK, fp_answer_pack, 1 },
    { FP_FRAME_MKDIR, fp_answer_mkdir, 0 },       { FP_FRAME_MOVE, fp_answer_move, 2 },
    { FP_FRAME_REMOVE, fp_answer_remove, 2 },
};

/* Whatever a path names would be changed, so the input only chooses among these. */
static void append_path(GString *frame)
{
    static const char *const paths[] = { "a/file", "a", "a/link", "a/new", "a/new/b/", "a/file/c" };
    g_string_append_printf(frame, "%s/%s%c", work_path(), paths[take_byte() % G_N_ELEMENTS(paths)],
                           '\0');
}

/* The input is a request to forkpen-files, its numbers, paths and globs, and any further frames. */
FUZZ(files_request)
{
    static const char content[] = "one\ntwo\n\nfour";
    size_t choice = take_byte() % G_N_ELEMENTS(file_requests);
    fp_frame_type type = file_requests[choice].type;
    g_autoptr(GString) frame = g_string_new(NULL);
    for (size_t i = 0; i < file_requests[choice].numbers; i++) {
        int64_t number = take_byte() - 2; /* the server has bounded those of a call */
        number = number == UINT8_MAX - 2 ? FP_LARGEST_SIZE : number;
        g_string_append_len(frame, (char *)&number, sizeof number);
    }
    append_path(frame);
    if (type == FP_FRAME_LIST || type == FP_FRAME_SEARCH)
        for (int i = 0; i < 3; i++)
            g_string_append_printf(frame, "%.32s%c", i < 2 ? take_text() : "o", '\0');
    else
        append_path(frame);
    write_work_file("a/file", content, strlen(content));
    MUST(symlinkat("file", work_folder(), "a/link") == 0);
    int in = file_with(take_rest());
    g_autoptr(fp_link) link = fp_link_new(in, file_with((fuzz_bytes){ "" }), NULL, NULL);
    fp_frame request = { type, keep(g_memdup2(frame->str, frame->len), g_free), frame->len };
    bool is_done = succeeded(file_requests[choice].answer(link, &request, fuzz_err) == 0);
    must_hold_only(work_folder(), "a");
    return is_done;
}

SEEDS(files_request)
{
    SEED_BYTES("\0\2\377\4\5\2");
    SEED_BYTES("\0\2\0\2\5\2"); /* at most -2 bytes */
    SEED_BYTES("\1\5\3\0\0");
    PUT_BARE_FRAME(FP_FRAME_DATA, "text");
    PUT_FRAME(FP_FRAME_HOLE, "", (int64_t){ 5000 });
    PUT_BARE_FRAME(FP_FRAME_END, "");
    SEED("\2\2\3\2\2\2\2\2\2\1*", "b");
    SEED("\3\2\4\2\2\2\2\3\2\1f*");
    SEED_BYTES("\4\4\1");
    SEED_BYTES("\5\2\1");
    SEED_BYTES("\6\4");
    for (uint8_t choice = 7; choice < 9; choice++) {
        begin_seed();
        PUT_VALUE((uint8_t[]){ choice, 3, 3, 0, 4 });
        PUT_BARE_FRAME(FP_FRAME_END, "");
    }
}
