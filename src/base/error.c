#include "base/error.h"

#include <errno.h>
#include <stdio.h>

const char *fp_code_name(fp_code code)
{
    static const char *const names[] = {
#define X(symbol, name) [symbol] = (name),
        FP_ERROR_CODES(X)
#undef X
    };
    return names[code];
}

fp_code fp_code_named(const char *name)
{
#define X(symbol, text)             \
    if (g_strcmp0(name, text) == 0) \
        return symbol;
    FP_ERROR_CODES(X)
#undef X
    return FP_UNAVAILABLE;
}

void fp_error_set(fp_error *err, fp_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->code = code;
    err->errnum = 0;
    err->retry_after_s = code == FP_OVER_QUOTA || code == FP_FULL;
}

static fp_code code_for(int errnum)
{
    switch (errnum) {
    case ENOENT:
    case ENOTDIR:
        return FP_NOT_FOUND;
    case EEXIST:
        return FP_ALREADY_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS:
        return FP_DENIED;
    case E2BIG:
    case EFBIG:
    case ENAMETOOLONG:
        return FP_TOO_LARGE;
    default:
        return FP_UNAVAILABLE;
    }
}

static const char *fix_for(int errnum)
{
    if (errnum == ENOSPC || errnum == EDQUOT)
        return "; free some disk space, or remove sandboxes with `forkpen rm`";
    return errnum == EMFILE ? "; run less at once, or raise the limit on open files" : "";
}

void fp_error_set_errno(fp_error *err, const char *format, ...)
{
    int errnum = errno;
    char action[768];
    va_list args;
    va_start(args, format);
    vsnprintf(action, sizeof action, format, args);
    va_end(args);
    fp_error_set(err, code_for(errnum), "cannot %s: %s%s", action, g_strerror(errnum),
                 fix_for(errnum));
    err->errnum = errnum;
}

void fp_error_prefix(fp_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *context = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *whole = g_strconcat(context, ": ", err->message, NULL);
    g_strlcpy(err->message, whole, sizeof err->message);
}
