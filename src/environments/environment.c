#include "environments/environment.h"

#include "assets/cache.h"
#include "assets/mounts.h"
#include "policy/destination.h"

#define FOR_EACH_ECOSYSTEM(name) for (fp_ecosystem name = 0; (name) < FP_ECOSYSTEM_COUNT; (name)++)

fp_environment *fp_environment_new(fp_settings *settings, fp_requirements *requirements,
                                   const json_t *install_settings, char **variables, fp_error *err)
{
    g_autoptr(fp_environment) environment = g_new0(fp_environment, 1);
    fp_install_job *job = &environment->job;
    job->requirements = requirements;
    job->settings = fp_settings_ref(settings);
    job->most_bytes = fp_install_cache_size(install_settings);
    FOR_EACH_ECOSYSTEM (each)
        if (fp_install_fetches(requirements, each) &&
            fp_index_find(install_settings, each, settings->owner.tenant ? NULL : variables,
                          &job->indexes[each], err) < 0)
            return NULL;
    return g_steal_pointer(&environment);
}

void fp_environment_free(fp_environment *environment)
{
    FOR_EACH_ECOSYSTEM (each)
        fp_index_clear(&environment->job.indexes[each]);
    fp_requirements_free(environment->job.requirements);
    fp_settings_unref(environment->job.settings);
    g_free(environment);
}

static bool is_listed(const GArray *entries, const char *host)
{
    fp_error ignored;
    fp_destination to;
    fp_destination_rule rule;
    for (guint i = 0; i < entries->len; i++)
        if (fp_destination_parse(host, 0, &to, &ignored) == 0 &&
            fp_destination_rule_parse(g_array_index(entries, fp_policy_entry, i).text, &rule,
                                      &ignored) == 0 &&
            fp_destination_rule_matches(&rule, &to))
            return true;
    return false;
}

int fp_environment_check_reach(const fp_environment *environment, bool must_be_allowed,
                               fp_error *err)
{
    const fp_policy *policy = environment->job.settings->policy;
    FOR_EACH_ECOSYSTEM (each) {
        char **rules = environment->job.indexes[each].rules;
        if (rules && (is_listed(policy->network.deny, *rules) ||
                      (must_be_allowed && !is_listed(policy->network.allow, *rules))))
            return fp_fail(
                err, FP_DENIED,
                "the skill needs packages from %s, which the policy's `network` does not "
                "allow; the administrator can change that",
                *rules);
    }
    return 0;
}

static void prepend(fp_settings *settings, const char *name, const char *place, const char *folder)
{
    const char *before = g_environ_getenv(settings->environment, name);
    g_autofree char *list = g_strconcat(place, folder, before ? ":" : NULL, before, NULL);
    settings->environment = g_environ_setenv(settings->environment, name, list, TRUE);
}

bool fp_environment_mount(fp_environment *environment)
{
    const fp_install_job *job = &environment->job;
    fp_settings *settings = job->settings;
    bool is_built = true;
    FOR_EACH_ECOSYSTEM (each)
        environment->keys[each] = fp_install_is_needed(job->requirements, each)
                                      ? fp_install_key(job, each)
                                      : (fp_id){ "" };
    FOR_EACH_ECOSYSTEM (each) {
        const fp_id *key = &environment->keys[each];
        const char *place = fp_install_place(each);
        if (!*key->text)
            continue;
        fp_settings_mount(settings, key, place);
        prepend(settings, "PATH", place, each == FP_PYTHON ? "/bin" : "/.bin");
        if (each == FP_PYTHON)
            settings->environment =
                g_environ_setenv(settings->environment, "VIRTUAL_ENV", place, TRUE);
        is_built &= fp_cache_has(key);
    }
    return is_built;
}

typedef struct {
    const fp_install_job *job;
    fp_ecosystem ecosystem;
    const char *label;
} part;

static int install_part(void *context, int dir, fp_error *err)
{
    const part *work = context;
    const fp_onlooker *onlooker = work->job->onlooker;
    g_autofree char *news = g_strconcat("installing ", work->label, NULL);
    onlooker->hear(onlooker->context, news);
    return fp_install(work->job, work->ecosystem, dir, err);
}

int fp_environment_build(fp_environment *environment, const fp_onlooker *onlooker, fp_error *err)
{
    fp_install_job *job = &environment->job;
    job->onlooker = onlooker;
    FOR_EACH_ECOSYSTEM (each) {
        g_autofree char *label =
            g_strdup_printf("%s for %s", each == FP_PYTHON ? "Python packages" : "npm packages",
                            job->settings->skill.name);
        fp_cache_order order = { environment->keys[each],
                                 job->settings->owner.tenant,
                                 label,
                                 job->most_bytes,
                                 install_part,
                                 &(part){ job, each, label },
                                 job->onlooker };
        if (*order.key.text && fp_cache_ensure(&order, err) < 0)
            return -1;
    }
    return 0;
}
