#include "core/programs.h"

#include "core/args.h"
#include "isolate/protocol.h"

static bool lists_programs(const fp_policy *policy)
{
    return policy && *policy->programs;
}

static char *mark(const fp_call *call, const char *name, const char *folder)
{
    g_autofree char *path = g_canonicalize_filename(name, folder);
    bool is_listed = fp_policy_allows_program(call->policy, path) &&
                     (!call->caller_policy || fp_policy_allows_program(call->caller_policy, path));
    return g_strdup_printf("%c%s", is_listed ? FP_PLACE_LISTED : FP_PLACE_UNLISTED, path);
}

GStrv fp_program_places(const fp_call *call, char **environment, const char *folder)
{
    if (!lists_programs(call->policy) && !lists_programs(call->caller_policy))
        return NULL;
    const char *name = json_string_value(json_array_get(fp_arg_meaning(call, FP_IS_ARGV), 0));
    if (!name)
        return NULL;
    const char *search = g_environ_getenv(environment, "PATH");
    g_auto(GStrv) places =
        g_strsplit(search && *search && !strchr(name, '/') ? search : ".", ":", 0);
    for (char **place = places; *place; place++) {
        g_autofree char *entry = *place;
        g_autofree char *searched = g_canonicalize_filename(entry, folder);
        *place = mark(call, name, searched);
    }
    return g_steal_pointer(&places);
}
