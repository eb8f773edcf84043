/* Searching the web through the engine that the administrator chose. */
#include <cmark.h>

#include "history/query.h"
#include "net/io/http.h"
#include "tools/service.h"
#include "tools/tools.h"

#define BRAVE_URL "https://api.search.brave.com/res/v1/web/search"
#define HOW_TO_CONFIGURE                                                                   \
    "the administrator can configure one with `forkpen search set searxng --url URL`, or " \
    "`forkpen search set brave --secret NAME`"

enum {
    TIMEOUT_S = 30,
    DEFAULT_RESULTS = 10,
    /* Brave's limits, which suit both. */
    MOST_RESULTS = 20,
    LONGEST_QUERY = 400,
    LAST_PAGE = 10,
};

typedef struct {
    char *url, *secret;
    bool is_brave, from_inside;
} engine;

static void engine_clear(engine *chosen)
{
    g_free(chosen->url);
    g_free(chosen->secret);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(engine, engine_clear)

static fp_service service_at(const char *url, const char *secret, bool is_brave)
{
    return (fp_service){ is_brave ? "Brave Search" : "SearXNG", url, secret,
                         is_brave ? "X-Subscription-Token: " : "Authorization: Bearer ",
                         TIMEOUT_S };
}

static int find_engine(const fp_caller *caller, engine *chosen, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err, "SELECT kind, url, secret, from_inside FROM search_engine WHERE for_tenants >= ?", "f",
        caller->tenant != NULL);
    int found = query ? fp_query_step(query, err) : -1;
    if (found <= 0)
        return found < 0 ? -1
                         : fp_fail(err, FP_UNAVAILABLE,
                                   "no search engine is configured; " HOW_TO_CONFIGURE "%s",
                                   caller->tenant ? ", with --for-tenants" : "");
    *chosen =
        (engine){ g_strdup(fp_query_text(query, 1)), g_strdup(fp_query_text(query, 2)),
                  g_str_equal(fp_query_text(query, 0), "brave"), sqlite3_column_int(query, 3) };
    return 0;
}

/* An instance's front page only redirects a query, and no redirect is followed. */
static char *search_page_of(const char *url)
{
    fp_error ignored;
    fp_url parsed;
    bool is_front = fp_url_parse(url, &parsed, &ignored) == 0 &&
                    (!*parsed.rest || g_str_equal(parsed.rest, "/"));
    return g_strconcat(url, !is_front ? NULL : *parsed.rest ? "search" : "/search", NULL);
}

static char *address_of(const engine *chosen, const char *query, int64_t count, int64_t page)
{
    g_autofree char *escaped = g_uri_escape_string(query, NULL, FALSE);
    char joint = strchr(chosen->url, '?') ? '&' : '?';
    return chosen->is_brave
               ? g_strdup_printf("%s%cq=%s&count=%d&offset=%d&text_decorations=false", chosen->url,
                                 joint, escaped, (int)count, (int)page - 1)
               : g_strdup_printf("%s%cq=%s&format=json&pageno=%d", chosen->url, joint, escaped,
                                 (int)page);
}

static int check_status(const fp_service *service, bool is_brave, int status, fp_error *err)
{
    const char *advice = status == 429 ? "wait, and search less often"
                         : status == 403 && !is_brave
                             ? "add json to search.formats in its settings.yml"
                         : is_brave && (status == 401 || status == 422)
                             ? "check the key, and that the query has at most 50 words"
                             : "check its URL";
    return status == 200
               ? 0
               : fp_fail(err, FP_UNAVAILABLE, "%s answered %d; %s", service->name, status, advice);
}

static const char *text_in(const json_t *hit, const char *key)
{
    const char *text = json_string_value(json_object_get(hit, key));
    return text ? text : "";
}

/* Markdown has the same character references as HTML, and cmark their table. */
static gboolean append_unmarked(const GMatchInfo *match, GString *out, G_GNUC_UNUSED void *data)
{
    g_autofree char *markup = g_match_info_fetch(match, 0);
    if (*markup == '<')
        return FALSE;
    cmark_node *document = cmark_parse_document(markup, strlen(markup), CMARK_OPT_DEFAULT);
    cmark_node *paragraph = cmark_node_first_child(document);
    for (cmark_node *text = cmark_node_first_child(paragraph); text; text = cmark_node_next(text))
        g_string_append(out, cmark_node_get_literal(text));
    cmark_node_free(document);
    return FALSE;
}

/* Of tags, only Brave's highlighting goes: another may be a page's own text, as in Vec<T>. */
static json_t *plain_text(const char *text, bool is_html)
{
    if (!is_html)
        return json_string(text);
    g_autoptr(GRegex) markup = g_regex_new("</?strong>|&#?[[:alnum:]]+;", G_REGEX_RAW, 0, NULL);
    g_autofree char *plain =
        g_regex_replace_eval(markup, text, -1, 0, 0, append_unmarked, NULL, NULL);
    return fp_json_bytes(plain);
}

