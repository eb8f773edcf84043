#include "rollout/output/record.h"

enum {
    LONGEST_RECORD = 1 << 30
};

int fp_records_open(fp_lines *lines, const char *path, fp_error *err)
{
    g_autofree char *file = g_build_filename(
        path, g_file_test(path, G_FILE_TEST_IS_DIR) ? FP_TRAJECTORIES : NULL, NULL);
    return fp_lines_open(lines, file, LONGEST_RECORD, err);
}

static json_t *parse_head(const GString *line)
{
    const char *end = strstr(line->str, ",\"messages\":");
    g_autofree char *head =
        end ? g_strdup_printf("%.*s}", (int)(end - line->str), line->str) : NULL;
    json_t *record = head ? json_loads(head, JSON_ALLOW_NUL, NULL) : NULL;
    /* Another program may have written the members in another order. */
    if (record && !(json_object_get(record, "format") && json_object_get(record, "usage")))
        g_clear_pointer(&record, json_decref);
    return record;
}

int fp_record_parse(const fp_lines *lines, bool whole, json_t **record, fp_error *err)
{
    g_autoptr(json_t) parsed = whole || !lines->has_newline ? NULL : parse_head(lines->text);
    if (!parsed)
        parsed = json_loadb(lines->text->str, lines->text->len, JSON_ALLOW_NUL, NULL);
    if (!parsed && !lines->has_newline)
        return 0;
    if (fp_number(parsed, "format", 0) > FP_RECORD_FORMAT)
        return fp_fail(err, FP_UNSUPPORTED, "a newer forkpen wrote these trajectories; upgrade");
    if (fp_number(parsed, "format", 0) != FP_RECORD_FORMAT || !fp_text(parsed, "id") ||
        !fp_text(parsed, "task"))
        return fp_fail(err, FP_CORRUPT, "line %jd of the trajectories is not one; delete that line",
                       (intmax_t)lines->number);
    *record = g_steal_pointer(&parsed);
    return 1;
}

int fp_records_next(fp_lines *lines, bool whole, json_t **record, fp_error *err)
{
    g_clear_pointer(record, json_decref);
    int status = fp_lines_next(lines, err);
    return status > 0 ? fp_record_parse(lines, whole, record, err) : status;
}

int fp_reference_read(fp_reference *reference, const fp_caller *caller, const char *text,
                      fp_error *err)
{
    g_autofree char *path = fp_caller_path(caller, text, err);
    if (!path)
        return -1;
    bool is_whole = g_file_test(path, G_FILE_TEST_EXISTS);
    g_autofree char *run = is_whole ? g_strdup(path) : g_path_get_dirname(path);
    g_autofree char *inside = g_build_filename(run, FP_TRAJECTORIES, NULL);
    bool is_folder = g_file_test(inside, G_FILE_TEST_EXISTS);
    if (!is_folder && !g_file_test(run, G_FILE_TEST_IS_REGULAR))
        return fp_fail(err, FP_NOT_FOUND,
                       "%.400s names no trajectories; write a rollout's folder, or FOLDER/ID",
                       text);
    *reference = (fp_reference){ g_strdup(run), is_folder ? g_strdup(run) : g_path_get_dirname(run),
                                 is_whole ? NULL : g_path_get_basename(path) };
    return 0;
}

void fp_reference_clear(fp_reference *reference)
{
    g_free(reference->path);
    g_free(reference->folder);
    g_free(reference->id);
}

json_t *fp_reference_find(const fp_reference *reference, fp_error *err)
{
    g_auto(fp_lines) lines = { 0 };
    g_autoptr(json_t) head = NULL;
    g_autoptr(json_t) found = NULL;
    int status = fp_records_open(&lines, reference->path, err);
    while (status >= 0 && !(found && reference->id) &&
           (status = fp_records_next(&lines, false, &head, err)) > 0) {
        if (found)
            status = fp_fail(err, FP_INVALID_ARGS,
                             "that run has several trajectories; name one, as in FOLDER/%.200s",
                             fp_text(found, "id"));
        else if (!reference->id || g_str_equal(reference->id, fp_text(head, "id")))
            status = fp_record_parse(&lines, true, &found, err);
    }
    if (status == 0 && !found)
        fp_error_set(err, FP_NOT_FOUND,
                     "there is no trajectory '%.200s'; `forkpen rollout show` lists them",
                     reference->id ? reference->id : "");
    return status < 0 ? NULL : g_steal_pointer(&found);
}

size_t fp_step_position(const json_t *messages, size_t step)
{
    size_t at = 0;
    for (; at < json_array_size(messages); at++)
        if (g_strcmp0(fp_text(json_array_get(messages, at), "role"), "assistant") == 0 &&
            step-- == 0)
            break;
    return at;
}
