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

/* Whether the nearest mount above a step is a sandbox's own, and not an earlier step's. */
static bool is_carried(const fp_plan *plan, size_t index)
{
    const char *path = plan->steps[index].path;
    const char *own = deeper_holder(path, deeper_holder(path, NULL, "/tmp"), plan->home);
    for (size_t i = 0; i < plan->head.tree_count; i++)
        own = deeper_holder(path, own, plan->trees[i].path);
    for (size_t i = 0; own && i < index; i++)
        if (fp_step_mounts(&plan->steps[i]) && fp_path_within(path, plan->steps[i].path) &&
            fp_path_within(plan->steps[i].path, own))
            return false;
    return own != NULL;
}

fp_plan fp_plan_receive(void)
{
    fp_plan plan = { .privileged = geteuid() == 0 };
    fp_request request = fp_request_await(FP_ISOLATE_PLAN, &plan.head, sizeof plan.head);
    size_t trees = plan.head.tree_count, steps = plan.head.step_count;
    char **strings = fp_request_strings(&request, 2 + 4 * trees + 3 * steps);
    plan.steps = calloc(steps + 1, sizeof *plan.steps);
    if (!plan.steps || trees > FP_ISOLATE_MAX_TREES)
        fp_give_up(FP_CAUSE_OTHER, "hold the plan");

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
        plan.steps[i].carried = is_carried(&plan, i);
    }
    free(strings);
    return plan;
}
