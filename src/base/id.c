#include "base/id.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

fp_id fp_id_new(void)
{
    fp_id id;
    uint64_t bits[2];
    arc4random_buf(bits, sizeof bits);
    snprintf(id.text, sizeof id.text, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    return id;
}

bool fp_id_parse(const char *text, fp_id *id)
{
    size_t digits = strspn(text, "0123456789abcdef");
    if (digits != sizeof id->text - 1 || text[digits] != '\0')
        return false;
    memcpy(id->text, text, sizeof id->text);
    return true;
}
