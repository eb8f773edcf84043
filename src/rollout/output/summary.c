#include "rollout/output/summary.h"

#include "rollout/grading/grade.h"
#include "rollout/output/record.h"

typedef struct {
    int64_t tried, passed;
} score;

typedef struct {
    GHashTable *tasks; /* of score */
    int64_t attempts, graded, tried, passed, errors, restored, doubts, most_tried;
    double rewards, prompt_tokens, completion_tokens;
    json_t *first_error, *first_doubt;
} tally;

double fp_pass_at(int64_t k, int64_t graded, int64_t passed)
{
    double all_fail = 1;
    for (int64_t i = 0; i < k && all_fail > 0; i++)
        all_fail *= (double)(graded - passed - i) / (double)(graded - i);
    return 1 - all_fail;
}

/* Its members, and the record's id. */
static json_t *example(const json_t *record, json_t *members)
{
    json_t *all = json_pack("{sO}", "id", json_object_get(record, "id"));
    json_object_update(all, members);
    return all;
}

static void count(tally *sum, json_t *record)
{
    const json_t *reward = json_object_get(record, "reward"),
                 *usage = json_object_get(record, "usage");
    score *task = g_hash_table_lookup(sum->tasks, fp_text(record, "task"));
    if (!task)
        g_hash_table_insert(sum->tasks, g_strdup(fp_text(record, "task")), task = g_new0(score, 1));
    json_t *error = json_object_get(record, "error");
    bool has_passed = json_number_value(reward) >= 1;
    /* Or code that hangs its verifier would count for more than code that fails. */
    bool counts = json_is_number(reward) || fp_failure_stands(record);
    task->tried += counts;
    task->passed += has_passed;
    sum->attempts++;
    sum->graded += json_is_number(reward);
    sum->tried += counts;
    sum->passed += has_passed;
    sum->most_tried = MAX(sum->most_tried, task->tried);
    sum->rewards += json_number_value(reward);
    sum->restored +=
        json_array_size(json_object_get(json_object_get(record, "verifier"), "restored")) > 0;
    sum->prompt_tokens += fp_number(usage, "prompt_tokens", 0);
    sum->completion_tokens += fp_number(usage, "completion_tokens", 0);
    if (fp_record_has_failed(record) && sum->errors++ == 0)
        sum->first_error = example(record, error);
    if (fp_record_doubt(record) && sum->doubts++ == 0)
        sum->first_doubt = example(record, fp_record_doubt(record));
}

/* Over the tasks that have at least k attempts that count. */
static json_t *mean_pass_at(const tally *sum, int64_t k)
{
    GHashTableIter each;
    double total = 0, tasks = 0;
    g_hash_table_iter_init(&each, sum->tasks);
    for (score *task; g_hash_table_iter_next(&each, NULL, (void **)&task);) {
        total += task->tried >= k ? fp_pass_at(k, task->tried, task->passed) : 0;
        tasks += task->tried >= k;
    }
    return json_real(total / tasks);
}

static json_t *describe(const tally *sum)
{
    json_t *pass_at = json_object();
    for (int64_t k = 1; k / 2 < sum->most_tried; k *= 2) {
        g_autofree char *name = g_strdup_printf("%jd", (intmax_t)MIN(k, sum->most_tried));
        json_object_set_new(pass_at, name, mean_pass_at(sum, MIN(k, sum->most_tried)));
    }
    return json_pack("{sI si sI sI sI sO* sI sI sO* so? so s{sI sI}}", "attempts",
                     (json_int_t)sum->attempts, "tasks", g_hash_table_size(sum->tasks), "graded",
                     (json_int_t)sum->graded, "passed", (json_int_t)sum->passed, "errors",
                     (json_int_t)sum->errors, "first_error", sum->first_error, "restored",
                     (json_int_t)sum->restored, "doubts", (json_int_t)sum->doubts, "first_doubt",
                     sum->first_doubt, "mean_reward",
                     sum->tried ? json_real(sum->rewards / (double)sum->tried) : NULL, "pass_at",
                     pass_at, "usage", "prompt_tokens", (json_int_t)sum->prompt_tokens,
                     "completion_tokens", (json_int_t)sum->completion_tokens);
}

json_t *fp_summarize(const char *run, fp_error *err)
{
    g_auto(fp_lines) lines = { 0 };
    g_autoptr(GHashTable) tasks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(json_t) record = NULL;
    tally sum = { tasks };
    int status = fp_records_open(&lines, run, err);
    while (status >= 0 && (status = fp_records_next(&lines, false, &record, err)) > 0)
        count(&sum, record);
    json_t *summary = status < 0 ? NULL : describe(&sum);
    json_decref(sum.first_error);
    json_decref(sum.first_doubt);
    return summary;
}
