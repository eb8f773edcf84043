/* How a call names a stored bundle. */
#pragma once

#include "assets/carry.h"
#include "assets/shelf.h"
#include "core/tool.h"

/* `app`, `skill_name` and `tenant`. */
extern const fp_arg fp_shelf_args[];

int fp_fail_not_in_bundle(const char *path, fp_error *err);

/* Its draft, or with `published` that copy. Both names may be left out if `may_be_blank`. */
int fp_shelf_place_from_call(const fp_call *call, bool may_be_blank, fp_shelf_place *place,
                             fp_error *err);

/* For reading a folder of the host on the caller's behalf. */
fp_discretion fp_call_discretion(const fp_call *call);

/* Puts one page of `all` in the result, as the call's `offset` and `limit` say. */
int fp_report_page(fp_call *call, const char *name, const json_t *all);
