/* Finds credentials by their shape, in time linear in the text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef void fp_credential_found(void *context, const char *start, const char *end);

/* `before` is the previous word of a command line, which may be a flag such as --password. */
void fp_find_credentials(const char *text, size_t size, const char *before,
                         fp_credential_found *found, void *context);

/* Whether a variable, flag or field of this name is likely to hold a secret. */
bool fp_is_secret_name(const char *name, size_t length);
