#include <string.h>
#include <sys/stat.h>

#include "tools/files/rules.h"
#include "tools/files/status.h"
#include "tools/tools.h"

enum {
    DEFAULT_ENTRIES = 1000,
    DEFAULT_MATCHES = 100,
    MOST_PER_PAGE = 10000,
    MOST_CONTEXT = 20,
    LARGEST_PAGE = 1 << 20, /* bytes, after which a page ends early */
};

typedef struct {
    const fp_file_session *session;
    fp_find_request request;
    json_t *items;
    json_t *before; /* the lines that lead up to the next match */
    size_t bytes;
} page;

static bool is_search(const fp_call *call)
{
    return call->tool == &fp_tool_codebase_search;
}

static const char *text_of(const fp_call *call, const char *name)
{
    const char *text = fp_arg_string(call, name);
    return text ? text : "";
}

static fp_find_request request_of(const fp_call *call)
{
    bool searches = is_search(call), files_only = fp_arg_boolean(call, "files_only");
    return (fp_find_request){
        .offset = fp_arg_integer(call, "offset", 0),
        .limit = fp_arg_integer(call, "limit", searches ? DEFAULT_MATCHES : DEFAULT_ENTRIES),
        .ignored = fp_arg_boolean(call, "ignored"),
        .depth = fp_arg_integer(call, "depth", !searches && !*text_of(call, "glob")),
        .literal = fp_arg_boolean(call, "literal"),
        .ignore_case = fp_arg_boolean(call, "ignore_case"),
        .context = files_only ? 0 : fp_arg_integer(call, "context", 0),
        .files_only = files_only,
    };
}

/* As JSON a page is a few times the size of its frames. */
static size_t page_bytes(const fp_call *call)
{
    return call->response_bytes > 0 ? MIN(call->response_bytes / 4, LARGEST_PAGE) : LARGEST_PAGE;
}

static int add_entry(page *found, const fp_frame *frame, fp_error *err)
{
    fp_entry_frame entry;
    const char *strings[2];
    if (fp_frame_open(frame, FP_FRAME_ENTRY, &entry, sizeof entry, strings, 2, err) < 0)
        return -1;
    mode_t mode = (mode_t)entry.mode;
    json_array_append_new(
        found->items, json_pack("{s:o, s:s, s:o*, s:o*, s:o*, s:o*}", "path",
                                fp_json_bytes(strings[0]), "type", fp_file_type_name(mode), "size",
                                S_ISREG(mode) ? json_integer(fp_plausible(entry.size)) : NULL,
                                "executable", S_ISREG(mode) && mode & S_IXUSR ? json_true() : NULL,
                                "target", S_ISLNK(mode) ? fp_json_bytes(strings[1]) : NULL,
                                "ignored", entry.ignored ? json_true() : NULL));
    return 0;
}

static void add_match(page *found, const fp_line_frame *line, const char *path, const char *text)
{
    json_t *match = json_pack("{s:o, s:I, s:o, s:o*}", "path", fp_json_bytes(path), "line",
                              (json_int_t)fp_plausible(line->number), "text", fp_json_bytes(text),
                              "cut", line->cut ? json_true() : NULL);
    if (found->request.context > 0)
        json_object_update_new(
            match, json_pack("{s:o, s:[]}", "before", json_copy(found->before), "after"));
    json_array_clear(found->before);
    json_array_append_new(found->items, match);
}

static json_t *lines_after(const page *found)
{
    size_t count = json_array_size(found->items);
    return count ? json_object_get(json_array_get(found->items, count - 1), "after") : NULL;
}

static int add_line(page *found, const fp_frame *frame, fp_error *err)
{
    fp_line_frame line;
    const char *strings[2];
    if (fp_frame_open(frame, FP_FRAME_LINE, &line, sizeof line, strings, 2, err) < 0 ||
        strlen(strings[1]) > FP_LONGEST_LINE)
        return fp_fail_garbled(err);
    json_t *context = line.kind == FP_LINE_BEFORE ? found->before : lines_after(found);
    if (line.kind == FP_LINE_MATCH)
        add_match(found, &line, strings[0], strings[1]);
    else if (context && (int64_t)json_array_size(context) < found->request.context)
        json_array_append_new(context, fp_json_bytes(strings[1]));
    else
        return fp_fail_garbled(err);
    return 0;
}

/* Paths that policy restricts have had their place in the page, and only now leave it. */
static int end_page(const page *found, bool more)
{
    json_t *result = found->session->call->result, *item;
    json_t *admitted = json_array();
    size_t index;
    json_array_foreach (found->items, index, item)
        if (fp_file_rules_admit(found->session, json_string_value(json_object_get(item, "path"))))
            json_array_append(admitted, item);
    size_t count = json_array_size(found->items);
    json_object_set_new(result, is_search(found->session->call) ? "matches" : "entries", admitted);
    json_object_set_new(result, "truncated", json_boolean(more));
    if (more)
        json_object_set_new(result, "next_offset",
                            json_integer(found->request.offset + (int64_t)count));
    return 0;
}

