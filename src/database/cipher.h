/* Encryption at rest, with a key that lies in a file of its own in the state folder. */
#pragma once

#include "base/error.h"

/* `binding` says where the text belongs: it is not stored, and opening needs the same one. */
GBytes *fp_cipher_seal(const char *text, const char *binding, fp_error *err);

/* The text, to fp_secret_free. `what` names it in the message if it was altered. */
char *fp_cipher_open(const void *sealed, size_t size, const char *binding, const char *what,
                     fp_error *err);

/* Makes these 32 bytes the key. A conflict if the state folder has another. */
int fp_cipher_use_key(const unsigned char *key, fp_error *err);

/* Wipes and frees text that may be NULL. */
void fp_secret_free(char *text);
