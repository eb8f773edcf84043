/*
 * A run's folder. Each attempt is one line of trajectories.jsonl, written at once, and nothing else
 * says what is done: so a run resumes from that file, and two runs merge by joining theirs.
 */
#pragma once

#include "rollout/output/record.h"

typedef struct {
    char *path;
    int fd; /* locked */
    int trajectories;
    mode_t mode; /* for files */
    GMutex lock;
    const fp_caller *caller;
} fp_run_folder;

/* Makes it if need be. One run at a time has it; one that was interrupted is waited for. */
fp_run_folder *fp_run_folder_open(const char *path, const fp_caller *caller, fp_error *err);
void fp_run_folder_close(fp_run_folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_run_folder, fp_run_folder_close)

/* 1 for a record that stands, 0 for one whose attempt is to be made again. */
typedef int fp_record_judge(void *context, const json_t *head, fp_error *err);

/*
 * Reads what is there, drops what does not stand, and makes ready to add. If anything stands, it
 * must have been made with the same `settings`.
 */
int fp_run_folder_resume(fp_run_folder *folder, json_t *settings, fp_record_judge *judge,
                         void *context, fp_error *err);

/* Takes a line with its newline. Safe on any thread. */
int fp_run_folder_add(fp_run_folder *folder, const GString *line, fp_error *err);

/* Puts all of it on disk, with the summary. */
int fp_run_folder_finish(fp_run_folder *folder, json_t *summary, fp_error *err);

/* Replaces one of its other files, whole or not at all. */
int fp_run_folder_write(const fp_run_folder *folder, const char *name, const char *text,
                        fp_error *err);

/* The settings of the run in a folder; empty if it has none. */
json_t *fp_run_settings(const char *folder, fp_error *err);

/* The folders of this server's runs that are still there, newest first: [{out, started}]. */
json_t *fp_runs_list(fp_error *err);
