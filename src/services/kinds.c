#include "services/kinds.h"

#define X(name) &fp_kind_##name,
const fp_service_kind *const fp_service_kinds[] = { FP_SERVICE_KINDS(X) NULL };
#undef X

const fp_service_kind *fp_service_kind_named(const char *name, fp_error *err)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const fp_service_kind *const *kind = fp_service_kinds; *kind; kind++) {
        if (strcmp((*kind)->name, name) == 0)
            return *kind;
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", (*kind)->name);
    }
    fp_error_set(err, FP_INVALID_ARGS, "'%.40s' is no kind of provider; the kinds are %s", name,
                 known->str);
    return NULL;
}
