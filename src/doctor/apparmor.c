#include "doctor/apparmor.h"

#include <string.h>

#include "base/files.h"
#include "limits/userns.h"

/* Even in quotes AppArmor reads these as patterns, variables or escapes. */
static bool is_literal(const char *path)
{
    for (const char *c = path; *c; c++)
        if (g_ascii_iscntrl(*c) || strchr("\"\\*?[]{}^", *c))
            return false;
    return g_utf8_validate(path, -1, NULL);
}

json_t *fp_apparmor_profile(const char *program, fp_error *err)
{
    if (!is_literal(program)) {
        fp_error_set(err, FP_UNSUPPORTED,
                     "an AppArmor profile cannot name %s; move forkpen to a plainer path", program);
        return NULL;
    }
    /* Each copy of forkpen has its own. */
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, program, -1);
    g_autofree char *path = g_strdup_printf("/etc/apparmor.d/forkpen-init-%.8s", hash);
    g_autofree char *text =
        g_strdup_printf("# Lets forkpen create user namespaces. It confines nothing.\n"
                        "abi <abi/4.0>,\n"
                        "\n"
                        "profile forkpen-init-%.8s \"%s\" flags=(unconfined) {\n"
                        "  userns,\n"
                        "}\n",
                        hash, program);
    return json_pack("{ssss}", "path", path, "text", text);
}

static bool is_installed(const json_t *profile)
{
    const char *path = json_string_value(json_object_get(profile, "path"));
    g_autoptr(GString) found = fp_read_file(AT_FDCWD, path, 1 << 20);
    return found && g_str_equal(found->str, json_string_value(json_object_get(profile, "text")));
}

json_t *fp_apparmor_missing_profile(fp_error *err)
{
    fp_autoclose int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!fp_userns_needs_profile(proc))
        return json_null();
    g_autofree char *server = g_file_read_link("/proc/self/exe", NULL);
    if (!server) {
        fp_error_set_errno(err, "find the server's program");
        return NULL;
    }
    g_autofree char *folder = g_path_get_dirname(server);
    g_autofree char *init = g_build_filename(folder, "forkpen-init", NULL);
    g_autoptr(json_t) profile = fp_apparmor_profile(init, err);
    return profile && is_installed(profile) ? json_null() : g_steal_pointer(&profile);
}
