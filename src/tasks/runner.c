#include "tasks/runner.h"

#include <poll.h>

#include "approvals/approvals.h"
#include "base/later.h"
#include "base/stopping.h"
#include "base/threads.h"
#include "base/units.h"
#include "tasks/advice.h"
#include "tasks/claims.h"
#include "tasks/plan.h"
#include "tasks/records.h"
#include "tasks/step.h"

enum {
    SAVE_AGAIN_MS = 1000
};

void fp_task_adopt_plan(fp_task *task, json_t *steps)
{
    json_t *outlines = json_array();
    for (size_t i = 0; i < json_array_size(steps); i++)
        json_array_append_new(outlines, fp_step_outline(json_array_get(steps, i)));
    task->plan = json_incref(steps);
    json_object_del(task->progress, "wants_plan");
    fp_task_tell(task, "planned", json_pack("{so}", "steps", outlines));
}

static int advance(fp_task *task, fp_error *err)
{
    const json_t *wanted = json_object_get(task->progress, "wants_plan");
    if (task->state == FP_TASK_AWAITING_PERMISSION) {
        fp_task_await_permission(task);
    } else if (wanted) {
        g_autoptr(json_t) steps = fp_advice_plan(task, fp_member_text(wanted, "hint"), err);
        if (!steps)
            return -1;
        fp_task_adopt_plan(task, steps);
    } else if (task->step.position) {
        return fp_task_advance_step(task, err);
    } else {
        fp_task_end(task, FP_TASK_COMPLETED, NULL);
    }
    return 0;
}

static void end_if_disturbed(fp_task *task)
{
    fp_task_disturbance why =
        fp_task_has_ended(task->state) ? FP_TASK_UNDISTURBED : fp_task_disturbance_of(task);
    double limit_s = json_number_value(json_object_get(task->brief, "task_timeout_s"));
    if (why == FP_TASK_IS_CANCELLED)
        fp_task_end(task, FP_TASK_CANCELLED, NULL);
    else if (why == FP_TASK_IS_OVERDUE)
        fp_task_fail(task, "timeout", "the task ran for longer than %s; raise --task-timeout",
                     fp_format_duration(limit_s).text);
}

/* A step that has finished would run again if its end were lost to a full disk. */
static int save_patiently(fp_task *task, fp_error *err)
{
    while (fp_task_save(task, err) < 0)
        if (err->code == FP_NOT_FOUND ||
            poll(&(struct pollfd){ fp_stopping_fd(), POLLIN }, 1, SAVE_AGAIN_MS) > 0)
            return -1;
    return 0;
}

/* It starts from what is saved, so it is the same after an answer, a step or a restart. */
static int take_turn(fp_task *task, fp_error *err)
{
    if (fp_task_load_step(task, err) < 0)
        return -1;
    if (task->step.position || json_object_get(task->progress, "wants_plan"))
        fp_task_set_time_left(task, fp_task_count_time(task));
    return fp_task_must_stop(task) ? 0 : advance(task, err);
}

static void run(void *context)
{
    fp_error err;
    g_autoptr(fp_task) task = context;
    do {
        if (take_turn(task, &err) < 0 && !fp_task_must_stop(task))
            fp_task_fail(task, fp_code_name(err.code), "%s", err.message);
        end_if_disturbed(task);
        if (save_patiently(task, &err) < 0)
            return;
        fp_later_run();
    } while (task->state <= FP_TASK_AWAITING_PERMISSION && !fp_approvals_are_closed() &&
             fp_task_disturbance_of(task) != FP_TASK_IS_SUSPENDED);
}

int fp_task_launch(fp_task *task, fp_error *err)
{
    fp_error ignored;
    if (fp_thread_start(run, task, err) == 0)
        return 0;
    fp_task_fail(task, fp_code_name(err->code), "%s", err->message);
    fp_task_save(task, &ignored);
    fp_task_release(task);
    return -1;
}

static void resume(const char *id)
{
    fp_error err;
    g_autoptr(fp_task) task = fp_task_claim(id, &err);
    if (task && fp_task_load(task, &err) == 0) {
        if (task->state > FP_TASK_AWAITING_PERMISSION) /* It had a thread when it was listed. */
            return;
        if (task->state == FP_TASK_RUNNING)
            fp_task_tell(task, "resumed", NULL);
        fp_task_launch(g_steal_pointer(&task), &err);
    } else if (task && task->progress) {
        fp_task_fail(task, fp_code_name(err.code), "%s", err.message);
        fp_task_save(task, &err);
    }
}

void fp_tasks_resume(void)
{
    fp_error ignored;
    g_auto(GStrv) ids = fp_tasks_under_way(&ignored);
    for (char **id = ids; id && *id; id++)
        resume(*id);
}
