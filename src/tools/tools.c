#include "tools/tools.h"

#define X(name) &fp_tool_##name,
const fp_tool *const fp_all_tools[] = { FP_TOOLS(X) NULL };
