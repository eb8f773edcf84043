/* What `mcp` and `agent` share: the sandbox that an agent is given. */
#pragma once

#include "core/scope.h"
#include "fronts/cli/command.h"

/* clang-format off */
#define FP_AGENT_OPTIONS                                                                        \
    { "--name", "NAME", "name", "Resume or create this sandbox, in place of the project's own" }, \
    { "--sandbox", "NAME", .help = "Use a sandbox that exists, as it is" },                     \
    { "--skill", "FILE", "skill", "Give it this skill's prompt, packages and tools" },           \
    { "--all-tools", .help = "List every tool that an agent may call, with all its arguments" }, \
    { "--no-elicitation", .help = "Never ask for approval through the client" },                \
    { "--patience", "D", .help = "A command that takes longer becomes a job; 50s by default" }
/* clang-format on */

/*
 * Resumes or creates the sandbox that the options describe, and opens a scope with it as the
 * default. Returns 0, or having said why an exit status. The scope is to be cleared either way.
 */
int fp_cli_open_agents_scope(fp_invocation *cli, fp_scope *scope);
