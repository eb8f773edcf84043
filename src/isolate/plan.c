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

/* Finds the nearest mount above a step: a sandbox's own, a shared folder, or another step's. */
static void place_step(fp_plan *plan, int index)
{
    fp_plan_step *step = &plan->steps[index];
    const char *holder =
        deeper_holder(step->path, deeper_holder(step->path, NULL, "/tmp"), plan->home);
    for (size_t i = 0; i < plan->head.tree_count; i++)
        holder = deeper_holder(step->path, holder, plan->trees[i].path);
    step->carried = holder != NULL;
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
        place_step(&plan, (int)i);
    }
    free(strings);
    return plan;
}
