/* One process in an E2B sandbox, through envd's Connect API, with a bridge for its streams. */
#pragma once

#include "providers/e2b/control.h"
#include "providers/remote/bridge.h"

typedef struct {
    fp_service *service;
    fp_e2b_api_sandbox sandbox;
    fp_bridge bridge;
    gint pid; /* atomic; 0 until it has started */
} fp_envd;

/* Pumps that take an fp_envd. The first starts the bootstrap script, and passes on its output. */
void *fp_envd_pump_output(void *context);
void *fp_envd_pump_input(void *context);
