/* The tool that builds an image from a Dockerfile. */
#include "tools/tools.h"

static int build(G_GNUC_UNUSED fp_call *call, fp_error *err)
{
    return fp_fail(err, FP_UNSUPPORTED, "this server cannot build images");
}

const fp_tool fp_tool_image_build = {
    .name = "image_build",
    .help = "Build an image from a single-stage Dockerfile, in native sandboxes. A step that was "
            "built before from the same content is reused. Pass the result's `digest` as a "
            "sandbox's `image`; it also has `workdir`, `user`, `cached` and the end of the `log`.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "context", FP_STRING, "The folder of the host that COPY reads from",
              .required = true },
            { "dockerfile", FP_STRING, "A file of the host; by default the context's Dockerfile" },
            { "name", FP_STRING, "A name for the image, such as app:v1" },
            { "build_args", FP_STRING_MAP, "Values for its ARG instructions" },
            { "allow_net", FP_STRINGS,
              "Where its RUN instructions may connect; nowhere by default" },
            { "timeout_s", FP_DURATION, "Wall time for all of its RUN instructions" },
            { "memory", FP_SIZE, "Memory for each of them" },
            { "disk", FP_SIZE, "Disk space for each of them" },
            { "no_cache", FP_BOOLEAN, "Take every step anew" },
            { "share", FP_BOOLEAN, "Let agents and tenants use it" },
            { 0 },
        },
    .run = build,
};
