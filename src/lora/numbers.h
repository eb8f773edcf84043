/* The elements of an F32, F16 or BF16 tensor, as doubles. */
#pragma once

#include "lora/safetensors.h"

bool fp_tensor_is_float(const fp_tensor *tensor);

int fp_tensor_read(int fd, const fp_tensor *tensor, double *values, fp_error *err);

/* Rounds to the nearest. A value that the type cannot hold is an error. */
int fp_tensor_write(int fd, const fp_tensor *tensor, const double *values, fp_error *err);
