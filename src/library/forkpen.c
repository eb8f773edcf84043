/* Each call is the conversation that `forkpen call TOOL -` would have with the server. */
#include "library/forkpen.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "client/dial.h"

enum {
    MOST_WORDS = 16,
    USUAL_UMASK = 022, /* reading the real one would briefly change it for every thread */
};

struct forkpen {
    char *words[MOST_WORDS];
    size_t count;
};

typedef struct {
    fp_conversation talk;
    const char *arguments;
    forkpen_output *output;
    void *context;
    FILE *answer, *complaint;
} exchange;

static bool find_server_on_path(char path[PATH_MAX])
{
    const char *rest = getenv("PATH");
    for (; rest && *rest; rest += *rest == ':') {
        int length = (int)strcspn(rest, ":");
        snprintf(path, PATH_MAX, "%.*s/forkpend", length, rest);
        if (*path == '/' && length > 0 && access(path, X_OK) == 0)
            return true;
        rest += length;
    }
    return false;
}

static int send_arguments(const exchange *call)
{
    fp_autoclose int text = memfd_create("arguments", MFD_CLOEXEC);
    if (text < 0 || fp_write_all(text, call->arguments, strlen(call->arguments)) < 0 ||
        lseek(text, 0, SEEK_SET) < 0)
        return -1;
    return fp_wire_send_fds(call->talk.server, FP_CLIENT_STDIN, NULL, 0, &text, 1);
}

/* Returns whether there was anything. */
static bool pass_on(const exchange *call, int stream, int *pipe)
{
    char chunk[1 << 16];
    ssize_t size = *pipe < 0 ? -1 : read(*pipe, chunk, sizeof chunk);
    if (size == 0)
        fp_close(pipe);
    if (size <= 0)
        return false;
    fp_wire_send(call->talk.server, FP_CLIENT_ACTIVITY, NULL, 0);
    if (call->output(call->context, stream, chunk, (size_t)size) == 0)
        return true;
    fp_wire_send(call->talk.server, FP_CLIENT_SIGNAL, &(int32_t){ SIGKILL }, sizeof(int32_t));
    fp_close(pipe);
    return false;
}

/* Until the server says that the command has ended. */
static int relay(exchange *call, fp_message *message)
{
    fp_autoclose int out = fp_take_fd(&message->fds[0]), err = fp_take_fd(&message->fds[1]);
    int status = 0;
    while (status == 0 &&
           (message->type == FP_CLIENT_STREAMS || message->type == FP_CLIENT_STOPPED)) {
        struct pollfd sources[] = { { out, POLLIN },
                                    { err, POLLIN },
                                    { call->talk.server, POLLIN } };
        if (poll(sources, 3, -1) <= 0)
            continue;
        pass_on(call, 1, &out);
        pass_on(call, 2, &err);
        if (sources[2].revents)
            status = fp_conversation_next(&call->talk, message);
    }
    /* A pipe holds this much at most; more would come from a process that was left running. */
    for (int chunks = 0; chunks < 16; chunks++)
        if (pass_on(call, 1, &out) + pass_on(call, 2, &err) == 0)
            break;
    return status;
}

static void converse(exchange *call)
{
    fp_automessage fp_message message = { 0 };
    int status = fp_conversation_open(&call->talk, &message);
    while (status == 0 && message.type != FP_CLIENT_EXIT) {
        if (message.type == FP_CLIENT_STREAMS) {
            status = relay(call, &message);
            continue;
        }
        if (message.type == FP_CLIENT_STDOUT || message.type == FP_CLIENT_STDERR)
            fwrite(message.data, 1, message.size,
                   message.type == FP_CLIENT_STDOUT ? call->answer : call->complaint);
        else if (message.type != FP_CLIENT_STDIN || send_arguments(call) < 0)
            shutdown(call->talk.server, SHUT_WR);
        status = fp_conversation_next(&call->talk, &message);
    }
    if (status < 0)
        fputs(call->talk.problem, call->complaint);
    free(call->talk.problem);
    fp_close(&call->talk.server);
}

