/* Serves the dashboard's files. They need no token, since they hold no data. */
#include "fronts/dashboard/assets.h"
#include "fronts/http/routes.h"

/* With trusted types required and none allowed, the browser itself refuses innerHTML and eval. */
static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *type_of(const char *name)
{
    return g_str_has_suffix(name, ".js")    ? "text/javascript; charset=utf-8"
           : g_str_has_suffix(name, ".css") ? "text/css; charset=utf-8"
           : g_str_has_suffix(name, ".svg") ? "image/svg+xml"
                                            : "text/html; charset=utf-8";
}

static void send_asset(fp_http_request *request, const char *name)
{
    const fp_asset *asset = fp_assets;
    while (asset->name && !g_str_equal(asset->name, name))
        asset++;
    if (!asset->name) {
        fp_error err;
        fp_error_set(&err, FP_NOT_FOUND, "the dashboard has no such file");
        fp_http_refuse(request, 404, &err);
        return;
    }
    fp_http_reply(request, 200, type_of(name), asset->text, strlen(asset->text));
    fp_http_set_header(request, "Content-Security-Policy", policy);
    fp_http_set_header(request, "Cross-Origin-Opener-Policy", "same-origin");
    fp_http_set_header(request, "Cross-Origin-Resource-Policy", "same-origin");
}

static void send_page(fp_http_request *request)
{
    send_asset(request, "index.html");
}

static void send_part(fp_http_request *request)
{
    send_asset(request, request->rest);
}

const fp_http_route fp_route_page = { "GET", "/", send_page, .is_public = true };
const fp_http_route fp_route_page_parts = { "GET", "/web/*", send_part, .is_public = true };
