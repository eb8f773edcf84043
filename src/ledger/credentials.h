/* Finds credentials by their shape, in time linear in the text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef void fp_credential_found(void *context, const char *start, const char *end);

/* What the earlier words of a command line say about the next. */
typedef struct {
    const char *before; /* such as --password */
    bool p_is_password;
} fp_word_place;

void fp_word_place_pass(fp_word_place *place, const char *word);

void fp_find_credentials(const char *text, size_t size, fp_word_place place,
                         fp_credential_found *found, void *context);

/* Whether a variable, flag or field of this name is likely to hold a secret. */
bool fp_is_secret_name(const char *name, size_t length);
