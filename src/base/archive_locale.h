/*
 * libarchive converts names to and from the thread's locale. The server's is "C", in which a tar's
 * names pass as bytes. A zip's are UTF-8, and need a locale that is too.
 */
#pragma once

#include <glib.h>
#include <locale.h>
#include <stdbool.h>

static inline void fp_archive_locale_leave(const locale_t *entered)
{
    if (*entered) {
        uselocale(LC_GLOBAL_LOCALE);
        freelocale(*entered);
    }
}

static inline locale_t fp_archive_locale_enter(bool is_zip)
{
    locale_t utf8 = is_zip ? newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL) : NULL;
    if (utf8)
        uselocale(utf8);
    return utf8;
}

/* Holds until the scope ends. */
#define FP_ARCHIVE_LOCALE(is_zip)                                                             \
    G_GNUC_UNUSED __attribute__((cleanup(fp_archive_locale_leave))) locale_t archive_locale = \
        fp_archive_locale_enter(is_zip)
