#include "policy/policy.h"

#include "base/files.h"
#include "git/glob.h"
#include "ledger/canonical.h"
#include "policy/file/keys.h"
#include "policy/rules/rules.h"
#include "policy/shell/text.h"
#include "policy/tool_names.h"

#define DEFAULT_PENDING_S (60 * 60)

enum {
    REMEMBERED = 16
};

static GMutex recent_lock;
static GQueue recent; /* the latest used first; it holds a reference to each */

const char *fp_verdict_name(fp_verdict verdict)
{
    static const char *const names[] = {
        [FP_VERDICT_ALLOW] = "allow", [FP_VERDICT_REVIEW] = "review",
        [FP_VERDICT_ASK] = "ask",     [FP_VERDICT_ASK_EVERY_TIME] = "ask_every_time",
        [FP_VERDICT_DENY] = "deny",
    };
    return names[verdict];
}

static void clear_entry(void *entry)
{
    g_free(((fp_policy_entry *)entry)->text);
}

static GArray *new_entries(void)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(fp_policy_entry));
    g_array_set_clear_func(entries, clear_entry);
    return entries;
}

static void clear_policy(void *data)
{
    fp_policy *policy = data;
    g_free(policy->text);
    g_strfreev(policy->denied_tools);
    g_strfreev(policy->asked_tools);
    g_strfreev(policy->programs);
    g_strfreev(policy->paths.hide);
    g_strfreev(policy->paths.read_only);
    g_strfreev(policy->paths.allow);
    g_array_unref(policy->network.allow);
    g_array_unref(policy->network.deny);
    fp_rules_free(policy->rules);
}

const fp_policy *fp_policy_ref(const fp_policy *policy)
{
    return *policy->text ? g_atomic_rc_box_acquire((fp_policy *)policy) : policy;
}

void fp_policy_unref(const fp_policy *policy)
{
    if (policy && *policy->text)
        g_atomic_rc_box_release_full((fp_policy *)policy, clear_policy);
}

static const fp_policy *build(const char *text, const fp_digest *hash, fp_error *err)
{
    fp_policy *policy = g_atomic_rc_box_new0(fp_policy);
    policy->text = g_strdup(text);
    g_strlcpy(policy->hash, hash->text, sizeof policy->hash);
    policy->preset = "default";
    policy->network.allow = new_entries();
    policy->network.deny = new_entries();
    policy->approvals.pending_s = DEFAULT_PENDING_S;
    policy->rules = fp_rules_new();
    if (fp_keys_read(policy, err) == 0)
        return policy;
    fp_policy_unref(policy);
    return NULL;
}

const fp_policy *fp_policy_default(void)
{
    static const fp_policy *built_in;
    if (g_once_init_enter(&built_in)) {
        fp_digest hash = fp_sha256("", 0);
        g_once_init_leave(&built_in, build("", &hash, &(fp_error){ 0 }));
    }
    return built_in;
}

/* Comparing the texts is as sure as comparing their hashes, and much quicker than making one. */
static const fp_policy *recall(const char *text)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&recent_lock);
    for (GList *link = recent.head; link; link = link->next) {
        if (g_str_equal(((const fp_policy *)link->data)->text, text)) {
            g_queue_unlink(&recent, link);
            g_queue_push_head_link(&recent, link);
            return fp_policy_ref(link->data);
        }
    }
    return NULL;
}

static void remember(const fp_policy *policy)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&recent_lock);
    g_queue_push_head(&recent, (fp_policy *)fp_policy_ref(policy));
    if (recent.length > REMEMBERED)
        fp_policy_unref(g_queue_pop_tail(&recent));
}

const fp_policy *fp_policy_parse(const char *text, fp_error *err)
{
    if (!text || !*text)
        return fp_policy_default();
    const fp_policy *policy = recall(text);
    if (policy)
        return policy;
    size_t size = strlen(text);
    if (size > FP_POLICY_MAX_BYTES) {
        fp_error_set(err, FP_TOO_LARGE, "the policy is over 1MiB; use wildcards to shorten it");
        return NULL;
    }
    fp_digest hash = fp_sha256(text, size);
    policy = build(text, &hash, err);
    if (policy)
        remember(policy);
    return policy;
}

static char *decode(const GString *bytes, fp_error *err)
{
    g_autofree char *text = NULL;
    gsize size = bytes->len;
    if (g_str_has_prefix(bytes->str, "\xff\xfe") || g_str_has_prefix(bytes->str, "\xfe\xff"))
        text = g_convert(bytes->str, (gssize)bytes->len, "UTF-8", "UTF-16", NULL, &size, NULL);
    else
        text = g_memdup2(bytes->str, bytes->len + 1);
    if (!text || strlen(text) != size)
        fp_error_set(err, FP_INVALID_ARGS, "it is not text; save the file as UTF-8");
    else if (size == 0)
        fp_error_set(err, FP_INVALID_ARGS, "line 1: " FP_EMPTY_POLICY);
    else
        return g_steal_pointer(&text);
    return NULL;
}

const fp_policy *fp_policy_load(const char *path, fp_error *err)
{
    /* Without O_NONBLOCK, a FIFO that nobody writes to would hold this thread for ever. */
    fp_autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    g_autoptr(GString) bytes = fd < 0 ? NULL : fp_read_all(fd, FP_POLICY_MAX_BYTES);
    if (!bytes && errno == EFBIG) {
        fp_error_set(err, FP_TOO_LARGE, "%s is over 1MiB; use wildcards to shorten it", path);
        return NULL;
    }
    if (!bytes) {
        fp_error_set_errno(err, "read the policy %s", path);
        return NULL;
    }
    g_autofree char *text = decode(bytes, err);
    const fp_policy *policy = text ? fp_policy_parse(text, err) : NULL;
    if (!policy)
        fp_error_prefix(err, "%s", path);
    return policy;
}

json_t *fp_policy_identity(const fp_policy *policy)
{
    return json_pack("{ss ss*}", "preset", policy->preset, "sha256",
                     *policy->text ? policy->hash : NULL);
}

json_t *fp_policy_description(const fp_policy *policy)
{
    json_t *description = fp_policy_identity(policy);
    json_object_update_new(description, fp_keys_describe(policy));
    if (json_array_size(policy->rules->skipped))
        json_object_set_new(description, "skipped", json_deep_copy(policy->rules->skipped));
    return description;
}

fp_verdict fp_policy_tool_verdict(const fp_policy *policy, const char *tool)
{
    if (fp_tool_is_among(tool, policy->denied_tools))
        return FP_VERDICT_DENY;
    return fp_tool_is_among(tool, policy->asked_tools) ? FP_VERDICT_ASK : FP_VERDICT_ALLOW;
}

bool fp_policy_allows_program(const fp_policy *policy, const char *path)
{
    if (!*policy->programs)
        return true;
    /* Through a link, a/.. can be anywhere. */
    if (path[0] != '/' || strstr(path, "/../"))
        return false;
    for (char **allowed = policy->programs; *allowed; allowed++)
        if (fp_glob_match(*allowed, **allowed == '/' ? path : fp_system_name(path)))
            return true;
    return false;
}
