/* Finds credentials by their shape, in time linear in the text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef void fp_credential_found(void *context, const char *start, const char *end);

/* For a word of a command line: the first word, and the previous one, such as --password. */
typedef struct {
    const char *program, *before;
} fp_word_place;

void fp_find_credentials(const char *text, size_t size, fp_word_place place,
                         fp_credential_found *found, void *context);

/* Whether a variable, flag or field of this name is likely to hold a secret. */
bool fp_is_secret_name(const char *name, size_t length);
