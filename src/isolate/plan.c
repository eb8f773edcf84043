#include "isolate/plan.h"

#include <stdlib.h>

#include "base/fd.h"
#include "base/path.h"
#include "isolate/failure.h"
#include "isolate/request.h"

static const char *deeper_holder(const char *path, const char *holder, const char *candidate)
{
    return fp_path_within(path, candidate) && (!holder || strlen(candidate) > strlen(holder))
               ? candidate
               : holder;
}

static const char *own_mount_above(const fp_plan *plan, const char *path)
{
    const char *holder = plan->head.has_image
                             ? NULL
                             : deeper_holder(path, deeper_holder(path, NULL, "/tmp"), plan->home);
    for (size_t i = 0; i < plan->head.tree_count; i++)
        if (*plan->trees[i].folder)
            holder = deeper_holder(path, holder, plan->trees[i].path);
    return holder;
}

/* Finds the nearest mount above a step: a sandbox's own, a shared folder, or another step's. */
static void place_step(fp_plan *plan, int index)
{
    fp_plan_step *step = &plan->steps[index];
    const char *holder = own_mount_above(plan, step->path);
    /* Beneath an image's writable root, what is to stay read-only needs a mount of its own. */
    bool stays_fixed = step->kind == FP_STEP_COPY || step->kind == FP_STEP_SINGLE_FILE;
    step->carried = holder || (plan->head.has_image && stays_fixed);
    step->share = -1;
    for (int i = 0; i < index; i++) {
        const fp_plan_step *earlier = &plan->steps[i];
        if (!fp_step_mounts(earlier) || !fp_path_within(step->path, earlier->path) ||
            (holder && !fp_path_within(earlier->path, holder)))
            continue;
        holder = earlier->path;
        step->carried = fp_step_shares_folder(earlier);
        step->share = step->carried ? i : -1;
    }
    if (step->kind == FP_STEP_CONCEAL && step->share >= 0)
        step->carried = false;
}

fp_plan fp_plan_receive(void)
{
    fp_plan plan = { .privileged = geteuid() == 0 };
    fp_request request = fp_request_await(FP_ISOLATE_PLAN, &plan.head, sizeof plan.head);
    size_t trees = plan.head.tree_count, steps = plan.head.step_count;
    char **strings = fp_request_strings(&request, 2 + 4 * trees + 3 * steps);
    plan.steps = calloc(steps + 1, sizeof *plan.steps);
    if (!plan.steps || trees > FP_ISOLATE_MAX_TREES ||
        plan.head.image_layer_count > 1 + FP_ISOLATE_MAX_IMAGE_LAYERS)
        fp_give_up(FP_CAUSE_OTHER, "hold the plan");
    plan.image_layers = fp_request_strings(&request, plan.head.image_layer_count);

    char **next = strings;
    plan.state = *next++;
    plan.home = *next++;
    for (size_t i = 0; i < trees; i++, next += 4)
        plan.trees[i] = (fp_plan_tree){ next[0], next[1], next[2], next[3] };
    for (size_t i = 0; i < steps; i++, next += 3) {
        plan.steps[i] = (fp_plan_step){ .kind = (fp_step_kind)next[0][0],
                                        .as_owner = next[0][1] == FP_STEP_AS_OWNER,
                                        .path = next[1],
                                        .source = next[2] };
        place_step(&plan, (int)i);
    }
    free(strings);
    return plan;
}
