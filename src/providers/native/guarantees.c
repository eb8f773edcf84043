#include "providers/native/guarantees.h"

json_t *fp_native_guarantees(void)
{
    return json_pack("{s:s, s:[ssssss], s:s, s:s, s:s, s:[ssss], s:b, s:b, s:b, s:s}", "provider",
                     "native", "namespaces", "user", "mount", "pid", "network", "ipc", "uts",
                     "project", "copy-on-write", "network", "proxy only", "capabilities", "none",
                     "capabilities_in_an_image", "CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER",
                     "CAP_FSETID", "no_new_privileges", 1, "seccomp", 1, "landlock", 1, "kernel",
                     "shared");
}