static int finish(const page *found, const fp_frame *frame, fp_error *err)
{
    fp_find_done done;
    const char *first;
    if (fp_frame_open(frame, FP_FRAME_DONE, &done, sizeof done, &first, 1, err) < 0)
        return -1;
    if (done.unreadable > 0)
        json_object_set_new(found->session->call->result, "unreadable",
                            json_pack("{s:I, s:o}", "count",
                                      (json_int_t)fp_plausible(done.unreadable), "first",
                                      fp_json_bytes(first)));
    return end_page(found, done.more);
}

static int talk(fp_file_session *session, fp_error *err)
{
    const fp_call *call = session->call;
    g_autoptr(json_t) items = json_array();
    g_autoptr(json_t) before = json_array();
    page found = { session, request_of(call), items, before };
    g_autofree char *path = fp_file_session_path(session, "path");
    if (fp_link_send(session->link, is_search(call) ? FP_FRAME_SEARCH : FP_FRAME_LIST,
                     &found.request, sizeof found.request,
                     FP_FRAME_STRINGS(path, text_of(call, "glob"), text_of(call, "exclude"),
                                      text_of(call, "pattern")),
                     err) < 0)
        return -1;
    for (fp_frame frame; fp_link_receive(session->link, &frame, err) == 0;) {
        if (frame.type == FP_FRAME_DONE)
            return finish(&found, &frame, err);
        if ((is_search(call) ? add_line : add_entry)(&found, &frame, err) < 0)
            return -1;
        /* The last item may lack its context, so it opens the next page. */
        size_t count = json_array_size(found.items);
        found.bytes += frame.size;
        if (count > 1 && (found.bytes > page_bytes(call) || (int64_t)count > found.request.limit)) {
            json_array_remove(found.items, count - 1);
            return end_page(&found, true);
        }
    }
    return -1;
}

static int find(fp_call *call, fp_error *err)
{
    fp_find_request request = request_of(call);
    const char *pattern = fp_arg_string(call, "pattern");
    if (request.limit == 0 || request.limit > MOST_PER_PAGE)
        return fp_fail(err, FP_INVALID_ARGS, "limit must be from 1 to %d; go on from next_offset",
                       MOST_PER_PAGE);
    if (request.context > MOST_CONTEXT)
        return fp_fail(err, FP_TOO_LARGE, "context may be %d at most; read_file gives more",
                       MOST_CONTEXT);
    if (pattern && (!*pattern || strchr(pattern, '\n')))
        return fp_fail(err, FP_INVALID_ARGS,
                       "pattern must be one line that is not empty; each line is matched alone");
    return fp_file_call(call, NULL, talk, err);
}

/* clang-format off */
#define FIND_ARGS                                                                                 \
    { "path", FP_STRING, "The folder or file to look in; by default the project",                 \
      .means = FP_IS_READ_PATH },                                                                 \
    { "glob", FP_STRING, "Only paths that match, such as *.py, src/**/*.c or *.{js,ts}" },        \
    { "exclude", FP_STRING, "A glob for files and folders to leave out" },                        \
    { "ignored", FP_BOOLEAN, "Also look in what .gitignore names" },                              \
    { "offset", FP_INTEGER, "How many results to skip: the next_offset of the page before" }
/* clang-format on */

static const fp_arg list_args[] = {
    FIND_ARGS,
    { "limit", FP_INTEGER, "The most entries to return: 1,000, up to 10,000" },
    { "depth", FP_INTEGER, "How many levels to list; 0 for all. By default 1, or all with a glob" },
    { 0 },
};

const fp_tool fp_tool_list_files = {
    .name = "list_files",
    .help = "List a folder, or with a glob find files by name at any depth. Sorted by path.",
    .effect = FP_READS,
    .args = list_args,
    .shared_args = fp_file_args,
    .run = find,
    .family = FP_FAMILY_READS,
};

static const fp_arg search_args[] = {
    { "pattern", FP_STRING, "A Perl-compatible regular expression, matched against each line",
      .required = true },
    { "literal", FP_BOOLEAN, "Take pattern as plain text" },
    { "ignore_case", FP_BOOLEAN, "Match upper and lower case alike" },
    { "context", FP_INTEGER, "How many lines to add before and after each match, up to 20" },
    { "files_only", FP_BOOLEAN, "Return only each file's first match" },
    FIND_ARGS,
    { "limit", FP_INTEGER, "The most matches to return: 100, up to 10,000" },
    { 0 },
};

const fp_tool fp_tool_codebase_search = {
    .name = "codebase_search",
    .help = "Find the lines that match a pattern, sorted by path. Skips binary files, .git and "
            "what .gitignore names.",
    .effect = FP_READS,
    .args = search_args,
    .shared_args = fp_file_args,
    .run = find,
    .family = FP_FAMILY_READS,
};
