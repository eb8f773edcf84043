/* These functions need no set-up, where EVP's first use loads its providers. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "assets/digest.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

fp_digest fp_digest_begin(void)
{
    fp_digest digest;
    SHA256_Init(&digest);
    return digest;
}

void fp_digest_add(fp_digest *digest, const void *data, size_t size)
{
    SHA256_Update(digest, &(uint64_t){ size }, sizeof(uint64_t));
    SHA256_Update(digest, data, size);
}

fp_id fp_digest_end(fp_digest *digest)
{
    unsigned char hash[SHA256_DIGEST_LENGTH];
    fp_id id;
    SHA256_Final(hash, digest);
    for (size_t i = 0; i < sizeof id.text / 2; i++)
        snprintf(id.text + 2 * i, 3, "%02x", hash[i]);
    return id;
}

fp_id fp_digest_of(const char *const *parts, size_t count)
{
    fp_digest digest = fp_digest_begin();
    for (size_t i = 0; i < count; i++)
        fp_digest_add(&digest, parts[i], parts[i] ? strlen(parts[i]) : 0);
    return fp_digest_end(&digest);
}
