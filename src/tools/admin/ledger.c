#include "ledger/ledger.h"

#include <inttypes.h>
#include <string.h>

#include "base/files.h"
#include "core/dispatch.h"
#include "core/record.h"
#include "ledger/retention.h"
#include "ledger/search.h"
#include "ledger/verify.h"
#include "sandbox/sandbox.h"
#include "tools/tools.h"

enum {
    USUAL_PAGE = 20,
    LARGEST_PAGE = 1000,
    MOST_WORDS = 16,
};

#define TENANT_ARG                                                 \
    {                                                              \
        "tenant", FP_STRING, "The chain of this tenant's own rows" \
    }

static const char *chain_of(const fp_call *call)
{
    return call->caller->tenant ? call->caller->tenant : fp_arg_string(call, "tenant");
}

static int check_tenant(const fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "tenant");
    g_auto(fp_tenant) tenant = { 0 };
    if (name && fp_tenant_find(name, &tenant, err) < 0)
        return -1;
    fp_record_concern(call, name);
    return 0;
}

static int page_size(const fp_call *call, int64_t fallback, int64_t *size, fp_error *err)
{
    *size = fp_arg_integer(call, "limit", fallback);
    if (*size < 1 || *size > LARGEST_PAGE)
        return fp_fail(err, FP_INVALID_ARGS,
                       "a page holds 1 to %d rows; `forkpen ledger export` gives all",
                       LARGEST_PAGE);
    return 0;
}