/* Returns the envelope; or NULL, and then `*problem` says why. */
static char *exchange_with(const forkpen *pen, const char *tool, exchange call, char **problem)
{
    char *words[MOST_WORDS] = { 0 }, *answer = NULL;
    size_t count = pen->count, answer_size, problem_size;
    memcpy(words, pen->words, count * sizeof *words);
    if (call.output)
        words[count++] = "--stream";
    memcpy(words + count, (const char *[]){ "--", tool, "-" }, 3 * sizeof *words);
    call.talk = (fp_conversation){ words,
                                   { .streams = { FP_STREAM_NULL } },
                                   USUAL_UMASK,
                                   find_server_on_path,
                                   malloc(FP_CLIENT_MAX_MESSAGE) };
    call.answer = open_memstream(&answer, &answer_size);
    call.complaint = open_memstream(problem, &problem_size);
    if (!call.talk.buffer || !call.answer || !call.complaint)
        abort();
    converse(&call);
    fclose(call.answer);
    fclose(call.complaint);
    free(call.talk.buffer);
    (*problem)[strcspn(*problem, "\n")] = '\0';
    if (answer_size > 0 && answer[answer_size - 1] == '\n')
        return answer;
    free(answer);
    return NULL;
}

static char *failure_envelope(const char *problem)
{
    char *envelope;
    size_t size;
    FILE *text = open_memstream(&envelope, &size);
    if (!text)
        abort();
    fputs("{\"ok\":false,\"error\":{\"code\":\"unavailable\",\"message\":\"", text);
    for (const unsigned char *byte = (const unsigned char *)problem; *byte; byte++)
        fprintf(text, *byte < ' ' || *byte > '~' || strchr("\"\\", *byte) ? "\\u%04x" : "%c",
                *byte);
    fputs("\"}}\n", text);
    fclose(text);
    return envelope;
}

char *forkpen_stream(forkpen *pen, const char *tool, const char *arguments, forkpen_output *output,
                     void *context)
{
    char *problem;
    exchange call = { .arguments = arguments ? arguments : "{}",
                      .output = output,
                      .context = context };
    char *envelope = exchange_with(pen, tool, call, &problem);
    if (!envelope)
        envelope = failure_envelope(problem);
    free(problem);
    return envelope;
}

char *forkpen_call(forkpen *pen, const char *tool, const char *arguments)
{
    return forkpen_stream(pen, tool, arguments, NULL, NULL);
}

static void add_word(forkpen *pen, const char *word)
{
    if (!(pen->words[pen->count++] = strdup(word)))
        abort();
}

static void add_option(forkpen *pen, const char *flag, const char *value)
{
    if (value) {
        add_word(pen, flag);
        add_word(pen, value);
    }
}

forkpen *forkpen_connect(const forkpen_options *options, char **error)
{
    const forkpen_options given = options ? *options : (forkpen_options){ 0 };
    forkpen *pen = calloc(1, sizeof *pen);
    if (!pen)
        abort();
    add_word(pen, "call");
    add_option(pen, "-C", given.folder);
    add_option(pen, "--policy", given.policy);
    add_option(pen, "--sandbox", given.sandbox);
    if (given.as_agent)
        add_word(pen, "--agent");

    char *problem,
        *manifest = exchange_with(pen, "manifest", (exchange){ .arguments = "{}" }, &problem);
    if (!manifest) {
        forkpen_close(pen);
        pen = NULL;
    }
    if (!pen && error)
        *error = problem;
    else
        free(problem);
    free(manifest);
    return pen;
}

void forkpen_close(forkpen *pen)
{
    for (size_t i = 0; pen && i < pen->count; i++)
        free(pen->words[i]);
    free(pen);
}
