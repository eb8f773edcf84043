/* What a model is told of the tools, and what is filled in for it. */
#pragma once

#include "fronts/mcp/peer.h"
#include "sandbox/settings.h"

/* A reference to the default sandbox's settings, if it was made from a skill; else NULL. */
fp_settings *fp_mcp_skill_settings(const fp_mcp_service *service);

json_t *fp_mcp_instructions(const fp_mcp_service *service);

/* The array for `tools/list`. It only saves a model's attention: the gate decides what may run. */
json_t *fp_mcp_catalog(const fp_mcp_service *service);

/* A copy of a call's arguments, with what suits a model's context and its client's timeout. */
json_t *fp_mcp_complete_args(const fp_mcp_service *service, const fp_tool *tool, json_t *given);
