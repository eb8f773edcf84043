/* Takes secrets out of what a server sends back. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct fp_mask fp_mask;

fp_mask *fp_mask_new(void);
void fp_mask_free(fp_mask *mask);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_mask, fp_mask_free)

/* `value` is printable ASCII. It is also looked for inside base64, in a URL and in JSON. */
void fp_mask_add(fp_mask *mask, const char *value, const char *stand_in);

/*
 * Masks the next piece of a text in place. Unless it is the last, its end may be held back, and
 * then begins the next piece.
 */
void fp_mask_apply(fp_mask *mask, GString *piece, bool is_last);
