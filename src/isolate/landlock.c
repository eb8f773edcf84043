#include "isolate/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "isolate/failure.h"

/* Newer than the oldest headers that forkpen builds with, each with the ABI that brought it. */
enum {
    ABI_REFER = 2,
    ABI_TRUNCATE = 3,
    ABI_SCOPES = 6,
    ABI_RESOLVE_UNIX = 9,

    ACCESS_UP_TO_REFER = (1 << 14) - 1,
    ACCESS_TRUNCATE = 1 << 14,
    ACCESS_RESOLVE_UNIX = 1 << 16,
    SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 3,
};

typedef struct {
    uint64_t handled_access_fs;
    uint64_t handled_access_net;
    uint64_t scoped;
} ruleset_attributes;

typedef struct {
    int fd;
    uint64_t truncation, anything; /* of the rights that it handles */
} fp_ruleset;

#define READ \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
/* No rule grants ACCESS_RESOLVE_UNIX: sockets made inside the sandbox do not need it. */
#define NEVER (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK | ACCESS_RESOLVE_UNIX)

static int landlock_abi(void)
{
    return (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

static void allow(int ruleset, const char *path, uint64_t access)
{
    fp_autoclose int folder = MUST(open(path, O_PATH | O_CLOEXEC), "open %s", path);
    struct landlock_path_beneath_attr rule = { .allowed_access = access, .parent_fd = folder };
    MUST_FOR(FP_CAUSE_LANDLOCK,
             syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
             "allow %s in Landlock", path);
}

static void allow_own_places(int ruleset, const fp_plan *plan, uint64_t anything)
{
    uint64_t writing = anything & (LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE);
    allow(ruleset, "/", READ);
    allow(ruleset, "/dev", writing);
    allow(ruleset, "/proc", writing);
    allow(ruleset, "/dev/shm", anything);
    allow(ruleset, "/tmp", anything);
    allow(ruleset, plan->home, anything);
    for (size_t i = 0; i < plan->head.tree_count; i++)
        allow(ruleset, plan->trees[i].path, anything);
}

static fp_ruleset begin(int oldest_abi)
{
    int abi = MUST_FOR(FP_CAUSE_LANDLOCK, landlock_abi(), "use Landlock");
    if (abi < oldest_abi) {
        errno = EOPNOTSUPP;
        fp_give_up(FP_CAUSE_LANDLOCK, "use Landlock version %d", abi);
    }
    uint64_t truncation = abi >= ABI_TRUNCATE ? ACCESS_TRUNCATE : 0;
    ruleset_attributes attributes = {
        .handled_access_fs =
            ACCESS_UP_TO_REFER | truncation | (abi >= ABI_RESOLVE_UNIX ? ACCESS_RESOLVE_UNIX : 0),
        .scoped = abi >= ABI_SCOPES ? SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS : 0,
    };
    int ruleset = MUST_FOR(FP_CAUSE_LANDLOCK,
                           syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0),
                           "create a Landlock ruleset");
    return (fp_ruleset){ ruleset, truncation, attributes.handled_access_fs & ~NEVER };
}

void fp_landlock_restrict_to(const char *folder, char **readable, const char *const *devices)
{
    const uint64_t read_file = READ & ~LANDLOCK_ACCESS_FS_READ_DIR;
    fp_ruleset rules = begin(ABI_SCOPES); /* or signals would reach the user's processes */
    fp_autoclose int ruleset = rules.fd;
    struct stat st;
    allow(ruleset, folder, rules.anything);
    for (; *readable; readable++)
        if (stat(*readable, &st) == 0)
            allow(ruleset, *readable, S_ISDIR(st.st_mode) ? READ : read_file);
    for (; *devices; devices++)
        if (stat(*devices, &st) == 0)
            allow(ruleset, *devices, read_file | LANDLOCK_ACCESS_FS_WRITE_FILE | rules.truncation);
    MUST_FOR(FP_CAUSE_LANDLOCK, syscall(SYS_landlock_restrict_self, ruleset, 0), "enter Landlock");
}

void fp_landlock_restrict(const fp_plan *plan)
{
    fp_ruleset rules = begin(ABI_REFER);
    fp_autoclose int ruleset = rules.fd;
    if (plan->head.has_image)
        allow(ruleset, "/", rules.anything);
    else
        allow_own_places(ruleset, plan, rules.anything);
    MUST_FOR(FP_CAUSE_LANDLOCK, syscall(SYS_landlock_restrict_self, ruleset, 0), "enter Landlock");
}
