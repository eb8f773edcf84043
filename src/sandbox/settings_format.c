/* Settings as JSON. Stored text is C-escaped, because a path or a variable need not be UTF-8. */
#include "sandbox/settings.h"

typedef struct {
    const char *key;
    enum {
        TEXT,
        TEXTS,
        FLAG,
        MODE,
        COUNT,
        AMOUNT,
        POLICY,
    } type;
    size_t offset;
    const char *shown_as; /* NULL if it is not shown */
} field;

#define AT(member) offsetof(fp_settings, member)

static const field fields[] = {
    { "project", TEXT, AT(project.path) },
    { "git_dir", TEXT, AT(project.git_dir) },
    { "image", TEXT, AT(image.reference), "image" },
    { "image_digest", TEXT, AT(image.digest), "image_digest" },
    { "image_workdir", TEXT, AT(image.workdir), "workdir" },
    { "provider", TEXT, AT(provider.name), "provider" },
    { "provider_kind", TEXT, AT(provider.kind), "provider_kind" },
    { "provider_options", TEXTS, AT(provider.options) },
    { "provider_loan", TEXT, AT(provider.loan) },
    { "tenant", TEXT, AT(owner.tenant), "tenant" },
    { "for_user", TEXT, AT(owner.user), "user" },
    { "app", TEXT, AT(owner.app), "app" },
    { "lineage", TEXT, AT(owner.lineage) },
    { "realm", TEXT, AT(realm) },
    { "widened", FLAG, AT(widened) },
    { "on_trial", FLAG, AT(on_trial) },
    { "policy", POLICY, AT(policy), "policy" },
    { "skill", TEXT, AT(skill.name) },
    { "skill_description", TEXT, AT(skill.description) },
    { "skill_prompt", TEXT, AT(skill.prompt) },
    { "skill_lists_tools", FLAG, AT(skill.grant.lists_tools) },
    { "skill_tools", TEXTS, AT(skill.grant.tools) },
    { "skill_disallowed", TEXTS, AT(skill.grant.disallowed) },
    { "guest", FLAG, AT(is_guest) },
    { "home", TEXT, AT(home) },
    { "user", TEXT, AT(user) },
    { "umask", MODE, AT(umask) },
    { "host_environment", TEXTS, AT(host_environment) },
    { "environment", TEXTS, AT(environment) },
    { "frozen", FLAG, AT(frozen), "frozen" },
    { "offline", FLAG, AT(offline), "offline" },
    { "added_names", TEXTS, AT(added_names), "env" },
    { "ro", TEXTS, AT(read_only), "ro" },
    { "hide", TEXTS, AT(hide), "hide" },
    { "show", TEXTS, AT(show), "show" },
    { "mounts", TEXTS, AT(furnishing.mounts), "mounts" },
    { "requirements", TEXT, AT(furnishing.requirements) },
    { "allow_net", TEXTS, AT(network.allow), "allow_net" },
    { "first_allow_net", TEXTS, AT(network.made_with) },
    { "publish", TEXTS, AT(network.publish), "publish" },
    { "publisher", TEXT, AT(network.publisher) },
    { "secrets", TEXTS, AT(network.secrets), "secrets" },
    { "proxy_environment", TEXTS, AT(network.host_variables) },
    { "timeout_s", AMOUNT, AT(limits.timeout_s), "timeout_s" },
    { "idle_timeout_s", AMOUNT, AT(limits.idle_timeout_s), "idle_timeout_s" },
    { "cpu_time_s", AMOUNT, AT(limits.cpu_time_s), "cpu_time_s" },
    { "cpus", AMOUNT, AT(limits.cpus), "cpus" },
    { "memory", COUNT, AT(limits.memory), "memory" },
    { "pids", COUNT, AT(limits.pids), "pids" },
    { "open_files", COUNT, AT(limits.open_files), "open_files" },
    { "disk", COUNT, AT(limits.disk), "disk" },
    { "soft_cpus", AMOUNT, AT(soft.amounts.cpus), "soft_cpus" },
    { "soft_memory", COUNT, AT(soft.amounts.memory), "soft_memory" },
    { "soft_pids", COUNT, AT(soft.amounts.pids), "soft_pids" },
    { "soft_disk", COUNT, AT(soft.amounts.disk), "soft_disk" },
    { "soft_action", TEXT, AT(soft.action), "soft_action" },
    { "soft_after_s", AMOUNT, AT(soft.after_s), "soft_after_s" },
    { "soft_violations", COUNT, AT(soft.violations), "soft_violations" },
};

