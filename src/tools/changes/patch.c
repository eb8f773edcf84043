#include "tools/changes/patch.h"

#include "store/review/diff.h"
#include "tools/changes/review.h"

enum {
    LARGEST_PAGE = 1000,
    LARGEST_TEXT = 1 << 20,
};

const char *const fp_patch_formats[] = { "patch", "name_status", "name_status_z", "stat", NULL };

static bool format_is(const fp_call *call, const char *name)
{
    const char *format = fp_arg_string(call, "format");
    return g_str_equal(format ? format : "patch", name);
}

static int write_text(fp_call *call, const fp_files *files, const GPtrArray *changes, FILE *out,
                      fp_error *err)
{
    if (format_is(call, "stat"))
        return fp_diff_write_stat(files, changes, out, err);
    if (!format_is(call, "patch")) {
        fp_diff_write_names(changes, format_is(call, "name_status_z"), out);
        return 0;
    }
    fp_patch_gaps gaps = { 0 };
    if (fp_diff_write_patch(files, changes, !fp_arg_boolean(call, "no_binary"), out, &gaps, err) <
        0)
        return -1;
    fp_review_note(call, gaps.too_large, "file",
                   "too large for a patch; `forkpen apply` takes any");
    fp_review_note(call, gaps.outdated, "file", "not compared: since changed on the host");
    return 0;
}

/* Keeps one byte more than fits, to show that there was more. */
static ssize_t collect(void *text, const char *bytes, size_t size)
{
    size_t taken = MIN(size, LARGEST_TEXT + 1 - ((GString *)text)->len);
    g_string_append_len(text, bytes, (gssize)taken);
    return taken == size ? (ssize_t)size : 0;
}

static int add_patch(fp_call *call, const fp_files *files, const GPtrArray *page, fp_error *err)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(FILE) out = fopencookie(text, "w", (cookie_io_functions_t){ .write = collect });
    if (!out)
        return fp_fail_errno(err, "collect the patch");
    if (write_text(call, files, page, out, err) < 0)
        return -1;
    fflush(out);
    json_object_set_new(call->result, "truncated", json_boolean(text->len > LARGEST_TEXT));
    return json_object_set_new(call->result, "patch",
                               json_stringn_nocheck(text->str, MIN(text->len, LARGEST_TEXT)));
}

static int add_page(fp_call *call, const fp_files *files, const GPtrArray *shown, fp_error *err)
{
    size_t offset = MIN((size_t)fp_arg_integer(call, "offset", 0), shown->len);
    int64_t asked = fp_arg_integer(call, "limit", LARGEST_PAGE);
    size_t end = MIN(offset + (size_t)CLAMP(asked, 1, LARGEST_PAGE), shown->len);
    g_autoptr(GPtrArray) page = g_ptr_array_new();
    json_t *list = json_array();
    json_object_set_new(call->result, "changed", list);
    for (size_t i = offset; i < end; i++) {
        json_t *entry = fp_review_describe(shown->pdata[i]);
        json_array_append_new(list, entry);
        g_ptr_array_add(page, shown->pdata[i]);
        fp_line_count lines;
        if (!format_is(call, "stat"))
            continue;
        if (fp_diff_count_lines(files, shown->pdata[i], &lines, err) < 0)
            return -1;
        json_object_update_new(entry, json_pack("{s:I, s:I, s:b}", "added", (json_int_t)lines.added,
                                                "removed", (json_int_t)lines.removed, "binary",
                                                lines.binary));
    }
    if (end < shown->len)
        json_object_set_new(call->result, "next_offset", json_integer((json_int_t)end));
    return format_is(call, "patch") ? add_patch(call, files, page, err) : 0;
}

int fp_report_patch(fp_call *call, const fp_files *files, const GPtrArray *shown, fp_error *err)
{
    json_object_set_new(call->result, "total", json_integer(shown->len));
    FILE *stream = call->caller->stream;
    return stream ? write_text(call, files, shown, stream, err) : add_page(call, files, shown, err);
}
