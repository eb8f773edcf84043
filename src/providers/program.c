#include <sys/utsname.h>

#include "base/files.h"
#include "providers/provider.h"
#include "tunnel/protocol.h"

static GMutex lock;
static GHashTable *programs; /* by path */

char *fp_program_path(const char *name, const char *machine)
{
    struct utsname own = { 0 };
    uname(&own);
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ? self : "");
    bool is_own = !machine || g_str_equal(machine, own.machine);
    /* The name may have come from the machine itself. */
    g_autofree char *plain =
        is_own ? NULL : g_strcanon(g_strndup(machine, 32), G_CSET_a_2_z G_CSET_DIGITS, '_');
    return g_strconcat(folder, "/", name, is_own ? NULL : ".", plain, NULL);
}

static fp_far_program *load(const char *path, fp_error *err)
{
    fp_autoclose int file = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GMappedFile) mapped = file < 0 ? NULL : g_mapped_file_new_from_fd(file, FALSE, NULL);
    if (!mapped) {
        fp_error_set(
            err, FP_UNSUPPORTED,
            "%s is missing; build forkpen for that machine, and install its " FP_FAR_PROGRAM
            " under this name",
            path);
        return NULL;
    }
    fp_far_program program = { g_strdup(path), g_mapped_file_get_bytes(mapped) };
    g_autofree char *hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, program.content);
    g_strlcpy(program.sha256, hash, sizeof program.sha256);
    return g_memdup2(&program, sizeof program);
}

const fp_far_program *fp_far_program_for(const char *machine, fp_error *err)
{
    g_autofree char *path = fp_program_path(FP_FAR_PROGRAM, machine);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!programs)
        programs = g_hash_table_new(g_str_hash, g_str_equal);
    fp_far_program *program = g_hash_table_lookup(programs, path);
    if (!program && (program = load(path, err)))
        g_hash_table_insert(programs, program->path, program);
    return program;
}
