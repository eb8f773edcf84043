#include "base/files.h"
#include "drive/feed.h"
#include "fronts/cli/commands.h"
#include "fronts/cli/network/secrets.h"
#include "fronts/cli/options.h"
#include "fronts/cli/tasks/task_follow.h"
#include "model/model.h"
#include "tasks/plan.h"
#include "tasks/task.h"
#include "tools/tools.h"

static GString *read_plan_text(fp_invocation *cli, const char *given, fp_error *err)
{
    if (*given == '{' || *given == '[')
        return g_string_new(given);
    bool is_input = g_str_equal(given, "-");
    g_autofree char *path = is_input ? NULL : fp_caller_real_path(&cli->caller, given, err);
    if (!is_input && !path)
        return NULL;
    g_autoptr(GString) text = NULL;
    if (is_input) {
        g_autoptr(FILE) input = fp_cli_open_stdin(cli);
        text = g_string_set_size(g_string_new(NULL), FP_LARGEST_PLAN + 1);
        g_string_truncate(text, input ? fread(text->str, 1, text->len, input) : 0);
        errno = EFBIG;
    } else {
        fp_autoclose int root = open("/", O_PATH | O_CLOEXEC),
                         file = fp_open_regular(root, path + 1);
        text = file < 0 ? NULL : fp_read_all(file, FP_LARGEST_PLAN);
    }
    if (text && text->len <= FP_LARGEST_PLAN)
        return g_steal_pointer(&text);
    fp_error_set(err, FP_INVALID_ARGS,
                 "cannot read the plan (%s); give a file of up to 1 MiB, or -", g_strerror(errno));
    return NULL;
}

