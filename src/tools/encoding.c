#include "tools/encoding.h"

bool fp_content_is_base64(const fp_call *call)
{
    return g_strcmp0(fp_arg_string(call, "encoding"), "base64") == 0;
}

json_t *fp_json_content(const char *bytes, size_t size, bool as_base64)
{
    if (!as_base64)
        return json_stringn_nocheck(bytes, size);
    g_autofree char *encoded = g_base64_encode((const guchar *)bytes, size);
    return json_string_nocheck(encoded);
}
