#include "rollout/grading/grade.h"

#include <signal.h>

#include "drive/feed.h"
#include "ledger/redact.h"
#include "live/branch.h"
#include "live/command/command.h"
#include "live/visit.h"
#include "net/gateway.h"
#include "rollout/arena.h"
#include "rollout/backstage.h"
#include "rollout/grading/ports.h"
#include "rollout/grading/restore.h"
#include "rollout/grading/reward.h"

#define HARBOR_SCRIPT FP_HARBOR_START(FP_TESTS_FOLDER "/test.sh") " 2>&1"

enum {
    DEFAULT_TIMEOUT_S = 600,
    OUTPUT_KEPT = 4 << 10,
    LARGEST_REWARD = 64 << 10,
    ANSWER_KEPT = 64 << 10,
    NO_SUCH_PROGRAM = 127,
};

typedef struct {
    const fp_caller *caller;
    const json_t *task;
    const fp_id *agent;
    bool keeps_installed;
    fp_id fork;
    json_t *variables;
    json_t *grade, *report;
    const char *stage;
    char *refusal;   /* what the proxy last refused the verifier, or NULL */
    char *installed; /* see fp_restoration */
} grading;

json_t *fp_grade_of_failure(const char *stage, const fp_error *err)
{
    return json_pack("{sn s{ss ss so}}", "reward", "error", "stage", stage, "code",
                     fp_code_name(err->code), "message", fp_json_bytes(err->message));
}

bool fp_failure_stands(const json_t *grade)
{
    const char *stage = fp_text(json_object_get(grade, "error"), "stage");
    return g_strcmp0(stage, FP_STAGE_VERIFIER) == 0 || g_strcmp0(stage, FP_STAGE_NETWORK) == 0;
}

/* With no `forked` in its origin, it has none of the state of the agent's shell. */
static int fork_for_verifier(grading *work, fp_error *err)
{
    g_autoptr(json_t) labels = fp_scratch_labels();
    g_autoptr(fp_sandbox) held = fp_sandbox_hold_settled(work->agent->text, err);
    if (!held)
        return -1;
    g_autoptr(fp_guard) guard = fp_guard_new(work->task, held->settings, work->keeps_installed);
    g_autoptr(fp_guard) lenient = fp_guard_new(work->task, held->settings, true);
    g_autoptr(fp_settings) narrowed = fp_settings_for_phase(held->settings, work->task, "verifier");
    g_autoptr(fp_settings) settings = fp_settings_out_of_reach(narrowed);
    g_autoptr(json_t) restored = json_array();
    fp_restoration outcome = { restored, lenient };
    g_auto(fp_origin) origin = { g_strconcat("grade ", held->name, NULL),
                                 .layers = fp_restored_layers(held, guard, &outcome, err) };
    work->installed = outcome.installed;
    fp_sandbox_spec spec = { .settings = settings, .labels = labels };
    g_autoptr(fp_sandbox) fork = origin.layers ? fp_sandbox_new_from(&origin, &spec, err) : NULL;
    if (!fork)
        return -1;
    work->fork = fork->id;
    g_autofree char *path = fp_guard_search_path(settings);
    json_object_set_new(work->variables, "PATH", fp_json_bytes(path));
    return json_object_set(work->report, "restored", restored);
}

/* Where a model comes to its result, and a verifier to its verdict. */
static json_t *end_of(const char *text, size_t most)
{
    const char *start = text + strlen(text) - MIN(strlen(text), most);
    while ((*start & 0xc0) == 0x80)
        start++;
    return fp_json_bytes(start);
}

/* In a folder whose name the agent could not know. */
static int bring_tests(grading *work, const char *answer, fp_error *err)
{
    const json_t *task = work->task;
    json_object_update(work->variables, json_object_get(task, "verifier_env"));
    if (fp_text(task, "folder"))
        return fp_backstage_upload(work->caller, &work->fork, task, "tests", "/", err);
    g_autofree char *folder = g_strconcat("/tmp/tests-", fp_id_new().text, NULL);
    json_object_set_new(work->variables, "TESTS", json_string(folder));
    json_object_set_new(work->variables, "ANSWER", end_of(answer ? answer : "", ANSWER_KEPT));
    return fp_backstage_write(work->caller, &work->fork, folder, json_object_get(task, "tests"),
                              err);
}

/* Or a NUL that the agent's code printed would hide the verifier's own last line. */
static void make_text(json_t *stream)
{
    if (!json_is_string(stream))
        return;
    g_autofree char *text =
        g_utf8_make_valid(json_string_value(stream), (gssize)json_string_length(stream));
    json_string_set_nocheck(stream, text);
}

