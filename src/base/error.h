/* The one error type. A function that fails fills it and returns -1 or NULL; only a front prints.
 */
#pragma once

#include <glib.h>

#define FP_ERROR_CODES(X)                        \
    X(FP_UNKNOWN_TOOL, "unknown_tool")           \
    X(FP_MISSING_ARGS, "missing_args")           \
    X(FP_INVALID_ARGS, "invalid_args")           \
    X(FP_NOT_FOUND, "not_found")                 \
    X(FP_ALREADY_EXISTS, "already_exists")       \
    X(FP_DENIED, "denied")                       \
    X(FP_APPROVAL_REQUIRED, "approval_required") \
    X(FP_TOO_LARGE, "too_large")                 \
    X(FP_CONFLICT, "conflict")                   \
    X(FP_UNSUPPORTED, "unsupported")             \
    X(FP_UNAVAILABLE, "unavailable")             \
    X(FP_OVER_QUOTA, "over_quota")               \
    X(FP_FULL, "full")                           \
    X(FP_CORRUPT, "corrupt")                     \
    X(FP_INTERRUPTED, "interrupted")

typedef enum {
#define X(symbol, name) symbol,
    FP_ERROR_CODES(X)
#undef X
} fp_code;

typedef struct {
    fp_code code;
    int errnum; /* 0 unless a system call failed */
    char message[1024];
    int retry_after_s; /* with FP_OVER_QUOTA (the caller's share) and FP_FULL (the machine) */
} fp_error;

const char *fp_code_name(fp_code code);
fp_code fp_code_named(const char *name);

/* A message is one line that names the cause and, where there is one, the fix. */
void fp_error_set(fp_error *err, fp_code code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* "cannot <format>: <strerror>", with a code and a fix chosen from errno. */
void fp_error_set_errno(fp_error *err, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Puts "<format>: " before the message. */
void fp_error_prefix(fp_error *err, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same as expressions worth -1, which the compiler and the analyzer can see. */
static inline int fp_failed(void)
{
    return -1;
}
#define fp_fail(...) (fp_error_set(__VA_ARGS__), fp_failed())
#define fp_fail_for_now(err, seconds, ...) \
    (fp_error_set(err, __VA_ARGS__), (err)->retry_after_s = (seconds), fp_failed())
#define fp_fail_errno(...) (fp_error_set_errno(__VA_ARGS__), fp_failed())
#define fp_fail_prefix(...) (fp_error_prefix(__VA_ARGS__), fp_failed())
