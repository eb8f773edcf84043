/* A reason why an apply stops at a path. */
#pragma once

#include <glib.h>

typedef struct {
    char *path; /* as users know it */
    char *reason;
} fp_finding;

/* An array of fp_finding, which frees them with itself. */
GArray *fp_findings_new(void);
void fp_findings_add(GArray *findings, const char *key, const char *reason);
void fp_findings_sort(GArray *findings);
