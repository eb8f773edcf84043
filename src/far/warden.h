#pragma once

#include "tunnel/protocol.h"

_Noreturn void fp_warden_main(const char *given, int lines[FP_LINE_COUNT]);