static int report(fp_call *call, const json_t *answer, bool is_brave, size_t count, fp_error *err)
{
    const json_t *hits =
        json_object_get(is_brave ? json_object_get(answer, "web") : answer, "results");
    /* Brave leaves `web` out when it found nothing. */
    if (!json_is_array(hits) && !(is_brave && g_str_equal(text_in(answer, "type"), "search")))
        return fp_fail(err, FP_UNAVAILABLE,
                       "the answer holds no search results; check the engine's URL");
    if (json_array_size(hits) == 0 &&
        json_array_size(json_object_get(answer, "unresponsive_engines")) > 0)
        return fp_fail(err, FP_UNAVAILABLE,
                       "SearXNG found nothing, and some of its engines failed; try again later");
    json_t *results = json_array();
    for (size_t i = 0; i < json_array_size(hits) && json_array_size(results) < count; i++) {
        const json_t *hit = json_array_get(hits, i);
        const char *snippet = text_in(hit, is_brave ? "description" : "content");
        if (*text_in(hit, "url"))
            json_array_append_new(results, json_pack("{so ss so}", "title",
                                                     plain_text(text_in(hit, "title"), is_brave),
                                                     "url", text_in(hit, "url"), "snippet",
                                                     plain_text(snippet, is_brave)));
    }
    return json_object_set_new(call->result, "results", results);
}

static int search(fp_call *call, fp_error *err)
{
    g_autofree char *query = g_strstrip(g_utf8_make_valid(fp_arg_string(call, "query"), -1));
    int64_t count = fp_arg_integer(call, "count", DEFAULT_RESULTS),
            page = fp_arg_integer(call, "page", 1);
    if (!*query || g_utf8_strlen(query, -1) > LONGEST_QUERY)
        return fp_fail(err, FP_INVALID_ARGS, "query must have 1 to %d characters", LONGEST_QUERY);
    if (count < 1 || count > MOST_RESULTS || page < 1 || page > LAST_PAGE)
        return fp_fail(err, FP_INVALID_ARGS, "count must be from 1 to %d, and page from 1 to %d",
                       MOST_RESULTS, LAST_PAGE);
    g_auto(engine) chosen = { 0 };
    if (find_engine(call->caller, &chosen, err) < 0)
        return -1;
    g_autofree char *url = address_of(&chosen, query, count, page);
    fp_service service = service_at(url, chosen.secret, chosen.is_brave);
    service.from_inside = chosen.from_inside;
    g_autoptr(json_t) answer = NULL;
    int status = fp_service_ask(call, &service, NULL, &answer, err);
    return status < 0 || check_status(&service, chosen.is_brave, status, err) < 0
               ? -1
               : report(call, answer, chosen.is_brave, (size_t)count, err);
}

const fp_tool fp_tool_web_search = {
    .name = "web_search",
    .help = "Search the web, and get each result's title, URL and snippet.",
    .effect = FP_READS,
    .family = FP_FAMILY_NETWORK,
    .keeps_to_scope = true,
    .args =
        (const fp_arg[]){
            { "query", FP_STRING, "Up to 400 characters", .required = true },
            { "count", FP_INTEGER, "How many results: 10, up to 20" },
            { "page", FP_INTEGER, "From 1 to 10" },
            { "sandbox", FP_STRING, "The sandbox whose policy applies" },
            { 0 },
        },
    .run = search,
};

static int set(fp_call *call, fp_error *err)
{
    const char *kind = fp_arg_string(call, "kind"), *secret = fp_arg_string(call, "secret");
    bool is_brave = g_str_equal(kind, "brave");
    const char *url = fp_arg_string(call, "url");
    if (g_str_equal(kind, "none"))
        return fp_call_require_started(call, err) < 0
                   ? -1
                   : fp_execute(err, "DELETE FROM search_engine", "");
    if (is_brave ? !secret : !url)
        return fp_fail(
            err, FP_MISSING_ARGS, "%s",
            is_brave
                ? "brave needs its key: store it with `forkpen secret set`, and name it as secret"
                : "searxng needs the url of an instance");
    g_autofree char *page = is_brave ? g_strdup(url ? url : BRAVE_URL) : search_page_of(url);
    url = page;
    fp_service service = service_at(url, secret, is_brave);
    if (fp_service_check(&service, err) < 0 || fp_call_require_started(call, err) < 0 ||
        fp_execute(err, "INSERT OR REPLACE INTO search_engine VALUES (1, ?, ?, ?, ?, ?)", "tttff",
                   kind, url, secret, fp_arg_boolean(call, "for_tenants"),
                   fp_arg_boolean(call, "from_inside")) < 0)
        return -1;
    return json_object_update_new(call->result,
                                  json_pack("{ss so}", "kind", kind, "url", fp_json_bytes(url)));
}

const fp_tool fp_tool_search_set = {
    .name = "search_set",
    .help = "Choose the engine behind web_search.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            { "kind", FP_STRING, "searxng, brave, or none", .required = true,
              .choices = (const char *const[]){ "searxng", "brave", "none", NULL } },
            { "url", FP_STRING, "Of a SearXNG instance, or in place of Brave's own" },
            { "secret", FP_STRING, "A stored secret: Brave's key, or a bearer token for SearXNG" },
            { "for_tenants", FP_BOOLEAN, "Let tenants search too" },
            { "from_inside", FP_BOOLEAN, "Let code in any sandbox search, and so send data out" },
            { 0 },
        },
    .run = set,
};
