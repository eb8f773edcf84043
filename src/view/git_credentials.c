#include "view/git_credentials.h"

#include <stdbool.h>
#include <string.h>

#include "base/files.h"
#include "git/config.h"

enum {
    LARGEST_FILE = 4 << 20
};

/* In the last part of a key. */
static const char *const secret_names[] = { "extraheader", "token",     "pass",  "secret", "apikey",
                                            "api-key",     "accesskey", "oauth", "cookie", NULL };

/* Anywhere: how tokens start, and how they are handed to a server or a program. */
static const char *const secret_marks[] = { "ghp_",    "gho_",        "ghs_",   "ghu_",
                                            "ghr_",    "github_pat_", "glpat-", "authorization:",
                                            "bearer ", "token=",      "token:", "password=",
                                            "secret=", "sshpass ",    NULL };

static bool holds_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        if (strcasestr(text, *parts))
            return true;
    return false;
}

/* Over SSH the user's name is needed and is no secret; over HTTP it is often the token itself. */
static char *without_userinfo(const char *text)
{
    GString *out = g_string_new(NULL);
    for (const char *mark; (mark = strstr(text, "://"));) {
        const char *authority = mark + strlen("://");
        const char *at = memrchr(authority, '@', strcspn(authority, "/ \t\n"));
        g_string_append_len(out, text, authority - text);
        if (at && g_str_has_suffix(out->str, "ssh://")) {
            g_string_append_len(out, authority, (gssize)strcspn(authority, ":@"));
            g_string_append_c(out, '@');
        }
        text = at ? at + 1 : authority;
    }
    return g_string_free(g_string_append(out, text), FALSE);
}

/* Appends what may be shown of `setting`, and returns whether that is all of it. */
static bool append_cleaned(GString *out, GString *open_section, const fp_git_setting *setting)
{
    g_autofree char *key = without_userinfo(setting->key);
    g_autofree char *whole_value = setting->value ? without_userinfo(setting->value) : NULL;
    const char *value = whole_value;
    const char *dot = strrchr(key, '.');
    if (!dot || g_str_has_prefix(key, "credential.") || holds_any(dot, secret_names) ||
        holds_any(key, secret_marks) || (value && holds_any(value, secret_marks)))
        return false;
    /* A proxy may be written without a scheme. */
    if (value && g_str_has_suffix(dot, "proxy") && strchr(value, '@'))
        value = strrchr(value, '@') + 1;
    bool whole = g_str_equal(key, setting->key) && g_strcmp0(value, setting->value) == 0;
    fp_git_append_keyed(out, open_section, key, value);
    return whole;
}

fp_settings_verdict fp_git_remove_credentials(int dir, const char *path, GString *cleaned)
{
    g_autoptr(GString) text = fp_read_file(dir, path, LARGEST_FILE);
    g_autoptr(GArray) settings = text ? fp_git_config_parse(text->str, text->len) : NULL;
    if (!settings)
        return FP_SETTINGS_UNREADABLE;
    /* The text as a whole covers comments and the names of empty sections. */
    g_autofree char *scrubbed = without_userinfo(text->str);
    bool harmless = g_str_equal(scrubbed, text->str) && !holds_any(text->str, secret_marks);
    g_autoptr(GString) open_section = g_string_new(NULL);
    for (size_t i = 0; i < settings->len; i++)
        harmless &=
            append_cleaned(cleaned, open_section, &g_array_index(settings, fp_git_setting, i));
    return harmless ? FP_SETTINGS_HARMLESS : FP_SETTINGS_CLEANED;
}
