#include "tools/supplies/skill_option.h"

#include "assets/shelf.h"
#include "core/toolbox.h"
#include "tools/tools.h"

/* The app's own comes before the tenant's. */
static fp_kit *load_stored(const fp_call *call, const char *name, fp_error *err)
{
    const char *tenant = call->caller->tenant, *app = fp_arg_string(call, "app");
    fp_shelf_place place = { tenant ? tenant : "", app, name, !fp_arg_boolean(call, "draft") };
    fp_bundle *files = app ? fp_shelf_load(place, err) : NULL;
    place.app = "";
    if (!app || (!files && err->code == FP_NOT_FOUND))
        files = fp_shelf_load(place, err);
    return fp_kit_from_bundle(files, name, err);
}

int fp_kit_from_call(const fp_call *call, const fp_discretion *discretion, fp_kit **kit,
                     fp_error *err)
{
    const char *file = fp_arg_string(call, "skill"), *name = fp_arg_string(call, "skill_name");
    const json_t *text = json_object_get(call->args, "skill_text");
    if (!file && !text && !name)
        return 0;
    if (!!file + !!text + !!name > 1)
        return fp_fail(err, FP_INVALID_ARGS, "give only one of skill, skill_text and skill_name");
    g_autofree char *path = file ? fp_caller_path(call->caller, file, err) : NULL;
    if (text)
        *kit = fp_kit_from_text(json_string_value(text), json_string_length(text), err);
    else if (name)
        *kit = load_stored(call, name, err);
    else if (path)
        *kit = fp_kit_load(path, discretion, err);
    return *kit ? 0 : -1;
}

int fp_skill_from_call(const fp_call *call, fp_skill **skill, fp_error *err)
{
    g_autoptr(fp_kit) kit = NULL;
    int status = fp_kit_from_call(call, NULL, &kit, err);
    *skill = kit ? g_steal_pointer(&kit->skill) : NULL;
    return status;
}

static fp_grant grant_of(const fp_skill *skill)
{
    return (fp_grant){ skill->tools != NULL, skill->tools, skill->disallowed_tools };
}

int fp_skill_settle(const fp_skill *skill, fp_settings *settings, fp_error *err)
{
    fp_grant grant = grant_of(skill);
    if (fp_grant_check(&grant, err) < 0)
        return -1;
    settings->skill.name = g_strdup(skill->name);
    settings->skill.description = g_strdup(skill->description);
    settings->skill.prompt = g_strdup(skill->prompt);
    settings->skill.grant =
        (fp_grant){ grant.lists_tools, g_strdupv(grant.tools), g_strdupv(grant.disallowed) };
    return 0;
}

void fp_skill_report(fp_call *call, const fp_skill *skill)
{
    fp_grant grant = grant_of(skill);
    json_object_set_new(call->result, "unknown_tools",
                        fp_toolbox_unknown(&grant, call->caller->tenant));
    json_object_set_new(call->result, "warnings", fp_json_strings(skill->warnings));
}

static int inspect(fp_call *call, fp_error *err)
{
    g_autoptr(fp_skill) skill = NULL;
    if (fp_skill_from_call(call, &skill, err) < 0)
        return -1;
    if (!skill)
        return fp_fail(err, FP_MISSING_ARGS, "skill_inspect needs skill or skill_text");
    json_object_update_new(call->result, fp_skill_describe(skill));
    fp_skill_report(call, skill);
    return 0;
}

const fp_tool fp_tool_skill_inspect = {
    .name = "skill_inspect",
    .help = "Parse a skill file, and say what it declares. Nothing is installed or run.",
    .args = (const fp_arg[]){ FP_SKILL_ARGS, { 0 } },
    .run = inspect,
    .family = FP_FAMILY_INFO,
    .keeps_to_scope = true,
};