static int read_plan(fp_invocation *cli, const char *given, fp_error *err)
{
    json_error_t fault;
    g_autoptr(GString) text = read_plan_text(cli, given, err);
    if (!text)
        return -1;
    json_t *plan =
        json_loadb(text->str, text->len, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
    if (!plan)
        return fp_fail(err, FP_INVALID_ARGS, "the plan is not JSON: %s at line %d, column %d",
                       fault.text, fault.line, fault.column);
    return json_object_set_new(cli->args, "plan",
                               json_is_array(plan) ? json_pack("{so}", "steps", plan) : plan);
}

/* After a call that set the task going. */
static int see_through(fp_invocation *cli, json_t *task, json_int_t after)
{
    if (!fp_cli_option(cli, "-d"))
        return fp_cli_follow_task(cli, fp_cli_text(task, "task_id"), after);
    return fp_cli_show(cli, task);
}

static int run(fp_invocation *cli)
{
    fp_error err;
    const char *given = fp_cli_operand(cli, 0), *script = fp_cli_option(cli, "-c");
    if (given ? script != NULL : !script && !json_object_get(cli->args, "prompt"))
        return fp_cli_misuse(cli, "give one of PLAN, -c SCRIPT and --prompt TEXT");
    if (script)
        json_object_set_new(cli->args, "plan", json_pack("{so}", "command", fp_json_bytes(script)));
    if (given && read_plan(cli, given, &err) < 0)
        return fp_cli_fail(cli, "%s", err.message);
    if (!json_object_get(cli->args, "sandbox") && fp_cli_choose_project(cli) < 0)
        return FP_EXIT_FAILURE;
    fp_cli_listen(cli);
    g_autoptr(json_t) task = fp_cli_call(cli);
    if (!task)
        return FP_EXIT_FAILURE;
    if (!fp_cli_option(cli, "-d"))
        fp_cli_hint(cli, "task %s goes on if you leave", fp_cli_text(task, "task_id"));
    return see_through(cli, task, 0);
}

static const fp_option run_options[] = {
    { "-c", "SCRIPT", .help = "Instead of a plan, one script for the shell" },
    { "--prompt", "TEXT", "prompt" },
    { "--sandbox", "NAME", "sandbox" },
    { "--name", "NAME", "name" },
    { "-d", .help = "Print the task's id, and do not follow it" },
    { "--task-timeout", "D", "task_timeout_s" },
    { "--max-steps", "N", "max_steps" },
    { "--retries", "N", "retries" },
    { "--replans", "N", "replans" },
    { "--on-failure", "ACTION", "on_failure" },
    FP_MODEL_FLAGS,
    { "--critic", "NAME", "critic" },
    { 0 },
};

const fp_command fp_command_task_run = {
    .name = "task run",
    .usage = "[PLAN]",
    .summary = "Run a plan that pauses for you and outlasts a restart",
    .details =
        "PLAN is a JSON file, the JSON itself, or - for standard input. --timeout is for each "
        "step. At a terminal the task's questions are put to you; elsewhere the status is 3 "
        "when it waits for an answer.",
    .examples =
        (const fp_example[]){
            { "forkpen task run plan.json", "In a new sandbox over this project" },
            { "forkpen task run -c 'sudo mkdir -p /opt/app' --provider host",
              "Asks for permission, then for sudo's password" },
            { "forkpen task run --prompt 'fix the build' --model qwen --endpoint $ENDPOINT",
              "A model writes the plan" },
            { 0 } },
    .options = run_options,
    .shared_options = fp_sandbox_flags,
    .tool = &fp_tool_task_run,
    .max_operands = 1,
    .reports = true,
    .run = run,
    .prints = "task_id",
};

static json_t *fetch_status(fp_invocation *cli)
{
    g_autoptr(json_t) args = json_pack("{sO}", "task_id", json_object_get(cli->args, "task_id"));
    return fp_cli_call_tool(cli, "task_status", args, NULL);
}

static int answer(fp_invocation *cli)
{
    g_autoptr(json_t) before = fetch_status(cli);
    if (!before)
        return FP_EXIT_FAILURE;
    json_int_t after = fp_member_count(before, "last_event");
    if (fp_cli_operand(cli, 1))
        json_object_set_new(cli->args, "answer", fp_json_bytes(fp_cli_operand(cli, 1)));
    if (fp_cli_option(cli, "--password")) {
        g_autoptr(GString) password = fp_cli_read_secret(cli);
        if (!password)
            return FP_EXIT_FAILURE;
        fp_cli_chomp(password);
        json_object_set_new(cli->args, "password",
                            json_stringn_nocheck(password->str, password->len));
        explicit_bzero(password->str, password->len);
    }
    if (json_object_size(cli->args) == 1 && json_object_get(before, "question"))
        return fp_cli_follow_task(cli, fp_cli_operand(cli, 0), after);
    if (!json_object_get(cli->args, "question"))
        json_object_set(cli->args, "question",
                        json_object_get(json_object_get(before, "question"), "id"));
    g_autoptr(json_t) task = fp_cli_call(cli);
    return task ? see_through(cli, task, after) : FP_EXIT_FAILURE;
}

static const fp_option answer_options[] = {
    { "--text", "TEXT", "text" },
    { "--password",
      .help = "Read sudo's password from the terminal, unseen, or from standard input" },
    { "--command", "SCRIPT", "command" },
    { "--always", .arg = "always" },
    { "--question", "N", "question" },
    { "-d", .help = "Do not follow the task from there" },
    { 0 },
};

#define NAMES_A_TASK .min_operands = 1, .operand_arg = "task_id", .reports = true

const fp_command fp_command_task_answer = {
    .name = "task answer",
    .usage = "ID [allow | deny | continue | retry | replan | stop]",
    .summary = "Answer a task's question, and follow it on",
    .details = "With no answer, the question is put to you at the terminal.",
    .examples =
        (const fp_example[]){
            { "forkpen task answer 5d1e07c2a9b3 allow", "Give permission" },
            { "forkpen task answer 5d1e07c2a9b3 retry --command 'make -k check'", "Mend a step" },
            { 0 } },
    .options = answer_options,
    .tool = &fp_tool_task_answer,
    NAMES_A_TASK,
    .max_operands = 2,
    .run = answer,
    .prints = "task_id",
};

static int follow(fp_invocation *cli)
{
    return fp_cli_follow_task(cli, fp_cli_operand(cli, 0), 0);
}

const fp_command fp_command_task_wait = {
    .name = "task wait",
    .usage = "ID",
    .summary = "Show a task's output from its start, until it ends or asks",
    .examples =
        (const fp_example[]){ { "forkpen task wait 5d1e07c2a9b3", "As `task run` does" }, { 0 } },
    .tool = &fp_tool_task_status,
    NAMES_A_TASK,
    .max_operands = 1,
    .run = follow,
};

static void print_task(const fp_invocation *cli, json_t *task)
{
    static const fp_column columns[] = {
        { "STEP", "id" }, { "STATE", "state" }, { "WHAT", "summary" }, { 0 }
    };
    fp_cli_print(cli, "%s  %s  in %s", fp_cli_text(task, "task_id"), fp_cli_text(task, "state"),
                 fp_cli_text(task, "sandbox"));
    fp_cli_print_rows(cli, columns, json_object_get(task, "steps"));
    fflush(cli->session->out);
    fp_cli_conclude_task(cli, task);
}

const fp_command fp_command_task_show = {
    .name = "task show",
    .usage = "ID",
    .summary = "Show a task's state, steps and question",
    .examples =
        (const fp_example[]){
            { "forkpen task show 5d1e07c2a9b3 --json", "With each step's result" }, { 0 } },
    .options = (const fp_option[]){ { "--step", "ID", "step" }, { 0 } },
    .tool = &fp_tool_task_status,
    NAMES_A_TASK,
    .max_operands = 1,
    .show = print_task,
};

static void print_event(const fp_invocation *cli, json_t *event)
{
    g_autofree char *detail = fp_describe_task_event(event);
    if (cli->json)
        fp_cli_print_json(cli, event);
    else
        fp_cli_print(cli, "%-4d %s  %-19s %s  %s", (int)fp_member_count(event, "seq"),
                     fp_cli_text(event, "time"), fp_cli_text(event, "type"),
                     fp_cli_text(event, "step"), detail);
}

static int list_events(fp_invocation *cli)
{
    bool follows = fp_cli_option(cli, "-f");
    if (follows)
        json_object_set_new(cli->args, "wait_s", json_integer(60));
    while (!fp_caller_is_gone(&cli->caller)) {
        g_autoptr(json_t) page = fp_cli_call(cli);
        if (!page)
            return FP_EXIT_FAILURE;
        const json_t *events = json_object_get(page, "events");
        for (size_t i = 0; i < json_array_size(events); i++)
            print_event(cli, json_array_get(events, i));
        fflush(cli->session->out);
        if (follows ? json_is_true(json_object_get(page, "eof"))
                    : fp_member_count(page, "next_after") >= fp_member_count(page, "last_event"))
            return 0;
        json_object_set(cli->args, "after", json_object_get(page, "next_after"));
    }
    return fp_cli_fail(cli, "the server is stopping; go on with --after");
}

const fp_command fp_command_task_events = {
    .name = "task events",
    .usage = "ID",
    .summary = "List or follow a task's events",
    .examples = (const fp_example[]){ { "forkpen task events 5d1e07c2a9b3 -f --json",
                                        "One object a line, as they come" },
                                      { 0 } },
    .options = (const fp_option[]){ { "-f", .help = "Follow until the task ends" },
                                    { "--after", "SEQ", "after" },
                                    { 0 } },
    .tool = &fp_tool_task_events,
    NAMES_A_TASK,
    .max_operands = 1,
    .run = list_events,
};

static const fp_column columns[] = { { "ID", "task_id" },      { "STATE", "state" },
                                     { "SANDBOX", "sandbox" }, { "CREATED", "created" },
                                     { "WHAT", "title" },      { 0 } };

static const fp_listing listing = {
    "tasks",
    columns,
    .none = "No tasks. `forkpen task run` starts one.",
};

const fp_command fp_command_task_ls = {
    .name = "task ls",
    .usage = "[SANDBOX]",
    .summary = "List tasks",
    .examples =
        (const fp_example[]){ { "forkpen task ls --state awaiting_review", "Those to review" },
                              { 0 } },
    .options = (const fp_option[]){ { "--state", "STATE", "state" }, { 0 } },
    .tool = &fp_tool_task_list,
    .max_operands = 1,
    .operand_arg = "sandbox",
    .reports = true,
    .listing = &listing,
};

const fp_command fp_command_task_cancel = {
    .name = "task cancel",
    .usage = "ID...",
    .summary = "End tasks, and the steps that they are running",
    .examples =
        (const fp_example[]){ { "forkpen task cancel 5d1e07c2a9b3", "Its sandbox stays" }, { 0 } },
    .tool = &fp_tool_task_cancel,
    NAMES_A_TASK,
    .max_operands = SIZE_MAX,
    .run = fp_cli_call_for_each,
};

const fp_command fp_command_task_rm = {
    .name = "task rm",
    .usage = "ID...",
    .summary = "Forget tasks that have ended",
    .examples =
        (const fp_example[]){ { "forkpen task rm 5d1e07c2a9b3", "Its sandbox stays" }, { 0 } },
    .tool = &fp_tool_task_remove,
    NAMES_A_TASK,
    .max_operands = SIZE_MAX,
    .run = fp_cli_call_for_each,
};
