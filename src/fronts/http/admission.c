/* Turns the token that a request shows into its caller. */
#include <openssl/crypto.h>

#include "fronts/http/exchange.h"
#include "fronts/http/strangers.h"

static fp_caller caller_at(const fp_http_request *request, const char *front)
{
    const fp_caller *lender = request->exchange->listener->operator;
    return (fp_caller){ .front = front,
                        .uid = lender->uid,
                        .environment = lender->environment,
                        .umask = lender->umask,
                        .connection = fp_http_socket(request->exchange->connection) };
}

static unsigned conclude(const fp_http_request *request, int admitted, const fp_error *err)
{
    if (admitted < 0)
        return err->code == FP_DENIED ? 401 : 503;
    fp_stranger_left(request->access.caller.connection);
    return 0;
}

unsigned fp_http_admit(fp_http_request *request, const char *front, const char *token,
                       fp_error *err)
{
    fp_caller caller = caller_at(request, front);
    request->exchange->token = token;
    return conclude(request, fp_token_admit(token, &caller, &request->access, err), err);
}

unsigned fp_http_admit_id(fp_http_request *request, const char *front, const char *id,
                          fp_error *err)
{
    fp_caller caller = caller_at(request, front);
    return conclude(request, fp_token_admit_id(id, &caller, &request->access, err), err);
}

void fp_http_admit_administrator(fp_http_request *request, const char *front)
{
    request->access = (fp_access){ .caller = caller_at(request, front) };
    request->access.caller.role = FP_OPERATOR;
}

static bool is_own_token(const fp_http_request *request, const char *token)
{
    const char *own = request->exchange->listener->own_token;
    return own && strlen(token) == strlen(own) && CRYPTO_memcmp(token, own, strlen(own)) == 0;
}

unsigned fp_http_admit_bearer(fp_http_request *request, const char *front, fp_error *err)
{
    static const char scheme[] = "Bearer ";
    const char *header = fp_http_header(request, "Authorization");
    if (!header || g_ascii_strncasecmp(header, scheme, strlen(scheme)) != 0) {
        fp_error_set(err, FP_DENIED,
                     "send a token from `forkpen token create` as `Authorization: Bearer`");
        return 401;
    }
    if (!is_own_token(request, header + strlen(scheme)))
        return fp_http_admit(request, front, header + strlen(scheme), err);
    fp_http_admit_administrator(request, front);
    return conclude(request, 0, err);
}

bool fp_http_token_stands(const fp_http_request *request)
{
    fp_error ignored;
    g_auto(fp_access) again = { 0 };
    const char *id = request->access.caller.token; /* NULL for the listener's own */
    return !id || fp_token_admit_id(id, &request->access.caller, &again, &ignored) == 0;
}
