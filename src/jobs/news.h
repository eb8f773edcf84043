/* A job's state and output, as events. */
#pragma once

#include "jobs/records.h"

/* For each stream: how much has been told, and the start of a character that is not yet whole. */
typedef struct {
    int64_t told[2];
    char partial[2][4];
    size_t partial_size[2];
} fp_job_news;

void fp_job_news_output(fp_job_news *news, const fp_job *job, int stream, const char *data,
                        size_t size);
void fp_job_news_state(fp_job_news *news, const fp_job *job);
