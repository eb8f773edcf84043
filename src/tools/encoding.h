/* Bytes in a result: as they are, or as base64 if the call's `encoding` asks for that. */
#pragma once

#include "core/tool.h"

bool fp_content_is_base64(const fp_call *call);

json_t *fp_json_content(const char *bytes, size_t size, bool as_base64);
