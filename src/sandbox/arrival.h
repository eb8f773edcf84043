/* What a server needs when it shares sandboxes with others. */
#pragma once

#include "sandbox/sandbox.h"

/* As fp_sandbox_new, for one that comes from another server. No quota turns it away. */
fp_sandbox *fp_sandbox_arrive(const fp_id *id, const fp_sandbox_spec *spec, fp_error *err);

/* From now on, a name that is made up is unlikely to be one that another server makes up. */
void fp_names_invent_rare(void);
