#pragma once

#include "isolate/keeper.h"

/* Init's life once the sandbox is sealed: it keeps one command itself, or starts many keepers. */
_Noreturn void fp_init_dispatch(const fp_keeper_events *events);
