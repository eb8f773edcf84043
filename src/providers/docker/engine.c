#include "providers/docker/engine.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/stopping.h"
#include "base/text.h"
#include "providers/provider.h"

#define USUAL_SOCKET "/var/run/docker.sock"
#define UNIX_SCHEME "unix://"
#define NEWEST_API "1.56"

enum {
    TIMEOUT_S = 60,
    LONGEST_STALL_S = 600,
    LAST_WORDS = 400,
};

static char *socket_in(const json_t *config, fp_error *err)
{
    const char *given = fp_provider_setting(config, "socket");
    const char *path = !given || !*given                      ? USUAL_SOCKET
                       : g_str_has_prefix(given, UNIX_SCHEME) ? given + strlen(UNIX_SCHEME)
                                                              : given;
    if (*path == '/')
        return g_strdup(path);
    fp_error_set(err, FP_UNSUPPORTED,
                 "the docker provider reaches an engine only through a unix socket, which %.200s "
                 "is not; forward one with `ssh -L`",
                 given);
    return NULL;
}

static int explain_unreachable(const char *socket, fp_error *err)
{
    if (access(socket, R_OK | W_OK) < 0 && errno == EACCES)
        return fp_fail(err, FP_DENIED,
                       "you may not use " FP_DOCKER_SHOWN " at %s; join its group, "
                       "or run a rootless engine",
                       socket);
    return fp_fail(err, FP_UNAVAILABLE,
                   FP_DOCKER_SHOWN " at %s cannot be reached; start it, or "
                                   "name its socket in DOCKER_HOST",
                   socket);
}

long fp_engine_send(const fp_engine *engine, fp_http_request request, const char *action,
                    fp_http_reply *reply, fp_error *err)
{
    g_auto(fp_http_reply) own = { 0 };
    g_autofree char *url = g_strconcat("http://docker", engine->prefix, request.url, NULL);
    reply = reply ? reply : &own;
    request.service = FP_DOCKER_SHOWN;
    request.url = url;
    request.unix_socket = engine->socket;
    request.timeout_s = request.stall_s > 0 ? 0 : TIMEOUT_S;
    if (fp_http_send(NULL, &request, reply, err) < 0)
        return reply->may_have_arrived ? fp_fail_prefix(err, "cannot %s", action)
                                       : explain_unreachable(engine->socket, err);
    if (fp_http_succeeded(reply))
        return reply->status;
    g_autoptr(json_t) body = json_loadb(reply->body->str, reply->body->len, 0, NULL);
    const char *message = json_string_value(json_object_get(body, "message"));
    g_autofree char *words = fp_printable(message ? message : "no reason given");
    fp_error_set(err,
                 reply->status == 400   ? FP_INVALID_ARGS
                 : reply->status == 404 ? FP_NOT_FOUND
                                        : FP_UNAVAILABLE,
                 "cannot %s: " FP_DOCKER_SHOWN " answered %ld, %.600s", action, reply->status,
                 words);
    return reply->status;
}

/* No one version suits all: Docker 20.10 ends at 1.41, and 29.0 starts at 1.44. */
int fp_engine_open(const json_t *config, fp_engine *engine, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    *engine = (fp_engine){ socket_in(config, err) };
    if (!engine->socket || fp_engine_send(engine, (fp_http_request){ .url = "/_ping" },
                                          "ask for the engine's version", &reply, err) /
                                   100 !=
                               2)
        return -1;
    const char *newest = g_hash_table_lookup(reply.headers, "api-version");
    bool is_older = newest && g_regex_match_simple("^1[.][0-9]+\\z", newest, G_REGEX_RAW, 0) &&
                    strverscmp(newest, NEWEST_API) < 0;
    g_snprintf(engine->prefix, sizeof engine->prefix, "/v%s", is_older ? newest : NEWEST_API);
    return 0;
}

json_t *fp_engine_ask(const fp_engine *engine, fp_http_request request, const char *action,
                      fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    if (fp_engine_send(engine, request, action, &reply, err) / 100 != 2)
        return NULL;
    g_autoptr(json_t) body =
        json_loadb(reply.body->str, reply.body->len, JSON_DECODE_INT_AS_REAL, NULL);
    if (json_is_object(body))
        return g_steal_pointer(&body);
    fp_error_set(err, FP_UNAVAILABLE, "cannot %s: what listens at %s is no Docker engine", action,
                 engine->socket);
    return NULL;
}

static bool is_stopping(G_GNUC_UNUSED void *context)
{
    return poll(&(struct pollfd){ fp_stopping_fd(), POLLIN }, 1, 0) > 0;
}

int fp_engine_follow(const fp_engine *engine, fp_http_request request, const char *action,
                     fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    request.stall_s = LONGEST_STALL_S;
    request.is_cancelled = is_stopping;
    if (fp_engine_send(engine, request, action, &reply, err) / 100 != 2)
        return -1;
    g_autoptr(GString) output = g_string_new(NULL);
    g_auto(GStrv) lines = g_strsplit(reply.body->str, "\n", 0);
    for (char **line = lines; *line; line++) {
        g_autoptr(json_t) news = json_loads(*line, 0, NULL);
        const char *printed = json_string_value(json_object_get(news, "stream"));
        const char *error =
            json_string_value(json_object_get(json_object_get(news, "errorDetail"), "message"));
        g_string_append(output, printed ? printed : "");
        if (!error)
            continue;
        /* The engine's colours. */
        g_string_replace(output, "\033[91m", "", 0);
        g_string_replace(output, "\033[0m", "", 0);
        g_string_erase(output, 0, MAX((gssize)output->len - LAST_WORDS, 0));
        g_autofree char *words =
            fp_printable(g_strdelimit(g_string_append(output, error)->str, "\n", ' '));
        return fp_fail(err, FP_UNAVAILABLE, "cannot %s: %.800s", action, words);
    }
    return 0;
}

static ssize_t read_file(void *file, void *buffer, size_t size)
{
    return read(*(int *)file, buffer, size);
}

void fp_engine_enclose(fp_http_request *request, int *file)
{
    static const char *const headers[] = { "Content-Type: application/x-tar", NULL };
    request->headers = headers;
    request->body_size = lseek(*file, 0, SEEK_END);
    request->read = read_file;
    request->context = file;
    lseek(*file, 0, SEEK_SET);
}
