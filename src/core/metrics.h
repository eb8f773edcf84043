/* How many calls this server has answered, and how quickly. Safe on any thread. */
#pragma once

#include "core/tool.h"

/* `tool` is NULL for a name that is no tool's, and `outcome` a literal: "ok" or an error's code. */
void fp_metrics_count(const fp_tool *tool, const char *outcome, double seconds);

/* In Prometheus's text format. */
void fp_metrics_write(GString *out);