static json_t *text_value(const char *text, bool escaped)
{
    g_autofree char *ascii = escaped ? g_strescape(text, NULL) : NULL;
    return fp_json_bytes(escaped ? ascii : text);
}

/* NULL for what is unset. */
static json_t *value_of(const fp_settings *settings, const field *which, bool escaped)
{
    const void *member = (const char *)settings + which->offset;
    json_t *list;
    switch (which->type) {
    case TEXT:
        return *(char *const *)member ? text_value(*(char *const *)member, escaped) : NULL;
    case TEXTS:
        list = json_array();
        for (char **item = *(const GStrv *)member; item && *item; item++)
            json_array_append_new(list, text_value(*item, escaped));
        return list;
    case FLAG:
        return *(const bool *)member ? json_true() : NULL;
    case MODE:
        return json_integer(*(const mode_t *)member);
    case COUNT:
        return *(const int64_t *)member ? json_integer(*(const int64_t *)member) : NULL;
    case AMOUNT:
        return *(const double *)member > 0 ? json_real(*(const double *)member) : NULL;
    case POLICY:
        return escaped ? text_value(settings->policy->text, true)
                       : fp_policy_identity(settings->policy);
    }
    return NULL;
}

static json_t *to_json(const fp_settings *settings, bool stored)
{
    json_t *object = json_object();
    for (const field *which = fields; which < fields + G_N_ELEMENTS(fields); which++) {
        const char *key = stored ? which->key : which->shown_as;
        json_t *value = key ? value_of(settings, which, stored) : NULL;
        if (value)
            json_object_set_new(object, key, value);
    }
    return object;
}

json_t *fp_settings_describe(const fp_settings *settings)
{
    return to_json(settings, false);
}

char *fp_settings_encode(const fp_settings *settings)
{
    g_autoptr(json_t) object = to_json(settings, true);
    return json_dumps(object, JSON_COMPACT);
}

static char *unescape(const json_t *value)
{
    return json_is_string(value) ? g_strcompress(json_string_value(value)) : NULL;
}

static const fp_policy *parse_policy(const json_t *value)
{
    fp_error ignored;
    g_autofree char *text = unescape(value);
    return text ? fp_policy_parse(text, &ignored) : NULL;
}

static void set_member(fp_settings *settings, const field *which, const json_t *value)
{
    void *member = (char *)settings + which->offset;
    switch (which->type) {
    case TEXT:
        *(char **)member = unescape(value);
        break;
    case TEXTS:
        *(GStrv *)member = g_new0(char *, json_array_size(value) + 1);
        for (size_t i = 0; i < json_array_size(value); i++)
            (*(GStrv *)member)[i] = unescape(json_array_get(value, i));
        break;
    case FLAG:
        *(bool *)member = json_is_true(value);
        break;
    case MODE:
        *(mode_t *)member = (mode_t)json_integer_value(value);
        break;
    case COUNT:
        *(int64_t *)member = json_integer_value(value);
        break;
    case AMOUNT:
        *(double *)member = json_number_value(value);
        break;
    case POLICY:
        *(const fp_policy **)member = parse_policy(value);
        break;
    }
}

/* Not a list that is merely shorter, which might hide less. */
static bool is_damaged(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_string(json_array_get(list, i)))
            return true;
    return false;
}

fp_settings *fp_settings_decode(const char *text)
{
    g_autoptr(json_t) object = json_loads(text, 0, NULL);
    g_autoptr(fp_settings) settings = g_atomic_rc_box_new0(fp_settings);
    for (const field *which = fields; which < fields + G_N_ELEMENTS(fields); which++) {
        const json_t *value = json_object_get(object, which->key);
        if (is_damaged(value))
            return NULL;
        set_member(settings, which, value);
    }
    bool is_whole = settings->home && settings->user && settings->realm && settings->policy;
    return is_whole ? g_steal_pointer(&settings) : NULL;
}

char *fp_settings_encode_original(const fp_settings *settings)
{
    fp_settings original = *settings;
    original.network.allow = settings->network.made_with;
    return fp_settings_encode(&original);
}

fp_settings *fp_settings_with_rules(const fp_settings *settings, GStrv allow)
{
    g_auto(GStrv) rules = allow;
    fp_settings changed = *settings;
    changed.network.allow = rules;
    g_autofree char *text = fp_settings_encode(&changed);
    return fp_settings_decode(text);
}
