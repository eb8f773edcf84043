/* Which tasks a thread has in hand, and waiting for news of one. Safe on any thread. */
#pragma once

#include "tasks/task.h"

/* An empty task of this id, to fill or load; NULL with `conflict` while another thread has it. */
fp_task *fp_task_claim(const char *id, fp_error *err);

void fp_task_release(fp_task *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_task, fp_task_release)

/* Ends what the thread that has it, if any, is waiting for. */
void fp_task_disturb(const char *id, fp_task_disturbance why);
fp_task_disturbance fp_task_disturbance_of(const fp_task *task);

/* Whether it was disturbed, or the server is stopping. */
bool fp_task_must_stop(const fp_task *task);

/* A task with time left is at work, and overdue after that. With 0 it only waits for a person. */
void fp_task_set_time_left(fp_task *task, double seconds);

/* For the server: disturbs those that are overdue; and whether it has to stay for any. */
void fp_tasks_keep_time(void);
bool fp_tasks_are_at_work(void);

/* As it stops, and before the sandboxes do: only a task can end what its step runs as root. */
void fp_tasks_suspend(void);

/*
 * Calls `look` now, and whenever the task is saved or released, until it returns other than 0, the
 * time is up, the caller has gone or the server stops. Returns what `look` last did.
 */
int fp_task_watch(const char *id, double wait_s, const fp_caller *caller,
                  int (*look)(void *context, fp_error *err), void *context, fp_error *err);
void fp_task_wake_watchers(const char *id);
