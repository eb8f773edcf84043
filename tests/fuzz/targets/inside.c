/* What the programs that run inside a sandbox read there. */
#include "fuzz.h"
#include "inside/globs.h"
#include "inside/requests.h"
#include "inside/scanner.h"
#include "lora/adapter.h"
#include "lora/numbers.h"

FUZZ(search)
{
    uint8_t options = take_byte();
    fp_find_request request = { .literal = options & 1, .ignore_case = options & 2 };
    /* A pattern's own cost is PCRE2's, and the sandbox's to bear. */
    const char *expression =
        (const char *[]){ "a.c$", "^", "\\bé+", "(?<!a)b", "a\\s*b" }[options / 4 % 5];
    g_autoptr(fp_pattern) pattern = fp_pattern_new(expression, &request, fuzz_err);
    g_autoptr(fp_scanner) scanner = fp_scanner_new(pattern);
    g_autofree char *path = g_build_filename(work_path(), "file", NULL);
    fuzz_bytes content = take_rest();
    fp_span text;
    write_work_file("file", content.data, content.size);
    MUST(fp_scanner_open(scanner, path, &text) == 0);
    const char *last = NULL;
    for (fp_hit hit; fp_scanner_next(scanner, &hit) > 0; last = hit.line)
        MUST((last ? hit.line > last : hit.line >= text.start) && hit.line <= hit.at &&
             hit.at <= text.end);
    return last;
}

SEEDS(search)
{
    SEED("\2\xef\xbb\xbf"
         "abc\r\nA\xff"
         "C\na\n b");
    SEED_BYTES("\20\xff\xfe"
               "a\0\n\0b\0");
}

FUZZ(globs)
{
    g_autoptr(GPtrArray) globs = g_ptr_array_new_with_free_func(g_free);
    const char *glob = take_text(), *path = take_text();
    return succeeded(fp_globs_add(globs, glob, "/work", fuzz_err) == 0) && strlen(path) < 256 &&
           fp_globs_match(globs, path);
}

SEEDS(globs)
{
    SEED("./{src,t{a,\\}}}/**/*.{c,[h-k]}", "src/a/b.c");
}

/* The input is the configuration, the header of the weights, and their bytes. */
FUZZ(lora_adapter)
{
    const char *config = take_text(), *header = take_text();
    uint64_t length = *header == '{' ? strlen(header) : 0;
    fuzz_bytes data = take_rest();
    g_autoptr(GString) weights = g_string_new_len((char *)&length, length ? sizeof length : 0);
    g_string_append_len(g_string_append(weights, header), data.data, (gssize)data.size);
    write_work_file(FP_ADAPTER_CONFIG, config, strlen(config));
    write_work_file(FP_ADAPTER_WEIGHTS, weights->str, weights->len);
    g_autoptr(fp_adapter) adapter = fp_adapter_open(work_path(), fuzz_err);
    for (guint i = 0; succeeded(adapter) && i < adapter->weights.tensors->len; i++) {
        const fp_tensor *tensor = fp_adapter_tensor(adapter, i);
        MUST(tensor->offset + fp_tensor_size(tensor) <= (int64_t)weights->len);
        g_autofree double *values = g_new(double, tensor->elements + 1);
        if (fp_tensor_is_float(tensor))
            succeeded(fp_tensor_read(adapter->weights.fd, tensor, values, fuzz_err) == 0);
    }
    return adapter;
}

SEEDS(lora_adapter)
{
    SEED_JSON(
        "{'peft_type': 'LORA', 'r': 2, 'lora_alpha': 1, 'use_rslora': true, 'use_dora': false,"
        "'rank_pattern': {'q.*': 1}, 'init_lora_weights': 'eva'}",
        "{'__metadata__': {}, 'q.lora_A.weight': {'dtype': 'F16', 'shape': [1, 2],"
        "'data_offsets': [0, 4]}, 'q.lora_B.weight': {'dtype': 'F32', 'shape': [1, 1],"
        "'data_offsets': [4, 8]}, 'a': {'dtype': 'BF16', 'shape': [], 'data_offsets': [8, 10]}}",
        "0123456789");
}

static GString *edit(const GString *file, const GString *old, const GString *new)
{
    g_autofree char *path = g_build_filename(work_path(), "file", NULL);
    int stream = file_with((fuzz_bytes){ "" });
    g_autoptr(fp_link) link = fp_link_new(stream, stream, NULL, NULL);
    fp_frame request;
    write_work_file("file", file->str, file->len);
    fp_link_send(link, FP_FRAME_EDIT, &(fp_edit_request){ true, 100 }, sizeof(fp_edit_request),
                 FP_FRAME_STRINGS(path), fuzz_err);
    fp_link_send_content(link, old->str, old->len, fuzz_err);
    fp_link_send_content(link, new->str, new->len, fuzz_err);
    MUST(fp_link_flush(link, fuzz_err) == 0 && lseek(stream, 0, SEEK_SET) == 0);
    MUST(fp_link_receive(link, &request, fuzz_err) == 0);
    request.data = keep(g_memdup2(request.data, request.size), g_free);
    return succeeded(fp_answer_edit(link, &request, fuzz_err) == 0)
               ? fp_read_file(AT_FDCWD, path, 1 << 30)
               : NULL;
}

/* Whatever the file's line endings, putting a text in its own place changes no byte. */
FUZZ(edit)
{
    const GString *file = take_string(), *old = take_string(), *new = take_string();
    if (old->len == 0)
        return false;
    g_autoptr(GString) edited = edit(file, old, new), same = edit(file, old, old);
    MUST(!same || g_string_equal(same, file));
    return edited;
}

SEEDS(edit)
{
    SEED("a\r\nb\nc\r\na\r\nb\r\nd", "a\nb\n", "x\n\nb\n");
    SEED("a\r\nb", "b", "c\nd");
    SEED("\xff a\rb", " a\n\xef\xbf\xbd", "");
}
