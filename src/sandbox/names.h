#pragma once

#include "base/error.h"

int fp_name_check(const char *name, fp_error *err);

/* A name that is easy to say and type. Later attempts draw from a larger range. */
char *fp_name_invent(unsigned attempt);

/* For the name of a user or an app, such as an e-mail address. NULL passes. */
int fp_owner_name_check(const char *name, fp_error *err);
