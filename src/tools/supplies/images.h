#pragma once

#include "tools/supplies/image_option.h"

#define FP_IMAGE_NAME_ARG                                                                     \
    {                                                                                         \
        "name", FP_STRING, "A name to give it here, such as app:v1. It is then never evicted" \
    }
#define FP_IMAGE_SHARE_ARG                                                                 \
    {                                                                                      \
        "share", FP_BOOLEAN, "Let agents and all tenants use it. It is then never evicted" \
    }

/* Checks those arguments before the work; and after it acts on them and describes the image. */
int fp_image_naming_check(const fp_call *call, fp_error *err);
int fp_image_conclude(fp_call *call, fp_image *image, fp_error *err);
