#include "core/args.h"
#include "core/schema.h"
#include "policy/tool_names.h"
#include "tools/custom/custom.h"
#include "tools/sandboxes/sandbox_options.h"

enum {
    LARGEST_MANIFEST = 64 << 10
};

static const char *const families[] = { "custom",  "commands", "reads", "writes",
                                        "network", "weights",  NULL };

const fp_arg fp_manifest_args[] = {
    { "name", FP_STRING, "Letters, digits, _ and -", .required = true, .for_tenants = true },
    { "description", FP_STRING, "What a model reads of it", .required = true, .for_tenants = true },
    { "input_schema", FP_OBJECT, "The JSON Schema of its arguments", .required = true,
      .for_tenants = true },
    { "output_schema", FP_OBJECT, "That of its result", .for_tenants = true },
    { "command", FP_STRINGS, "A program in the sandbox, which reads JSON and prints JSON",
      .for_tenants = true },
    { "url", FP_STRING, "Or where the server posts each call" },
    { "secret", FP_STRING, "A stored secret to send there as a bearer token" },
    { "from_inside", FP_BOOLEAN, "Let code in any sandbox call that URL, and so send data out" },
    { "timeout_s", FP_DURATION, "120 s for a command, and 30 s for a URL", .for_tenants = true },
    { "family", FP_STRING, "What a policy switches it off with, beside `custom`",
      .choices = families },
    { "for_tenants", FP_BOOLEAN, "Offer it to every tenant too" },
    { 0 },
};

#define INPUT_ARGS                                                                \
    { "input", FP_OBJECT, "The arguments" },                                      \
    {                                                                             \
        "timeout_s", FP_DURATION, "The policy's, if any", .means = FP_IS_RUN_TIME \
    }

static const fp_arg program_args[] = {
    FP_SANDBOX_ARG,
    INPUT_ARGS,
    { "argv", FP_STRINGS, "The manifest's command", .means = FP_IS_ARGV },
    { 0 },
};

static const fp_arg callback_args[] = {
    { "sandbox", FP_STRING, "The sandbox on whose behalf it is called" },
    INPUT_ARGS,
    { 0 },
};

static const char *text_in(const json_t *manifest, const char *key)
{
    return json_string_value(json_object_get(manifest, key));
}

static int check_kind(const json_t *manifest, fp_error *err)
{
    const char *name = text_in(manifest, "name"), *family = text_in(manifest, "family");
    const json_t *command = json_object_get(manifest, "command");
    if (!fp_is_custom_tool_name(name))
        return fp_fail(err, FP_INVALID_ARGS,
                       "name must start with a letter, and have up to %d letters, digits, _ and -",
                       FP_LONGEST_TOOL_NAME);
    if (!command == !text_in(manifest, "url") || (command && json_array_size(command) == 0))
        return fp_fail(err, FP_INVALID_ARGS,
                       "give either command, such as [\"python3\", \"tool.py\"], or url");
    if (command && text_in(manifest, "secret"))
        return fp_fail(err, FP_INVALID_ARGS,
                       "secret is for a url; a command has its sandbox's secrets");
    if (command && json_object_get(manifest, "from_inside"))
        return fp_fail(err, FP_INVALID_ARGS,
                       "from_inside is for a url; code in a sandbox can always call a command");
    if (!command && family && !g_str_equal(family, "network"))
        return fp_fail(err, FP_INVALID_ARGS,
                       "a tool with a url is in the family network; leave out family");
    return 0;
}

static int prepare_schema(json_t *manifest, const char *key, fp_error *err)
{
    json_t *given = json_object_get(manifest, key);
    if (!given)
        return 0;
    g_autoptr(json_t) schema = fp_schema_prepare(given, err);
    if (!schema)
        return fp_fail_prefix(err, "%s", key);
    json_object_update_missing_new(schema, json_pack("{ss}", "type", "object"));
    if (g_strcmp0(text_in(schema, "type"), "object") != 0)
        return fp_fail(err, FP_INVALID_ARGS, "the type of %s must be \"object\"", key);
    return json_object_set(manifest, key, schema);
}

json_t *fp_manifest_prepare(json_t *manifest, fp_error *err)
{
    static const fp_tool reader = { .name = "a manifest", .args = fp_manifest_args };
    g_autoptr(json_t) text_only = fp_json_valid(manifest);
    g_autoptr(json_t) valid = fp_args_validate(&reader, FP_OPERATOR, text_only, err);
    if (!valid || check_kind(valid, err) < 0 || prepare_schema(valid, "input_schema", err) < 0 ||
        prepare_schema(valid, "output_schema", err) < 0)
        return NULL;
    if (json_object_get(json_object_get(json_object_get(valid, "input_schema"), "properties"),
                        "sandbox"))
        fp_error_set(err, FP_INVALID_ARGS,
                     "input_schema: forkpen adds `sandbox` itself; rename that property");
    else if (json_dumpb(valid, NULL, 0, JSON_COMPACT) > LARGEST_MANIFEST)
        fp_error_set(err, FP_TOO_LARGE, "the manifest is over 64KiB; shorten it");
    else
        return g_steal_pointer(&valid);
    return NULL;
}

static void free_tool(const fp_tool *tool)
{
    fp_custom_tool *custom = (fp_custom_tool *)tool;
    json_decref(custom->manifest);
    g_free(custom);
}

static fp_family family_named(const char *name)
{
    fp_family family = FP_FAMILY_COMMANDS;
    while (family < FP_FAMILY_CUSTOM && g_strcmp0(fp_family_name(family), name) != 0)
        family++;
    return family;
}

const fp_tool *fp_custom_tool_new(json_t *manifest, bool is_shipped)
{
    fp_custom_tool *custom = g_new(fp_custom_tool, 1);
    json_t *command = json_object_get(manifest, "command");
    *custom = (fp_custom_tool){
        .tool = { .name = text_in(manifest, "name"),
                  .help = text_in(manifest, "description"),
                  .effect = command ? FP_CHANGES_SANDBOX : FP_CHANGES_HOST,
                  .args = command ? program_args : callback_args,
                  .run = command ? fp_custom_run_program : fp_custom_call_back,
                  .family = command ? family_named(text_in(manifest, "family")) : FP_FAMILY_NETWORK,
                  .keeps_to_scope = !command,
                  .custom = &custom->part },
        .part = { json_object_get(manifest, "input_schema"), command, is_shipped, free_tool },
        .manifest = json_incref(manifest),
        .output_schema = json_object_get(manifest, "output_schema"),
    };
    return &custom->tool;
}

static const fp_custom_tool *tool_of(const fp_call *call)
{
    return (const fp_custom_tool *)call->tool;
}

const char *fp_custom_text(const fp_call *call, const char *key)
{
    return text_in(tool_of(call)->manifest, key);
}

bool fp_custom_flag(const fp_call *call, const char *key)
{
    return json_is_true(json_object_get(tool_of(call)->manifest, key));
}

double fp_custom_timeout(const fp_call *call)
{
    return json_number_value(json_object_get(tool_of(call)->manifest, "timeout_s"));
}

int fp_custom_deliver(fp_call *call, json_t *answer, fp_error *err)
{
    json_t *schema = tool_of(call)->output_schema;
    g_autoptr(json_t) result =
        json_is_object(answer) ? json_incref(answer) : json_pack("{sO}", "value", answer);
    if (!schema || fp_schema_check(schema, result, "result", err) == 0)
        return json_object_update(call->result, result);
    err->code = FP_UNAVAILABLE;
    return fp_fail_prefix(err, "%s broke its output_schema", call->tool->name);
}
