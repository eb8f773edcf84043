/* The tools that an agent works with in one sandbox, under its policy and its skill. */
#pragma once

#include "core/tool.h"
#include "sandbox/settings.h"

/* Of const fp_tool. Those for managing sandboxes are among them only if the skill declares them. */
GPtrArray *fp_toolbox(const fp_settings *settings);

/* The declared entries that give no tool of this server. */
json_t *fp_toolbox_unknown(const fp_grant *grant, const char *tenant);

/*
 * Adds to a sandbox's description: `tools`, by name; and if it has a skill, `unknown_tools` and
 * `skill`, which is {name, description, system_prompt, tools}.
 */
void fp_toolbox_report(const fp_settings *settings, json_t *description);
