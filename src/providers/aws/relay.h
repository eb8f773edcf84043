/*
 * A session offers only calls, so a relay in its Python keeps forkpen-far's streams, and is polled.
 * Both directions count their bytes, which makes an exchange safe to repeat.
 */
#pragma once

#include "providers/aws/session.h"
#include "providers/remote/bridge.h"

typedef struct {
    fp_aws_session session;
    fp_bridge bridge;
} fp_aws_relay;

/* A pump that takes an fp_aws_relay, and starts the bootstrap script. */
void *fp_aws_pump(void *relay);
