#include "store/review/finding.h"

#include <string.h>

#include "store/key.h"

static void clear_finding(void *element)
{
    fp_finding *finding = element;
    g_free(finding->path);
    g_free(finding->reason);
}

GArray *fp_findings_new(void)
{
    GArray *findings = g_array_new(FALSE, FALSE, sizeof(fp_finding));
    g_array_set_clear_func(findings, clear_finding);
    return findings;
}

void fp_findings_add(GArray *findings, const char *key, const char *reason)
{
    fp_finding finding = { fp_key_shown(key), g_strdup(reason) };
    g_array_append_val(findings, finding);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const fp_finding *)a)->path, ((const fp_finding *)b)->path);
}

void fp_findings_sort(GArray *findings)
{
    g_array_sort(findings, compare_paths);
}
