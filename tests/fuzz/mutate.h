/* Changes to an input that libFuzzer would seldom find by changing bytes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* Changes one value of some JSON within the input. Returns the new size, or 0 if it did not. */
size_t mutate_json(char *data, size_t size, size_t room, GRand *dice);

/* A copy of about `wanted` bytes, in which one or two stretches of the input repeat. */
GString *stretch(const char *data, size_t size, size_t wanted, GRand *dice);
