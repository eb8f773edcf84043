/* The skill that a new sandbox is made from. */
#pragma once

#include "assets/kit.h"
#include "core/tool.h"
#include "sandbox/settings.h"

/* clang-format off */
#define FP_SKILL_ARGS                                                                         \
    { "skill", FP_STRING, "A skill's file or folder on the host", .role = FP_OPERATOR,        \
      .means = FP_IS_SKILL },                                                                 \
    { "skill_text", FP_TEXT, "Or a skill file's content" },                                   \
    { "skill_name", FP_STRING, "Or a stored skill that is published" }
/* clang-format on */

/* Reads whichever of those the call has, as fp_kit_load does. `*kit` stays NULL if it has none. */
int fp_kit_from_call(const fp_call *call, const fp_discretion *discretion, fp_kit **kit,
                     fp_error *err);

/* The same without its files. */
int fp_skill_from_call(const fp_call *call, fp_skill **skill, fp_error *err);

/* Gives settings that are not yet in use the skill's name, prompt and tools. */
int fp_skill_settle(const fp_skill *skill, fp_settings *settings, fp_error *err);

/* Adds `unknown_tools` and `warnings` to the call's result. */
void fp_skill_report(fp_call *call, const fp_skill *skill);
