/*
 * How a front follows a call of `run_code` as it goes: it sets fp_caller.code_listener. The call's
 * result holds all of it again, with stdout and stderr cut to `max_output_bytes`.
 */
#pragma once

#include "base/json.h"

typedef struct fp_code_listener fp_code_listener;

struct fp_code_listener {
    /*
     * Called on the thread that made the call, so it must not wait for long. It borrows the event,
     * whose strings hold raw bytes but never part of a character. By `type`:
     *
     *   stdout, stderr   text
     *   result           is_main_result, and any of text, html, markdown, latex, svg, javascript,
     *                    json (a value), and in base64 png, jpeg and pdf
     *   error            name, value, traceback
     */
    void (*hear)(fp_code_listener *self, json_t *event);
};
