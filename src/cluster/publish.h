/*
 * Keeps the bucket in step with this member's sandboxes. The database notes each that is added or
 * removed or gets a snapshot, whatever did that.
 */
#pragma once

#include "base/error.h"
#include "base/id.h"

/* Also notes all that are here, in case the last server ended before it was done. */
int fp_publish_begin(fp_error *err);

/* Does what is due for one. If another sandbox has its name, it is removed and that fails. */
int fp_publish(const fp_id *sandbox, fp_error *err);

/* The same with the entry's lock already taken. */
int fp_publish_locked(const fp_id *sandbox, fp_error *err);

/* With that lock, before one is used: the last server may have handed it over, and then it goes. */
void fp_publish_inherited(const fp_id *sandbox);

/* For those that no call waits for, such as one whose time is over. */
void fp_publish_the_rest(void);

/* For one that has come or gone by way of an archive. */
int fp_publish_nothing(const char *sandbox, fp_error *err);
