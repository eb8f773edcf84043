#include "fronts/fusion/submission.h"

#define PROGRAM "main"

enum {
    DEFAULT_TIMEOUT_S = 10,
    LARGEST_OUTPUT = 16 << 20,
    MOST_MEBIBYTES = 1 << 30,
    MOST_FILES = 1000,
    SPARE_LIFE_S = 600, /* after which a sandbox goes even if the server died meanwhile */
    FIRST_START_FAILURE = 125,
    LAST_START_FAILURE = 127,
};

static const fp_fusion_language languages[] = {
    { { "python" } },
    { { "bash" }, "main.sh", .run = { "bash", "main.sh" } },
    { { "nodejs", "js", "javascript" }, "main.js", .run = { "node", "main.js" } },
    { { "c" },
      "main.c",
      { "gcc", "-O2", "-pthread", "main.c", "-o", PROGRAM, "-lm" },
      { "./" PROGRAM } },
    { { "cpp" },
      "main.cpp",
      { "g++", "-std=c++17", "-O2", "-pthread", "main.cpp", "-o", PROGRAM },
      { "./" PROGRAM } },
};

/* verl sends null for what it leaves out. */
static void drop_nulls(json_t *object)
{
    const char *name;
    void *next;
    json_t *member;
    json_object_foreach_safe(object, next, name, member) if (json_is_null(member))
        json_object_del(object, name);
}

int fp_submission_read(json_t *body, fp_submission *submission, fp_error *err)
{
    const char *name;
    double mebibytes = 0;
    fp_submission read = { .compile_timeout_s = DEFAULT_TIMEOUT_S,
                           .run_timeout_s = DEFAULT_TIMEOUT_S };
    drop_nulls(body);
    drop_nulls(json_object_get(body, "files"));
    if (json_unpack(body, "{so ss s?o s?o s?o s?F s?F s?F}", "code", &read.code, "language", &name,
                    "stdin", &read.input, "files", &read.files, "fetch_files", &read.fetched,
                    "compile_timeout", &read.compile_timeout_s, "run_timeout", &read.run_timeout_s,
                    "memory_limit_MB", &mebibytes) < 0 ||
        !json_is_string(read.code) || (read.files && !json_is_object(read.files)) ||
        (read.fetched && !json_is_array(read.fetched)))
        return fp_fail(err, FP_INVALID_ARGS,
                       "send an object with code and language; files is an object, fetch_files a "
                       "list, and the limits are numbers");
    if (MIN(read.compile_timeout_s, read.run_timeout_s) <= 0 ||
        json_object_size(read.files) + json_array_size(read.fetched) > MOST_FILES)
        return fp_fail(err, FP_INVALID_ARGS,
                       "the timeouts must be above 0, and there may be %d files at most",
                       MOST_FILES);
    read.memory = (int64_t)(CLAMP(mebibytes, 0, MOST_MEBIBYTES) * (1 << 20));
    for (size_t i = 0; i < G_N_ELEMENTS(languages); i++)
        if (g_strv_contains(languages[i].names, name))
            read.language = &languages[i];
    *submission = read;
    return read.language
               ? 0
               : fp_fail(err, FP_UNSUPPORTED,
                         "forkpen runs python, c, cpp, nodejs and bash, but not '%.40s'", name);
}

static json_t *memory_of(const fp_submission *submission)
{
    return submission->memory ? json_integer(submission->memory) : NULL;
}

static json_t *run_python(fp_http_request *request, const fp_submission *wanted, fp_error *err)
{
    return fp_http_call(request, "run_code",
                        json_pack("{sO sb sb sO* sO* sO* sf so* si}", "code", wanted->code,
                                  "as_script", true, "empty", true, "stdin", wanted->input, "files",
                                  wanted->files, "fetch_files", wanted->fetched, "timeout_s",
                                  wanted->run_timeout_s, "memory", memory_of(wanted),
                                  "max_output_bytes", LARGEST_OUTPUT),
                        err);
}

/* Compiling, or running, in a sandbox of its own: the memory limit is for the program alone. */
typedef struct {
    fp_http_request *request;
    const fp_submission *wanted;
    const char *sandbox;
} stage;

static json_t *call_in(const stage *self, const char *tool, json_t *args, fp_error *err)
{
    json_object_set_new(args, "sandbox", json_string(self->sandbox));
    return fp_http_call(self->request, tool, args, err);
}

static int put_file(const stage *self, const char *path, json_t *content, const char *encoding,
                    bool runs, fp_error *err)
{
    g_autoptr(json_t) written = call_in(self, "write_file",
                                        json_pack("{ss sO ss sb}", "path", path, "content", content,
                                                  "encoding", encoding, "executable", runs),
                                        err);
    return written ? 0 : -1;
}

static int put_files(const stage *self, json_t *program, fp_error *err)
{
    const char *path;
    json_t *content;
    json_object_foreach (self->wanted->files, path, content)
        if (put_file(self, path, content, "base64", false, err) < 0)
            return -1;
    return program ? put_file(self, PROGRAM, program, "utf-8", true, err)
                   : put_file(self, self->wanted->language->file, self->wanted->code, "utf-8",
                              false, err);
}

