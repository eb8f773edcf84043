/* Names for content: the first 128 bits of a SHA-256 over parts that cannot run together. */
#pragma once

#include <openssl/sha.h>
#include <stddef.h>

#include "base/id.h"

typedef SHA256_CTX fp_digest;

fp_digest fp_digest_begin(void);
void fp_digest_add(fp_digest *digest, const void *data, size_t size);
fp_id fp_digest_end(fp_digest *digest);

/* Of so many strings, in which NULL counts as empty. */
fp_id fp_digest_of(const char *const *parts, size_t count);