static int prepend_parsed(void *rows, const fp_row *row, fp_error *err)
{
    g_autoptr(GString) line = g_string_new(NULL);
    fp_row_append_line(line, row, false);
    json_t *parsed = json_loads(line->str, JSON_ALLOW_NUL, NULL);
    if (!parsed) /* Canonical JSON writes reals below 1e21 as integers, too long for jansson's. */
        parsed = json_loads(line->str, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    if (json_array_insert_new(rows, 0, parsed) < 0)
        return fp_fail(err, FP_CORRUPT,
                       "ledger row %" PRId64 " is damaged; see `forkpen ledger verify`",
                       row->link.seq);
    return 0;
}

/* The last member of that name is the entry's own, as those that hold objects sort before it. */
static char *member_of(const fp_row *row, const char *quoted_key)
{
    const char *value = g_strrstr(row->entry->str, quoted_key);
    value = value ? value + strlen(quoted_key) : "";
    return *value == '"' ? g_strndup(value + 1, strcspn(value + 1, "\"")) : g_strdup("");
}

static bool is_wanted(const fp_row *row, const void *context)
{
    const fp_call *call = context;
    const json_t *words = json_object_get(call->args, "search");
    g_autofree char *name = member_of(row, "\"tool\":"), *id = member_of(row, "\"sandbox\":");
    const fp_tool *tool = fp_arg_boolean(call, "no_reads") ? fp_registry_find(name) : NULL;
    if ((tool && tool->effect == FP_READS) ||
        (fp_arg_string(call, "sandbox") && !g_str_equal(id, call->sandbox.text)))
        return false;
    for (size_t i = 0; i < json_array_size(words); i++)
        if (!strcasestr(row->entry->str, json_string_value(json_array_get(words, i))))
            return false;
    return true;
}

static int list(fp_call *call, fp_error *err)
{
    fp_link head;
    int64_t size;
    if (check_tenant(call, err) < 0 || page_size(call, USUAL_PAGE, &size, err) < 0 ||
        fp_ledger_head(chain_of(call), &head, err) < 0)
        return -1;
    if (json_array_size(json_object_get(call->args, "search")) > MOST_WORDS)
        return fp_fail(err, FP_TOO_LARGE, "search for %d texts at most", MOST_WORDS);
    const char *name = fp_arg_string(call, "sandbox");
    g_autoptr(fp_sandbox) sandbox = name ? fp_sandbox_find(name, err) : NULL;
    if (name && !sandbox)
        return -1;
    if (sandbox)
        call->sandbox = sandbox->id;
    fp_ledger_search search = { MIN(fp_arg_integer(call, "offset", head.seq), head.seq),
                                (size_t)size, is_wanted, call, chain_of(call) };
    json_t *rows = json_array();
    json_object_set_new(call->result, "rows", rows);
    if (fp_ledger_find(&search, prepend_parsed, rows, err) < 0)
        return -1;
    if (search.last >= MAX(fp_ledger_first(chain_of(call), err), 1))
        json_object_set_new(call->result, "next_offset", json_integer(search.last));
    return 0;
}

static const fp_arg list_args[] = {
    { "offset", FP_INTEGER, "The number of the page's last row; by default the newest",
      .for_tenants = true },
    { "limit", FP_INTEGER, "How many rows: 20 by default, 1000 at most", .for_tenants = true },
    { "search", FP_STRINGS, "Only rows whose JSON holds each of these texts, in any ASCII case",
      .for_tenants = true },
    { "sandbox", FP_STRING, "Only the calls that acted in this sandbox", .for_tenants = true },
    { "no_reads", FP_BOOLEAN, "Leave out the calls of tools that only read", .for_tenants = true },
    TENANT_ARG,
    { 0 },
};

const fp_tool fp_tool_ledger_list = {
    .name = "ledger_list",
    .help = "Read a page of the ledger's rows. Pages go back in time, each by 20,000 rows at most.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_READS,
    .args = list_args,
    .run = list,
    .result_is_secret = true, /* a copy of rows would outlast their erasure */
};

typedef struct {
    int64_t head;
    int64_t count;
    GString *text;
    FILE *stream; /* if set, it takes the text line by line */
} export_state;

static int export_row(void *context, const fp_row *row, fp_error *err)
{
    export_state *state = context;
    fp_row_append_line(state->text, row, row->link.seq == state->head);
    state->count++;
    if (!state->stream)
        return 0;
    if (fwrite(state->text->str, state->text->len, 1, state->stream) != 1)
        return fp_fail_errno(err, "write the export");
    g_string_truncate(state->text, 0);
    return 0;
}

static int export(fp_call *call, fp_error *err)
{
    fp_link head;
    G_GNUC_UNUSED g_autoptr(GRWLockReaderLocker) paused = fp_retention_pause();
    int64_t size, dropped = fp_ledger_first(chain_of(call), err) - 1;
    int64_t offset = MAX(fp_arg_integer(call, "offset", 0), dropped);
    if (check_tenant(call, err) < 0 || page_size(call, LARGEST_PAGE, &size, err) < 0 ||
        fp_ledger_head(chain_of(call), &head, err) < 0)
        return -1;
    g_autoptr(GString) text = g_string_new(NULL);
    export_state state = { .head = head.seq, .text = text, .stream = call->caller->stream };
    int64_t last = state.stream ? head.seq : MIN(offset + size, head.seq);
    if (fp_ledger_read(chain_of(call), offset + 1, last, export_row, &state, err) < 0)
        return -1;
    json_object_set_new(call->result, "rows", json_integer(state.count));
    if (!state.stream)
        json_object_set_new(call->result, "data", json_stringn_nocheck(text->str, text->len));
    if (last < head.seq)
        json_object_set_new(call->result, "next_offset", json_integer(last));
    return 0;
}

static const fp_arg export_args[] = {
    { "offset", FP_INTEGER, "How many rows to skip", .for_tenants = true },
    { "limit", FP_INTEGER, "How many rows: 1000 by default and at most", .for_tenants = true },
    TENANT_ARG,
    { 0 },
};

const fp_tool fp_tool_ledger_export = {
    .name = "ledger_export",
    .help = "Read the ledger as JSON Lines, oldest first. The pages' `data`, joined, is an export.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_READS,
    .args = export_args,
    .run = export,
    .result_is_secret = true,
};

static int verify_file(const fp_caller *caller, const char *file, fp_ledger_verdict *verdict,
                       fp_error *err)
{
    if (caller->input)
        return fp_ledger_verify_export(caller->input, verdict, err);
    g_autofree char *path = fp_caller_path(caller, file, err);
    if (!path)
        return -1;
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fp_fail(err, FP_INVALID_ARGS,
                       "%s is not a regular file; pipe it to `forkpen ledger verify -`", file);
    g_autoptr(FILE) input = fopen(path, "re");
    if (!input)
        return fp_fail_errno(err, "open %s", file);
    return fp_ledger_verify_export(input, verdict, err);
}

static int verify(fp_call *call, fp_error *err)
{
    const char *file = fp_arg_string(call, "file");
    fp_ledger_verdict verdict = { fp_arg_string(call, "anchor"), chain_of(call) };
    if (check_tenant(call, err) < 0)
        return -1;
    if (verdict.anchor && strlen(verdict.anchor) != sizeof verdict.head.hash.text - 1)
        return fp_fail(err, FP_INVALID_ARGS, "an anchor is a row's whole hash: 64 hex digits");
    int status =
        file ? verify_file(call->caller, file, &verdict, err) : fp_ledger_verify(&verdict, err);
    if (verdict.fault) {
        json_object_set_new(call->details, "row", json_integer(verdict.bad_row));
        json_object_set_new(call->details, "fault", json_string(verdict.fault));
    }
    json_object_set_new(call->result, "rows", json_integer(verdict.head.seq));
    if (verdict.dropped)
        json_object_set_new(call->result, "dropped", json_integer(verdict.dropped));
    if (verdict.erased)
        json_object_set_new(call->result, "erased", json_integer(verdict.erased));
    json_object_set_new(call->result, "head", json_string(verdict.head.hash.text));
    return status;
}

static const fp_arg verify_args[] = {
    { "file", FP_STRING, "An export on the host; by default the ledger itself" },
    { "anchor", FP_STRING, "A row's hash, noted earlier, that must be in the chain",
      .for_tenants = true },
    TENANT_ARG,
    { 0 },
};

const fp_tool fp_tool_ledger_verify = {
    .name = "ledger_verify",
    .help = "Check the hash chain. A broken one is the error `corrupt`, with `row` and `fault`.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_READS,
    .args = verify_args,
    .run = verify,
};
