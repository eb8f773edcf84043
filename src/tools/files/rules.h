/* The gate judges the path that a call names. This judges those that the call turns out to reach.
 */
#pragma once

#include "tools/files/session.h"

/* Whether there is a policy that could restrict any path. */
bool fp_file_rules_apply(const fp_file_session *session);

fp_verdict fp_file_rules_verdict(const fp_file_session *session, const char *path, bool to_write);

/* Refuses a named path whose links lead to one that policy does not simply allow. */
int fp_file_rules_check_links(fp_file_session *session, fp_error *err);

/* Whether policy is no stricter about `path` than about the named folder that holds it. */
bool fp_file_rules_admit(const fp_file_session *session, const char *path);
