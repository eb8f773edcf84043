#pragma once

#include "isolate/plan.h"

/*
 * Moves init into a user namespace of its own and gives up every capability, but in an image those
 * over file permissions. The sandbox's other namespaces belong to the parent of that one, so no
 * capability inside could ever govern them.
 */
void fp_privileges_drop(const fp_plan *plan);
