#include "doctor/checks.h"

#include <stdarg.h>

void fp_check_add(json_t *checks, const char *name, fp_check_status status, const char *fix,
                  const char *finding, ...)
{
    static const char *const statuses[] = { "ok", "warning", "failed" };
    va_list args;
    va_start(args, finding);
    g_autofree char *text = g_strdup_vprintf(finding, args);
    va_end(args);
    json_array_append_new(checks, json_pack("{sssssoso}", "name", name, "status", statuses[status],
                                            "finding", fp_json_bytes(text), "fix",
                                            fp_json_bytes(status == FP_CHECK_OK ? NULL : fix)));
}
