/*
 * The process that keeps a context's variables. It is one long command, which a thread of its own
 * supervises. Each call reads its output on the caller's thread, and between calls nobody does.
 */
#pragma once

#include "code/language.h"
#include "code/transcript.h"
#include "live/command/command.h"

typedef struct fp_interpreter fp_interpreter;

/* Takes over the program. `key` is from fp_context_key; one that had it before is ended. */
fp_interpreter *fp_interpreter_start(const fp_id *key, fp_live *live, const fp_language *language,
                                     fp_program *program, fp_error *err);

/* NULL if none is running. */
fp_interpreter *fp_interpreter_find(const fp_id *key);

void fp_interpreter_unref(fp_interpreter *interpreter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_interpreter, fp_interpreter_unref)

/* Whether it can take a call in this mount of its sandbox. */
bool fp_interpreter_runs_in(fp_interpreter *interpreter, const fp_live *live);

typedef struct {
    json_t *request; /* as in protocol.h. It gets its mark and count here */
    const fp_limits *limits;
    int connection; /* if it hangs up, the code is interrupted */
    fp_transcript *transcript;
} fp_cell;

/*
 * One at a time. Returns whether the interpreter lives on, or -1. At a timeout the code is
 * interrupted, and the interpreter killed only if that does not stop it.
 */
int fp_interpreter_run(fp_interpreter *interpreter, const fp_cell *cell, fp_outcome *outcome,
                       fp_error *err);

/* The rest are safe on any thread. */

typedef struct {
    bool is_busy;
    int count; /* of the calls that had any code */
} fp_interpreter_state;

fp_interpreter_state fp_interpreter_look(fp_interpreter *interpreter);

/* Returns whether a call was running. */
bool fp_interpreter_interrupt(fp_interpreter *interpreter);

/* Returns once it has ended, with all that it started. */
void fp_interpreter_end(fp_interpreter *interpreter);
