#include "base/units.h"
#include "fronts/cli/commands.h"
#include "fronts/cli/options.h"
#include "tools/tools.h"

/* Prints the digest alone, for a script to pass to --image. */
static int obtain(fp_invocation *cli)
{
    fp_cli_listen(cli);
    cli->caller.is_watching = true;
    return fp_cli_report(cli);
}

const fp_command fp_command_image_pull = {
    .name = "image pull",
    .usage = "REF",
    .summary = "Get an image, or its newest version",
    .details = "REF is a registry reference, or the path of an OCI layout or `docker save` "
               "archive. `--image` pulls what is missing by itself.",
    .examples =
        (const fp_example[]){
            { "forkpen image pull --share registry.example.org/team/app:v1",
              "Let agents and tenants use it too" },
            { "forkpen image pull --name app:v1 ./app.tar", "From `docker save`" },
            { 0 } },
    .options = (const fp_option[]){ { "--name", "NAME", "name" },
                                    { "--share", NULL, "share" },
                                    { "--if-missing", NULL, "if_missing" },
                                    { 0 } },
    .tool = &fp_tool_image_pull,
    .prints = "digest",
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "image",
    .reports = true,
    .run = obtain,
};

const fp_command fp_command_image_build = {
    .name = "image build",
    .usage = "FOLDER",
    .summary = "Build an image from a Dockerfile",
    .details = "It takes a single stage. Each RUN has a native sandbox, with no network unless "
               "you allow it. A step whose inputs are unchanged is reused.",
    .examples = (const fp_example[]){ { "forkpen image build --name app --allow-net packages .",
                                        "Then `forkpen run --image app -- ...`" },
                                      { 0 } },
    .options = (const fp_option[]){ { "--file", "FILE", "dockerfile" },
                                    { "--name", "NAME", "name" },
                                    { "--build-arg", "NAME=VALUE", "build_args" },
                                    { "--allow-net", "HOST[:PORT]", "allow_net" },
                                    { "--timeout", "D", "timeout_s" },
                                    { "--memory", "SIZE", "memory" },
                                    { "--disk", "SIZE", "disk" },
                                    { "--no-cache", NULL, "no_cache" },
                                    { "--share", NULL, "share" },
                                    { 0 } },
    .tool = &fp_tool_image_build,
    .prints = "digest",
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "context",
    .reports = true,
    .run = obtain,
};

static json_t *row_of(json_t *image)
{
    g_auto(GStrv) names = fp_json_strv(json_object_get(image, "names"));
    g_autofree char *joined = g_strjoinv(" ", names);
    return json_pack("{ss# ss sO ss ss so}", "digest",
                     fp_cli_text(image, "digest") + strlen("sha256:"), 12, "size",
                     fp_format_size(json_integer_value(json_object_get(image, "bytes"))).text,
                     "created", json_object_get(image, "created"), "in_use",
                     json_is_true(json_object_get(image, "in_use")) ? "yes" : "no", "shared",
                     json_is_true(json_object_get(image, "shared")) ? "yes" : "no", "names",
                     fp_json_bytes(*joined ? joined : "-"));
}

static void print_images(const fp_invocation *cli, json_t *images)
{
    static const fp_column columns[] = { { "DIGEST", "digest" },
                                         { "SIZE", "size" },
                                         { "CREATED", "created" },
                                         { "IN USE", "in_use" },
                                         { "SHARED", "shared" },
                                         { "NAMES", "names" },
                                         { 0 } };
    g_autoptr(json_t) rows = json_array();
    for (size_t i = 0; i < json_array_size(images); i++)
        json_array_append_new(rows, row_of(json_array_get(images, i)));
    fp_cli_print_rows(cli, columns, rows);
}

static const fp_listing listing = {
    "images",
    .print = print_images,
    .none = "No images. `forkpen image pull debian:12` gets one.",
};

const fp_command fp_command_image_ls = {
    .name = "image ls",
    .summary = "List the images that are here",
    .examples = (const fp_example[]){ { "forkpen image ls --json", "With whole digests" }, { 0 } },
    .tool = &fp_tool_image_list,
    .reports = true,
    .listing = &listing,
};

const fp_command fp_command_image_rm = {
    .name = "image rm",
    .usage = "IMAGE...",
    .summary = "Remove images that no sandbox or snapshot needs",
    .examples =
        (const fp_example[]){ { "forkpen image rm debian:12", "By name or digest" }, { 0 } },
    .tool = &fp_tool_image_remove,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .operand_arg = "image",
    .run = fp_cli_call_for_each,
};