static json_t *run_verifier(grading *work, fp_error *err)
{
    const json_t *task = work->task, *ports = json_object_get(task, "ports");
    const char *script = fp_text(task, "folder")  ? HARBOR_SCRIPT
                         : fp_text(task, "score") ? fp_text(task, "score")
                                                  : fp_text(task, "verify");
    gint64 began = g_get_monotonic_time();
    g_autoptr(fp_visit) visit = fp_visit_begin(work->fork.text, NULL, NULL, err);
    fp_egress *egress = visit ? fp_gateway_egress(visit->live->gateway) : NULL;
    g_autoptr(fp_port_bridge) bridge = NULL;
    if (!egress || (json_array_size(ports) > 0 &&
                    !(bridge = fp_port_bridge_open(egress, work->agent, ports, err))))
        return NULL;
    json_t *result = fp_backstage_run(work->caller, &work->fork, script, work->variables,
                                      fp_number(task, "verify_timeout_s", DEFAULT_TIMEOUT_S), err);
    make_text(json_object_get(result, "stdout"));
    make_text(json_object_get(result, "stderr"));
    work->refusal = fp_egress_refusal_since(egress, began);
    return result;
}

/* Many Harbor tests install their tools first, and write 0 if they cannot. */
static int doubt_if_cut_off(grading *work, fp_error *err)
{
    if (!work->refusal || !fp_text(work->task, "folder") ||
        json_object_get(work->task, "verifier_hosts") || fp_number(work->grade, "reward", 0) >= 1)
        return 0;
    work->stage = FP_STAGE_NETWORK;
    json_object_del(work->grade, "rewards");
    return fp_fail(err, FP_DENIED,
                   "the verifier was kept from the network that its task expects: %s",
                   work->refusal);
}

static void report_run(json_t *report, const json_t *result)
{
    g_autofree char *output =
        g_strconcat(fp_text(result, "stdout"), fp_text(result, "stderr"), NULL);
    json_object_set(report, "exit_code", json_object_get(result, "exit_code"));
    json_object_set_new(report, "output", end_of(output, OUTPUT_KEPT));
}

/* Only once nothing runs that could still write it. */
static int read_reward_file(grading *work, fp_error *err)
{
    static const char *const paths[] = { FP_REWARD_FOLDER "/reward.json",
                                         FP_REWARD_FOLDER "/reward.txt" };
    if (fp_backstage_halt(&work->fork, err) < 0)
        return -1;
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        json_t *args = json_pack("{ss si}", "path", paths[i], "max_bytes", LARGEST_REWARD);
        g_autoptr(json_t) file =
            fp_backstage_call(work->caller, &work->fork, "read_file", args, err);
        if (file && fp_reward_read(fp_text(file, "content"), work->grade, err) == 0)
            return 0;
        if (file || err->code != FP_NOT_FOUND)
            return fp_fail_prefix(err, "%s", paths[i]);
    }
    return fp_fail(err, FP_NOT_FOUND,
                   "test.sh wrote neither reward.txt nor reward.json in " FP_REWARD_FOLDER);
}

/* Its variables may be keys that the agent was never to see, and trajectories get published. */
static json_t *without_variables(const json_t *task, json_t *result)
{
    json_t *variables = json_object_get(task, "verifier_env");
    if (json_object_size(variables) == 0)
        return json_incref(result);
    g_autoptr(fp_redactor) redactor = fp_redactor_new();
    json_decref(fp_redact_whole(redactor, variables));
    return fp_redact(redactor, result);
}

/* The status alone cannot tell it from a program that the agent failed to write. */
static bool lacks_interpreter(const grading *work, const json_t *result)
{
    fp_error ignored;
    const char *script = fp_text(work->task, "verify");
    if (!script || !g_str_has_prefix(script, "#!") ||
        fp_number(result, "exit_code", 0) != NO_SUCH_PROGRAM)
        return false;
    g_autofree char *first_line = g_strndup(script, strcspn(script, "\n"));
    g_autoptr(json_t) trial =
        fp_backstage_run(work->caller, &work->fork, first_line, work->variables,
                         fp_number(work->task, "verify_timeout_s", DEFAULT_TIMEOUT_S), &ignored);
    return fp_number(trial, "exit_code", 0) == NO_SUCH_PROGRAM;
}

