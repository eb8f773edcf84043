#include "rollout/output/summary.h"

#include "rollout/output/record.h"

typedef struct {
    int64_t graded, passed;
} score;

typedef struct {
    GHashTable *tasks; /* of score */
    score all;
    int64_t attempts, errors, restored, most_graded;
    double rewards, prompt_tokens, completion_tokens;
    json_t *first_error;
} tally;

double fp_pass_at(int64_t k, int64_t graded, int64_t passed)
{
    double all_fail = 1;
    for (int64_t i = 0; i < k && all_fail > 0; i++)
        all_fail *= (double)(graded - passed - i) / (double)(graded - i);
    return 1 - all_fail;
}

static void count(tally *sum, json_t *record)
{
    const json_t *reward = json_object_get(record, "reward"),
                 *usage = json_object_get(record, "usage");
    score *task = g_hash_table_lookup(sum->tasks, fp_text(record, "task"));
    if (!task)
        g_hash_table_insert(sum->tasks, g_strdup(fp_text(record, "task")), task = g_new0(score, 1));
    for (score **each = (score *[]){ task, &sum->all, NULL }; json_is_number(reward) && *each;
         each++)
        **each = (score){ (*each)->graded + 1, (*each)->passed + (json_number_value(reward) >= 1) };
    sum->attempts++;
    sum->most_graded = MAX(sum->most_graded, task->graded);
    sum->rewards += json_number_value(reward);
    sum->restored +=
        json_array_size(json_object_get(json_object_get(record, "verifier"), "restored")) > 0;
    sum->prompt_tokens += fp_number(usage, "prompt_tokens", 0);
    sum->completion_tokens += fp_number(usage, "completion_tokens", 0);
    if (fp_record_has_failed(record) && sum->errors++ == 0) {
        sum->first_error = json_pack("{sO}", "id", json_object_get(record, "id"));
        json_object_update(sum->first_error, json_object_get(record, "error"));
    }
}

/* Over the tasks that have at least k graded attempts. */
static json_t *mean_pass_at(const tally *sum, int64_t k)
{
    GHashTableIter each;
    double total = 0, tasks = 0;
    g_hash_table_iter_init(&each, sum->tasks);
    for (score *task; g_hash_table_iter_next(&each, NULL, (void **)&task);) {
        total += task->graded >= k ? fp_pass_at(k, task->graded, task->passed) : 0;
        tasks += task->graded >= k;
    }
    return json_real(total / tasks);
}

static json_t *describe(const tally *sum)
{
    json_t *pass_at = json_object();
    for (int64_t k = 1; k / 2 < sum->most_graded; k *= 2) {
        g_autofree char *name = g_strdup_printf("%jd", (intmax_t)MIN(k, sum->most_graded));
        json_object_set_new(pass_at, name, mean_pass_at(sum, MIN(k, sum->most_graded)));
    }
    return json_pack("{sI si sI sI sI sO* sI so? so s{sI sI}}", "attempts",
                     (json_int_t)sum->attempts, "tasks", g_hash_table_size(sum->tasks), "graded",
                     (json_int_t)sum->all.graded, "passed", (json_int_t)sum->all.passed, "errors",
                     (json_int_t)sum->errors, "first_error", sum->first_error, "restored",
                     (json_int_t)sum->restored, "mean_reward",
                     sum->all.graded ? json_real(sum->rewards / (double)sum->all.graded) : NULL,
                     "pass_at", pass_at, "usage", "prompt_tokens", (json_int_t)sum->prompt_tokens,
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
    return summary;
}
