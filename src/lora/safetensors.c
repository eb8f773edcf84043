#include "lora/safetensors.h"

#include <endian.h>
#include <inttypes.h>

#include "base/files.h"

#define METADATA "__metadata__"

enum {
    LENGTH_SIZE = 8,
    LARGEST_HEADER = 100000000, /* as the format has it */
};

static unsigned bits_of(const char *dtype)
{
    static const struct {
        unsigned bits;
        const char *names;
    } widths[] = {
        { 4, " F4 " },
        { 6, " F6_E2M3 F6_E3M2 " },
        { 8, " BOOL U8 I8 F8_E5M2 F8_E4M3 F8_E8M0 F8_E4M3FNUZ F8_E5M2FNUZ " },
        { 16, " I16 U16 F16 BF16 " },
        { 32, " I32 U32 F32 " },
        { 64, " I64 U64 F64 C64 " },
    };
    g_autofree char *word = g_strconcat(" ", dtype, " ", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(widths) && !strchr(dtype, ' '); i++)
        if (strstr(widths[i].names, word))
            return widths[i].bits;
    return 0;
}

static bool count_elements(fp_tensor *tensor)
{
    int64_t bits;
    tensor->elements = 1;
    for (size_t i = 0; i < json_array_size(tensor->shape); i++)
        if (!json_is_integer(json_array_get(tensor->shape, i)) ||
            fp_tensor_dimension(tensor, i) < 0 ||
            __builtin_mul_overflow(tensor->elements, fp_tensor_dimension(tensor, i),
                                   &tensor->elements))
            return false;
    return json_is_array(tensor->shape) &&
           !__builtin_mul_overflow(tensor->elements, (int64_t)tensor->bits, &bits) && bits % 8 == 0;
}

static int read_tensor(const fp_safetensors *file, int64_t data_start, json_t *entry,
                       fp_tensor *tensor, fp_error *err)
{
    json_int_t begin, end;
    if (json_unpack(entry, "{ss so s[II!]}", "dtype", &tensor->dtype, "shape", &tensor->shape,
                    "data_offsets", &begin, &end) < 0)
        return fp_fail(err, FP_INVALID_ARGS, "%s lacks a dtype, a shape or two offsets",
                       tensor->name);
    if (!(tensor->bits = bits_of(tensor->dtype)))
        return fp_fail(err, FP_UNSUPPORTED, "%s has the unknown type %s", tensor->name,
                       tensor->dtype);
    if (!count_elements(tensor) || begin < 0 || end < begin ||
        end - begin != fp_tensor_size(tensor))
        return fp_fail(err, FP_INVALID_ARGS, "the offsets of %s do not fit its shape and type",
                       tensor->name);
    if (end > file->size - data_start)
        return fp_fail(err, FP_INVALID_ARGS, "it is truncated: %s ends past the end of the file",
                       tensor->name);
    tensor->offset = data_start + begin;
    return 0;
}

static int by_place(const void *a, const void *b)
{
    const fp_tensor *first = a, *second = b;
    if (first->offset != second->offset)
        return first->offset < second->offset ? -1 : 1;
    return (first->elements > 0) - (second->elements > 0);
}

static int check_coverage(const fp_safetensors *file, int64_t next, fp_error *err)
{
    for (guint i = 0; i < file->tensors->len; i++) {
        const fp_tensor *tensor = &g_array_index(file->tensors, fp_tensor, i);
        if (tensor->offset != next)
            return fp_fail(err, FP_INVALID_ARGS, "%s %s", tensor->name,
                           tensor->offset < next ? "overlaps the tensor before it"
                                                 : "has a gap before it");
        next += fp_tensor_size(tensor);
    }
    return next == file->size
               ? 0
               : fp_fail(err, FP_INVALID_ARGS, "its last %" PRId64 " bytes belong to no tensor",
                         file->size - next);
}

/* Returns where the data starts. */
static int64_t read_header(fp_safetensors *file, fp_error *err)
{
    char start[LENGTH_SIZE + 1] = "";
    uint64_t length;
    if (pread(file->fd, start, LENGTH_SIZE, 0) != LENGTH_SIZE)
        return fp_fail(err, FP_INVALID_ARGS, "it is truncated: it has no header");
    if (g_str_equal(start, "version "))
        return fp_fail(err, FP_INVALID_ARGS, "it is a Git LFS pointer; run `git lfs pull`");
    memcpy(&length, start, sizeof length);
    length = le64toh(length);
    if (length > LARGEST_HEADER)
        return fp_fail(err, FP_INVALID_ARGS, "it is not in the safetensors format");
    g_autofree char *text = g_malloc(length + 1);
    if (pread(file->fd, text, length, LENGTH_SIZE) != (ssize_t)length)
        return fp_fail(err, FP_INVALID_ARGS, "it is truncated inside its header");
    json_error_t problem = { .text = "not an object" };
    file->header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &problem);
    if (!json_is_object(file->header))
        return fp_fail(err, FP_INVALID_ARGS, "its header is not a JSON object: %s", problem.text);
    return LENGTH_SIZE + (int64_t)length;
}

int fp_safetensors_open(int fd, fp_safetensors *file, fp_error *err)
{
    *file = (fp_safetensors){ fd, lseek(fd, 0, SEEK_END),
                              .tensors = g_array_new(FALSE, FALSE, sizeof(fp_tensor)) };
    int64_t data_start = read_header(file, err);
    if (data_start < 0)
        return -1;
    const char *name;
    json_t *entry;
    json_object_foreach (file->header, name, entry) {
        fp_tensor tensor = { name };
        if (g_str_equal(name, METADATA))
            continue;
        if (read_tensor(file, data_start, entry, &tensor, err) < 0)
            return -1;
        g_array_append_val(file->tensors, tensor);
    }
    g_array_sort(file->tensors, by_place);
    return check_coverage(file, data_start, err);
}

void fp_safetensors_clear(fp_safetensors *file)
{
    fp_close(&file->fd);
    json_decref(file->header);
    g_clear_pointer(&file->tensors, g_array_unref);
}

int fp_safetensors_begin(int fd, GArray *tensors, json_t *metadata, fp_error *err)
{
    static const unsigned widest_first[] = { 64, 32, 16, 8, 6, 4 }; /* which aligns each */
    g_autoptr(json_t) header = json_pack("{sO*}", METADATA, json_object_get(metadata, METADATA));
    fp_tensor *all = (fp_tensor *)tensors->data;
    int64_t next = 0;
    for (size_t width = 0; width < G_N_ELEMENTS(widest_first); width++) {
        for (fp_tensor *tensor = all; tensor < all + tensors->len; tensor++) {
            if (tensor->bits != widest_first[width])
                continue;
            tensor->offset = next;
            next += fp_tensor_size(tensor);
            json_object_set_new(header, tensor->name,
                                json_pack("{ss sO s[II]}", "dtype", tensor->dtype, "shape",
                                          tensor->shape, "data_offsets", (json_int_t)tensor->offset,
                                          (json_int_t)next));
        }
    }
    g_autofree char *text = json_dumps(header, JSON_COMPACT);
    int padded = (int)(strlen(text) + 7) / 8 * 8;
    uint64_t length = htole64((uint64_t)padded);
    for (fp_tensor *tensor = all; tensor < all + tensors->len; tensor++)
        tensor->offset += LENGTH_SIZE + padded;
    return fp_write_all(fd, &length, sizeof length) < 0 || dprintf(fd, "%-*s", padded, text) < 0
               ? fp_fail_errno(err, "write the weights")
               : 0;
}