static int conclude(grading *work, json_t *result, fp_error *err)
{
    bool passed = fp_number(result, "exit_code", 1) == 0;
    g_autoptr(json_t) shown = without_variables(work->task, result);
    g_autofree char *words = fp_last_words(shown);
    report_run(work->report, shown);
    work->stage = FP_STAGE_VERIFIER;
    if (fp_text(result, "limit") || (!passed && fp_text(work->task, "score")) ||
        lacks_interpreter(work, result))
        return fp_fail(err, FP_INTERRUPTED, "the verifier did not finish: %s", words);
    if (fp_text(work->task, "folder"))
        return read_reward_file(work, err);
    if (fp_text(work->task, "verify"))
        return json_object_set_new(work->grade, "reward", json_real(passed));
    g_autofree char *line = fp_last_line(fp_text(result, "stdout"));
    return fp_reward_read(line, work->grade, err) < 0
               ? fp_fail_prefix(err, "the last line of score")
               : 0;
}

static int verify(grading *work, const char *answer, fp_error *err)
{
    bool keeps_service = json_array_size(json_object_get(work->task, "ports")) > 0;
    if ((!keeps_service && fp_backstage_halt(work->agent, err) < 0) ||
        fork_for_verifier(work, err) < 0 || bring_tests(work, answer, err) < 0)
        return -1;
    g_autoptr(json_t) result = run_verifier(work, err);
    if (!result)
        return -1;
    double exit_code = fp_number(result, "exit_code", 0);
    if (!fp_text(result, "limit") && fp_text(result, "message") &&
        exit_code >= FP_EXIT_CODE_NOT_RUN) {
        /* Code of the agent's can kill all that runs there, and must not earn another attempt. */
        if (exit_code == 128 + SIGKILL && !fp_caller_is_gone(work->caller))
            work->stage = FP_STAGE_VERIFIER;
        return fp_fail(err, FP_INTERRUPTED, "%s", fp_text(result, "message"));
    }
    int status = conclude(work, result, err);
    return doubt_if_cut_off(work, err) < 0 ? -1 : status;
}

static json_t *run_grading(grading *work, const char *answer)
{
    fp_error err;
    g_autoptr(json_t) report = work->report = json_object();
    g_autoptr(json_t) variables = work->variables = json_object();
    work->grade = json_pack("{sn}", "reward");
    work->stage = "sandbox";
    if (verify(work, answer, &err) < 0)
        json_object_update_new(work->grade, fp_grade_of_failure(work->stage, &err));
    g_free(work->refusal);
    fp_backstage_remove(&work->fork);
    if (json_object_size(report) > 0)
        json_object_set(work->grade, "verifier", report);
    return work->grade;
}

/* Variables, other hosts than the agent's, or a way back to the agent for the tests to take. */
static bool verifier_has_more_to_lose(const json_t *task)
{
    const json_t *agents = json_object_get(task, "agent_hosts");
    return json_object_size(json_object_get(task, "verifier_env")) > 0 ||
           (agents && !json_equal(agents, json_object_get(task, "verifier_hosts"))) ||
           json_array_size(json_object_get(task, "ports")) > 0;
}

/*
 * Nothing tells an installed package from a forged program. So the reward stays the one that no
 * trick can raise, and it is marked if the other would have been higher. To find that out, the
 * forgery is run, with the verifier's rights.
 */
static void note_doubt(const grading *strict, const char *answer)
{
    double reward = fp_number(strict->grade, "reward", 1);
    if (!strict->installed || reward >= 1 || verifier_has_more_to_lose(strict->task))
        return;
    grading work = { strict->caller, strict->task, strict->agent, .keeps_installed = true };
    g_autoptr(json_t) lenient = run_grading(&work, answer);
    g_free(work.installed);
    if (fp_number(lenient, "reward", reward) > reward)
        json_object_set_new(json_object_get(strict->grade, "verifier"), "doubt",
                            json_pack("{so sO}", "path", fp_json_bytes(strict->installed), "reward",
                                      json_object_get(lenient, "reward")));
}

json_t *fp_grade(const fp_caller *caller, const json_t *task, const fp_id *sandbox,
                 const char *answer)
{
    fp_error ignored;
    grading work = { caller, task, sandbox };
    const char *expected = fp_text(task, "expected");
    if (fp_text(task, "folder") || fp_text(task, "verify") || fp_text(task, "score"))
        run_grading(&work, answer);
    else
        work.grade = json_pack(
            "{so?}", "reward",
            expected
                ? json_real(fp_answer_matches(answer, expected) ||
                            fp_answer_is_number(answer, json_object_get(task, "expected_number")))
                : NULL);
    note_doubt(&work, answer);
    g_free(work.installed);
    fp_backstage_halt(sandbox, &ignored);
    return work.grade;
}
