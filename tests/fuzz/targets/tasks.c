/* Plans, rollouts' tasks and their trajectories. */
#include "fuzz.h"
#include "rollout/output/atif.h"
#include "rollout/output/export.h"
#include "rollout/output/record.h"
#include "rollout/tasks/set.h"
#include "rollout/tasks/task.h"
#include "tasks/plan.h"

#include <math.h>

FUZZ(plan)
{
    json_t *plan = take_json();
    g_autoptr(json_t) steps =
        plan ? fp_plan_read(plan, &(fp_plan_context){ .most_steps = 100 }, fuzz_err) : NULL;
    if (!plan || !succeeded(steps))
        return false;
    g_autoptr(json_t) earlier = json_object();
    size_t i, j;
    json_t *step, *need;
    json_array_foreach (steps, i, step) {
        json_array_foreach (json_object_get(step, "depends_on"), j, need)
            MUST(json_object_get(earlier, json_string_value(need)));
        json_object_set_new(earlier, fp_text(step, "id"), fp_step_outline(step));
    }
    MUST(json_object_size(earlier) == json_array_size(steps));
    must_be_json(earlier);
    return true;
}

SEEDS(plan)
{
    SEED_JSON("{'steps': [{'id': 'a', 'command': 'make', 'depends_on': ['b'], 'stdin_from': 'q',"
              "'timeout_s': '2s', 'retries': 1, 'on_failure': 'stop'}, {'id': 'q', 'ask': 'Why?'},"
              "{'id': 'b', 'tool': 'read_file', 'args': {'path': 'c'}, 'repeatable': true}]}");
}

static bool check_tasks(const char *path)
{
    g_autoptr(fp_task_set) set = fp_task_set_open(path, NULL, NULL, fuzz_err);
    for (guint i = 0; succeeded(set) && i < set->entries->len; i++) {
        g_autoptr(json_t) task = fp_task_set_load(set, set->entries->pdata[i], fuzz_err);
        must_be_json(task);
        MUST(*fp_text(task, "id") && !strchr(fp_text(task, "id"), '/'));
    }
    return set;
}

FUZZ(task_lines)
{
    fuzz_bytes text = take_rest();
    write_work_file("tasks.jsonl", text.data, text.size);
    g_autofree char *path = g_build_filename(work_path(), "tasks.jsonl", NULL);
    return check_tasks(path);
}

SEEDS(task_lines)
{
    SEED_JSON(
        "{'id': 1, 'prompt': 'a', 'files': {'b/c': 'd'}, 'tests': {'e': 'f'}, 'verify': 'g',"
        "'ports': [80], 'protect': ['h'], 'memory': '1g', 'cpus': 1, 'metadata': {'i': 1}}\r\n"
        "\n{'prompt': 'a', 'expected': 1.5, 'other': []}");
}

FUZZ(harbor_task)
{
    const char *config = take_text(), *instruction = take_text();
    write_work_file("task.toml", config, strlen(config));
    write_work_file("instruction.md", instruction, strlen(instruction));
    write_work_file("tests/test.sh", "", 0);
    return check_tasks(work_path());
}

SEEDS(harbor_task)
{
    SEED("[metadata.forkpen]\nports = [80]\n[agent]\ntimeout_sec = 1.0\nuser = 0\n[verifier]\n"
         "network_mode = 'allowlist'\nallowed_hosts = ['a.org']\nenv = {A = 'b'}\n[environment]\n"
         "docker_image = 'a'\nworkdir = '/a'\ncpus = 1\nmemory_mb = 512\nstorage = '1G'\n"
         "allow_internet = false\n",
         "Do it.");
}

FUZZ(trajectories)
{
    fuzz_bytes text = take_rest();
    write_work_file(FP_TRAJECTORIES, text.data, text.size);
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(fp_reference));
    g_array_append_val(runs, ((fp_reference){ (char *)work_path(), (char *)work_path() }));
    int64_t lines = 0;
    for (const char *const *format = fp_export_formats; *format && lines >= 0; format++) {
        g_autoptr(FILE) out = fdopen(copy_fd(file_with((fuzz_bytes){ "" })), "w");
        fp_export request = { *format, -INFINITY, INFINITY, text.size & 1, out };
        int64_t count = fp_trajectories_export(&request, runs, fuzz_err);
        lines = succeeded(count >= 0) ? lines + count : -1;
    }
    return lines > 0;
}

SEEDS(trajectories)
{
    SEED_JSON(
        "{'format': 1, 'id': 'a.0', 'task': 'a', 'reward': 1, 'model': 'm', 'usage': {"
        "'prompt_tokens': 1}, 'error': null,'messages': [{'role': 'user', 'content': 'b'},"
        "{'role': 'assistant', 'content': null, 'reasoning_content': 'c', 'tool_calls': [{'id': "
        "'d',"
        "'function': {'name': 'e', 'arguments': '{}'}}]}, {'role': 'tool', 'tool_call_id': 'd',"
        "'content': 'f'}], 'steps': [{'prompt_tokens': 1, 'logprobs': [-1]}], 'tools': []}\n"
        "{'format': 1, 'id': 'a.1', 'task': 'a', 'reward': 0, 'messages': [{'role': 'user',"
        "'content': 'b'}, {'role': 'assistant', 'content': 'g'}]}\n");
}
