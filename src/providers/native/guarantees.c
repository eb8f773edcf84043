#include "providers/native/guarantees.h"

json_t *fp_native_guarantees(void)
{
    return json_pack("{s:s, s:[ssssss], s:s, s:s, s:s, s:b, s:b, s:b, s:s}", "provider", "native",
                     "namespaces", "user", "mount", "pid", "network", "ipc", "uts", "project",
                     "copy-on-write", "network", "proxy only", "capabilities", "none",
                     "no_new_privileges", 1, "seccomp", 1, "landlock", 1, "kernel", "shared");
}
