/*
 * The places in a project whose content some program on the host runs unasked: those known by
 * name, and those that the host's own links and git settings lead to.
 */
#pragma once

#include "store/stack.h"

typedef struct fp_triggers fp_triggers;

fp_triggers *fp_triggers_new(const fp_files *files, char **environment);
void fp_triggers_free(fp_triggers *triggers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_triggers, fp_triggers_free)

/* Learns where the host's `folder` leads: its links with such names, and its repository if any. */
void fp_triggers_survey(fp_triggers *triggers, const char *folder);

/* Why writing `key` would arm one, or NULL. A link also arms those that lie beyond it. */
const char *fp_triggers_match(const fp_triggers *triggers, const char *key, bool is_link);
