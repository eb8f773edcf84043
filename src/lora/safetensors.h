/* The safetensors format: a length, a JSON header, and the tensors' bytes with no gap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

typedef struct {
    const char *name, *dtype;
    json_t *shape;
    unsigned bits; /* of one element */
    int64_t elements;
    int64_t offset; /* in the file */
} fp_tensor;

typedef struct {
    int fd;
    int64_t size;
    json_t *header;
    GArray *tensors; /* in the order of their bytes; they borrow from the header */
} fp_safetensors;

/* Takes over `fd`. Refuses a header that does not describe exactly the bytes that follow it. */
int fp_safetensors_open(int fd, fp_safetensors *file, fp_error *err);
void fp_safetensors_clear(fp_safetensors *file);

/* Places the tensors, which it leaves in their order, and writes the header. */
int fp_safetensors_begin(int fd, GArray *tensors, json_t *metadata, fp_error *err);

static inline int64_t fp_tensor_size(const fp_tensor *tensor)
{
    return tensor->elements * tensor->bits / 8;
}

static inline int64_t fp_tensor_dimension(const fp_tensor *tensor, size_t index)
{
    return json_integer_value(json_array_get(tensor->shape, index));
}