/* Adds to the result's `files` those that are there. Together they may take what output may. */
static int fetch_files(const stage *self, const json_t *paths, const char *encoding, json_t *result,
                       fp_error *err)
{
    size_t index;
    json_t *files = json_object(), *path;
    json_int_t room = LARGEST_OUTPUT;
    json_object_set_new(result, "files", files);
    json_array_foreach (paths, index, path) {
        g_autoptr(json_t) file = call_in(
            self, "read_file",
            json_pack("{sO ss sI}", "path", path, "encoding", encoding, "max_bytes", MAX(room, 1)),
            err);
        if (!file && err->code != FP_NOT_FOUND && err->code != FP_INVALID_ARGS)
            return -1;
        if (json_is_true(json_object_get(file, "truncated")))
            return fp_fail(err, FP_TOO_LARGE,
                           "a program, or the fetched files together, may take %d MiB",
                           LARGEST_OUTPUT >> 20);
        room -= json_integer_value(json_object_get(file, "bytes"));
        json_object_set(files, json_string_value(path), json_object_get(file, "content"));
    }
    return 0;
}

static json_t *perform(const stage *self, bool compiles, json_t *program, fp_error *err)
{
    const fp_submission *wanted = self->wanted;
    const char *const *argv = compiles ? wanted->language->compile : wanted->language->run;
    g_autoptr(json_t) outputs = compiles ? json_pack("[s]", PROGRAM) : json_incref(wanted->fetched);
    g_autoptr(json_t) result =
        put_files(self, program, err) < 0
            ? NULL
            : call_in(self, "run",
                      json_pack("{so sO* sf si}", "argv", fp_json_strings((char *const *)argv),
                                "stdin", compiles ? NULL : wanted->input, "timeout_s",
                                compiles ? wanted->compile_timeout_s : wanted->run_timeout_s,
                                "max_output_bytes", LARGEST_OUTPUT),
                      err);
    return result && fetch_files(self, outputs, compiles ? "utf-8" : "base64", result, err) == 0
               ? g_steal_pointer(&result)
               : NULL;
}

static json_t *run_stage(fp_http_request *request, const fp_submission *wanted, bool compiles,
                         json_t *program, fp_error *err)
{
    fp_error ignored;
    g_autoptr(json_t) sandbox = fp_http_create_sandbox(
        request,
        json_pack("{sb sf so*}", "empty", true, "ttl_s",
                  wanted->compile_timeout_s + wanted->run_timeout_s + SPARE_LIFE_S, "memory",
                  compiles ? NULL : memory_of(wanted)),
        err);
    if (!sandbox)
        return NULL;
    stage self = { request, wanted, json_string_value(json_object_get(sandbox, "id")) };
    json_t *result = perform(&self, compiles, program, err);
    json_decref(call_in(&self, "sandbox_remove", json_object(), &ignored));
    return result;
}

static json_int_t exit_code(const json_t *result)
{
    return json_integer_value(json_object_get(result, "exit_code"));
}

static bool never_started(const json_t *result)
{
    return exit_code(result) >= FIRST_START_FAILURE && exit_code(result) <= LAST_START_FAILURE &&
           json_object_get(result, "message");
}

static json_t *describe_stage(const json_t *result)
{
    if (!result)
        return json_null();
    bool timed_out = json_is_true(json_object_get(result, "timed_out"));
    return json_pack(
        "{ss sO so? sO sO}", "status",
        timed_out               ? "TimeLimitExceeded"
        : never_started(result) ? "Error"
                                : "Finished",
        "execution_time", json_object_get(json_object_get(result, "usage"), "wall_time_s"),
        "return_code", timed_out ? NULL : json_integer(exit_code(result)), "stdout",
        json_object_get(result, "stdout"), "stderr", json_object_get(result, "stderr"));
}

static json_t *compose(const char *status, const char *message, const json_t *compiled,
                       const json_t *ran)
{
    json_t *files = json_object_get(ran, "files");
    return json_pack("{ss so so so sn so}", "status", status, "message",
                     fp_json_bytes(message ? message : ""), "compile_result",
                     describe_stage(compiled), "run_result", describe_stage(ran),
                     "executor_pod_name", "files", files ? json_incref(files) : json_object());
}

json_t *fp_submission_run(fp_http_request *request, const fp_submission *submission, fp_error *err)
{
    const fp_fusion_language *language = submission->language;
    g_autoptr(json_t) compiled = NULL, ran = NULL;
    if (*language->compile && !(compiled = run_stage(request, submission, true, NULL, err)))
        return NULL;
    json_t *program = json_object_get(json_object_get(compiled, "files"), PROGRAM);
    if (exit_code(compiled) == 0 &&
        !(ran = language->file ? run_stage(request, submission, false, program, err)
                               : run_python(request, submission, err)))
        return NULL;
    const json_t *last = ran ? ran : compiled;
    return compose(never_started(last) ? "SandboxError"
                   : exit_code(last)   ? "Failed"
                                       : "Success",
                   json_string_value(json_object_get(last, "message")), compiled, ran);
}

json_t *fp_submission_failure(const fp_error *err)
{
    return compose("SandboxError", err->message, NULL, NULL);
}
