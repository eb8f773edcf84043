#include "store/mirror.h"

fp_mirror *fp_mirror_new(int layer_fd G_GNUC_UNUSED, int proc_fd G_GNUC_UNUSED)
{
    return NULL;
}

void fp_mirror_free(fp_mirror *mirror G_GNUC_UNUSED)
{
}

int fp_mirror_take(fp_mirror *mirror G_GNUC_UNUSED, const fp_id *layer G_GNUC_UNUSED, fp_error *err)
{
    return fp_fail(err, FP_UNSUPPORTED, "a step cannot be recorded while other processes run");
}

void fp_mirror_confirm(fp_mirror *mirror G_GNUC_UNUSED)
{
}
