#include "policy/file/entries.h"

#include <stddef.h>

#include "base/path.h"
#include "policy/destination.h"
#include "policy/file/claude.h"
#include "policy/rules/rules.h"
#include "policy/tool_names.h"

enum {
    LONGEST_ENTRY = 4096
};

static const size_t vector_offsets[FP_SETTINGS] = {
    [FP_SET_TOOLS_ASK] = offsetof(fp_policy, asked_tools),
    [FP_SET_TOOLS_DENY] = offsetof(fp_policy, denied_tools),
    [FP_SET_PROGRAMS] = offsetof(fp_policy, programs),
    [FP_SET_HIDE] = offsetof(fp_policy, paths.hide),
    [FP_SET_READ_ONLY] = offsetof(fp_policy, paths.read_only),
    [FP_SET_PATHS_ALLOW] = offsetof(fp_policy, paths.allow),
};

static GStrv *vector_of(const fp_policy *policy, fp_setting setting)
{
    return (GStrv *)((char *)policy + vector_offsets[setting]);
}

void fp_draft_finish(fp_draft *draft)
{
    for (fp_setting setting = FP_SET_TOOLS_ASK; setting < FP_SETTINGS; setting++) {
        g_autoptr(GStrvBuilder) built = draft->vectors[setting];
        *vector_of(draft->policy, setting) = built ? g_strv_builder_end(built) : g_new0(char *, 1);
    }
}

static int append(fp_draft *draft, fp_setting setting, const char *text)
{
    if (!draft->vectors[setting])
        draft->vectors[setting] = g_strv_builder_new();
    g_strv_builder_add(draft->vectors[setting], text);
    return 0;
}

static int add_project_pattern(fp_draft *draft, fp_setting setting, const char *text, fp_error *err)
{
    if (strchr("~#", text[0]) || fp_path_within(text, "..") || g_str_has_prefix(text, "//") ||
        g_str_equal(text, ".") || g_str_equal(text, "./") || g_str_has_suffix(text, "/."))
        return fp_fail(err, FP_INVALID_ARGS,
                       "'%.60s' would match nothing; write it as a .gitignore in the project would",
                       text);
    if (fp_ignore_check_typed(text, err) < 0)
        return -1;
    text += g_str_has_prefix(text, "./");
    if (setting == FP_SET_READ_ONLY && text[0] == '!' &&
        g_strcmp0(draft->policy->preset, "readonly") == 0)
        return fp_fail(err, FP_INVALID_ARGS,
                       "the preset readonly allows no exception such as '%.60s'; leave out the "
                       "preset, and list what is read-only",
                       text);
    fp_ignore_add(setting == FP_SET_HIDE ? draft->policy->rules->hidden
                                         : draft->policy->rules->read_only,
                  text);
    return append(draft, setting, text);
}

static int add_folder(fp_draft *draft, const char *text, fp_error *err)
{
    if (text[0] != '/' || strchr(text, '*'))
        return fp_fail(err, FP_INVALID_ARGS,
                       "'%.60s' is not a folder's absolute path; write it like /srv/data", text);
    g_autofree char *canonical = g_canonicalize_filename(text, "/");
    return append(draft, FP_SET_PATHS_ALLOW, canonical);
}

static int add_destination(fp_policy *policy, bool allows, fp_policy_entry entry, fp_error *err)
{
    if ((allows ? fp_destination_rule_parse_allowing : fp_destination_rule_parse)(entry.text, NULL,
                                                                                  err) < 0)
        return -1;
    entry.text = g_strdup(entry.text);
    g_array_append_val(allows ? policy->network.allow : policy->network.deny, entry);
    return 0;
}

static int choose_preset(fp_draft *draft, const char *name, fp_error *err)
{
    draft->policy->preset = name;
    if (g_str_equal(name, "strict")) {
        draft->policy->rules->unmatched = FP_VERDICT_ASK;
        append(draft, FP_SET_TOOLS_ASK, "writes");
    } else if (g_str_equal(name, "readonly")) {
        append(draft, FP_SET_TOOLS_DENY, "writes");
        append(draft, FP_SET_TOOLS_DENY, "sandbox_apply");
        return add_project_pattern(draft, FP_SET_READ_ONLY, "**", err);
    }
    return 0;
}

int fp_draft_set(fp_draft *draft, fp_setting setting, const char *text, int line, fp_error *err)
{
    fp_policy *policy = draft->policy;
    if (strlen(text) > LONGEST_ENTRY)
        return fp_fail(err, FP_TOO_LARGE, "an entry is over %d bytes; shorten it", LONGEST_ENTRY);
    switch (setting) {
    case FP_SET_PRESET:
        return choose_preset(draft, text, err);
    case FP_SET_UNMATCHED:
        policy->rules->sets_unmatched = true;
        for (fp_verdict verdict = 0; verdict <= FP_VERDICT_DENY; verdict++)
            if (g_str_equal(text, fp_verdict_name(verdict)))
                policy->rules->unmatched = verdict;
        return 0;
    case FP_SET_UNLISTED:
        policy->network.asks_unlisted = g_str_equal(text, "ask");
        return 0;
    case FP_SET_NETWORK_ALLOW:
    case FP_SET_NETWORK_DENY:
        return add_destination(policy, setting == FP_SET_NETWORK_ALLOW,
                               (fp_policy_entry){ (char *)text, line }, err);
    case FP_SET_TOOLS_ASK:
    case FP_SET_TOOLS_DENY:
        return fp_tool_name_check(text, err) < 0 ? -1 : append(draft, setting, text);
    case FP_SET_PROGRAMS:
        if (text[0] != '/' && strpbrk(text, "/ "))
            return fp_fail(err, FP_INVALID_ARGS,
                           "'%.60s' is not a program; give its name or its absolute path", text);
        return append(draft, setting, text);
    case FP_SET_HIDE:
    case FP_SET_READ_ONLY:
        return add_project_pattern(draft, setting, text, err);
    case FP_SET_PATHS_ALLOW:
        return add_folder(draft, text, err);
    default:
        return fp_draft_add_rule(draft, (fp_verdict)setting, text, line, err);
    }
}

static json_t *describe_destinations(const GArray *entries)
{
    json_t *texts = json_array();
    for (size_t i = 0; i < entries->len; i++)
        json_array_append_new(texts, json_string(g_array_index(entries, fp_policy_entry, i).text));
    return texts;
}

static json_t *describe_rules(const GPtrArray *rules, fp_verdict verdict)
{
    json_t *texts = json_array();
    for (size_t i = 0; i < rules->len; i++) {
        const fp_rule *rule = rules->pdata[i];
        if (rule->verdict == verdict)
            json_array_append_new(texts, json_string(rule->text));
    }
    return texts;
}

json_t *fp_setting_describe(const fp_policy *policy, fp_setting setting)
{
    switch (setting) {
    case FP_SET_PRESET:
        return json_string(policy->preset);
    case FP_SET_UNMATCHED:
        return json_string(fp_verdict_name(policy->rules->unmatched));
    case FP_SET_UNLISTED:
        return json_string(policy->network.asks_unlisted ? "ask" : "deny");
    case FP_SET_NETWORK_ALLOW:
        return describe_destinations(policy->network.allow);
    case FP_SET_NETWORK_DENY:
        return describe_destinations(policy->network.deny);
    default:
        return setting <= FP_SET_DENY ? describe_rules(policy->rules->all, (fp_verdict)setting)
                                      : fp_json_strings(*vector_of(policy, setting));
    }
}
