#include "code/warm.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "base/programs.h"
#include "code/drivers.h"
#include "code/language.h"
#include "providers/admission.h"

enum {
    /* Then another takes over, with a new hash seed and layout, and any upgrade of the host's. */
    LIFETIME_S = 600,
    /* Polled memory counts the pages that a run shares with the interpreter. */
    LEAST_MEMORY = 128 << 20,
};

/* These are read as the interpreter or numpy starts, so it would be too late for them. */
static bool shapes_start(const char *variable)
{
    static const char *const prefixes[] = { "PYTHON",  "LD_",     "GLIBC_",    "MALLOC_", "GCONV_",
                                            "LOCPATH", "OPENSSL", "OPENBLAS_", "GOTO",    "OMP_",
                                            "MKL_",    "BLIS_",   "NPY_",      "NUMPY_" };
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(variable, prefixes[i]))
            return true;
    return false;
}

static bool is_system_folder(const char *folder)
{
    return g_strv_contains((const char *const[]){ "/usr/local/bin", "/usr/bin", "/bin", NULL },
                           folder);
}

/*
 * The first python3 on the PATH, if that and what it links to are the system's own. Other folders
 * are looked at only if the sandbox will see them too, or a caller could probe the host this way.
 */
static char *find_system_python(const fp_settings *settings)
{
    const char *search = g_environ_getenv(settings->environment, "PATH");
    bool sees_toolchains = !settings->owner.tenant &&
                           !g_strv_contains((const char *const *)settings->added_names, "PATH");
    g_auto(GStrv) entries = g_strsplit(search ? search : "", ":", 0);
    for (char **entry = entries; *entry && **entry == '/'; entry++) {
        g_autofree char *program = g_build_filename(*entry, fp_python.program, NULL);
        g_autofree char *target =
            sees_toolchains || is_system_folder(*entry) ? realpath(program, NULL) : NULL;
        if (!target)
            continue;
        g_autofree char *its_folder = g_path_get_dirname(target);
        return is_system_folder(*entry) && is_system_folder(its_folder) ? g_steal_pointer(&program)
                                                                        : NULL;
    }
    return NULL;
}

/* The interpreter sees all of /usr, so nothing of the sandbox's own may lie there. */
static bool sees_only_the_host(const fp_settings *settings)
{
    fp_system_request view = fp_settings_pool_request(settings).system;
    return fp_is_native(settings) && !view.image && !*view.read_only &&
           !(view.cached && *view.cached) && !fp_path_within(view.home, "/usr") &&
           !fp_path_within(fp_settings_root(settings), "/usr");
}

/* Each fork pays for all that is loaded. A wrong guess costs only time. */
static bool needs_numpy(const char *code)
{
    static const char *const users[] = { "numpy",      "scipy",   "pandas",
                                         "matplotlib", "sklearn", "torch" };
    for (size_t i = 0; i < G_N_ELEMENTS(users); i++)
        if (strstr(code, users[i]))
            return true;
    return false;
}

void fp_warm_python_choose(fp_settings *settings, const char *code)
{
    if (!sees_only_the_host(settings) || settings->limits.memory < LEAST_MEMORY)
        return;
    for (char **variable = settings->environment; *variable; variable++)
        if (shapes_start(*variable))
            return;
    g_autofree char *program = find_system_python(settings);
    if (!program)
        return;
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_add(command, program);
    g_strv_builder_addv(command, (const char **)fp_python.command + 1);
    const char *heavy = needs_numpy(code) ? "numpy numpy.random" : "";
    g_strv_builder_add_many(command, FP_WARM_LIBRARY, heavy, fp_driver_warm_python, NULL);
    const char *tenant = settings->owner.tenant;
    settings->warm = (fp_warm){
        g_strv_builder_end(command),
        g_strdup_printf("%s (%s) %s %" G_GINT64_FORMAT, program, heavy, tenant ? tenant : "",
                        g_get_monotonic_time() / G_USEC_PER_SEC / LIFETIME_S),
    };
}
