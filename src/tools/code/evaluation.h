/* One call of run_code or lua_eval, and the three ways to carry it out. */
#pragma once

#include "code/language.h"
#include "code/transcript.h"
#include "live/visit.h"
#include "tools/running/command_call.h"

typedef struct {
    fp_call *call;
    const fp_language *language; /* NULL until it is known */
    char *shown;
    fp_program program;
    fp_transcript transcript;
    fp_outcome outcome;
    fp_step_result step;
} fp_evaluation;

void fp_evaluation_clear(fp_evaluation *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_evaluation, fp_evaluation_clear)

/* The sandbox that the call names. */
fp_sandbox *fp_evaluation_hold(const fp_evaluation *run, fp_error *err);

/* Fills in the language, `shown` and the program. `start` is as for fp_program_from_call. */
int fp_evaluation_prepare(fp_evaluation *run, const fp_settings *settings, const char *start,
                          fp_error *err);

/* As in code/protocol.h, but with no mark yet. */
json_t *fp_evaluation_request(const fp_evaluation *run);

/* Fills in the call's result. `kept` is empty if the sandbox is gone. */
int fp_evaluation_report(fp_evaluation *run, const fp_id *kept, const fp_settings *settings,
                         fp_error *err);

/* The same, after making it a step. */
int fp_evaluation_record(fp_evaluation *run, fp_visit *visit, fp_error *err);

int fp_evaluate_in_new(fp_evaluation *run, fp_error *err);
int fp_evaluate_once(fp_evaluation *run, fp_error *err);
int fp_evaluate_in_context(fp_evaluation *run, fp_error *err);
