/* The control plane: the API key, and which endpoint a request is for. */
#include "fronts/e2b/control.h"

#include "fronts/e2b/routes.h"

enum {
    LARGEST_PAGE = 100,
    LARGEST_TOOL_PAGE = 1000,
};

static const fp_e2b_endpoint endpoints[] = {
    { "POST", "/sandboxes", fp_e2b_create },
    { "GET", "/sandboxes", fp_e2b_list },
    { "GET", "/sandboxes/*", fp_e2b_info },
    { "DELETE", "/sandboxes/*", fp_e2b_kill },
    { "POST", "/sandboxes/*/connect", fp_e2b_connect },
    { "POST", "/sandboxes/*/resume", fp_e2b_connect },
    { "POST", "/sandboxes/*/timeout", fp_e2b_set_timeout },
    { "POST", "/sandboxes/*/pause", fp_e2b_pause },
    { "POST", "/sandboxes/*/fork", fp_e2b_fork },
    { "GET", "/sandboxes/*/metrics", fp_e2b_metrics },
    { "PUT", "/sandboxes/*/network", fp_e2b_update_network },
    { "POST", "/sandboxes/*/snapshots", fp_e2b_snapshot },
    { "GET", "/snapshots", fp_e2b_list_snapshots },
    { "GET", "/templates/aliases/*", fp_e2b_find_template },
    { "DELETE", "/templates/*", fp_e2b_remove_snapshot },
    { 0 },
};

json_t *fp_e2b_call_on(fp_http_request *request, const char *tool, const char *sandbox,
                       fp_error *err)
{
    return fp_http_call(request, tool, json_pack("{so}", "sandbox", fp_json_bytes(sandbox)), err);
}

int fp_e2b_do(fp_http_request *request, const char *tool, json_t *args, fp_error *err)
{
    g_autoptr(json_t) result = fp_http_call(request, tool, args, err);
    return result ? 0 : -1;
}

int64_t fp_e2b_page_size(const fp_http_request *request, fp_error *err)
{
    const char *given = fp_http_query(request, "limit");
    int64_t limit = LARGEST_PAGE;
    return given && !g_ascii_string_to_signed(given, 10, 1, LARGEST_PAGE, &limit, NULL)
               ? fp_fail(err, FP_INVALID_ARGS, "limit is from 1 to %d", LARGEST_PAGE)
               : limit;
}

json_t *fp_e2b_all_pages(fp_http_request *request, const char *tool, json_t *args, const char *name,
                         fp_error *err)
{
    g_autoptr(json_t) given = args, all = json_array();
    json_object_set_new(given, "limit", json_integer(LARGEST_TOOL_PAGE));
    for (;;) {
        g_autoptr(json_t) page = fp_http_call(request, tool, json_incref(given), err);
        if (!page)
            return NULL;
        json_array_extend(all, json_object_get(page, name));
        if (json_object_set(given, "offset", json_object_get(page, "next_offset")) < 0)
            return g_steal_pointer(&all);
    }
}

static const char *unversioned(const char *path)
{
    return g_str_has_prefix(path, "/v2/") || g_str_has_prefix(path, "/v3/") ? path + strlen("/v2")
                                                                            : path;
}

static bool claims(const fp_http_request *request)
{
    static const char *const areas[] = { "/sandboxes", "/snapshots", "/templates", "/volume",
                                         "/secrets" };
    for (size_t i = 0; i < G_N_ELEMENTS(areas); i++)
        if (g_str_has_prefix(unversioned(request->path), areas[i]))
            return true;
    return false;
}

static unsigned admit(fp_http_request *request, fp_error *err)
{
    const char *key = fp_http_header(request, "X-API-Key");
    return fp_http_admit(request, FP_E2B_FRONT, key ? key : "", err);
}

static void answer(fp_http_request *request)
{
    fp_error err;
    if (fp_e2b_dispatch(request, unversioned(request->path), endpoints, &err) < 0)
        fp_e2b_refuse(request, fp_e2b_status(&err), &err);
}

const fp_http_route fp_route_e2b_control = { .answer = answer,
                                             .max_body = FP_E2B_MAX_BODY,
                                             .claims = claims,
                                             .admit = admit,
                                             .refuse = fp_e2b_refuse };
