/* Who may name which image, and what an image changes in a native sandbox's settings. */
#pragma once

#include "core/tool.h"
#include "images/pull.h"
#include "sandbox/settings.h"

/* Pulls as the caller, who hears how it goes. It borrows the call. */
fp_image_puller fp_image_puller_for(fp_call *call);

/*
 * The administrator gets any image, which is pulled if need be. Anyone else gets only one that is
 * here and shared, so that no name of theirs makes the server reach a host or read a file.
 */
fp_image *fp_image_for_call(const fp_call *call, const char *reference, fp_error *err);

/* For a new native sandbox whose `image.reference` is as it was typed; nothing if that is NULL. */
int fp_image_option_apply(const fp_call *call, fp_settings *settings, fp_error *err);

/* Whether the caller of this fp_call has gone, or the server is stopping. */
bool fp_call_is_abandoned(void *context);
