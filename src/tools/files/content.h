/* File content as calls carry it: text or base64 in an argument, or the caller's own input. */
#pragma once

#include "tools/encoding.h"
#include "tools/files/session.h"

#define FP_FILE_ARG(use)                                                                        \
    {                                                                                           \
        "path", FP_STRING, "The file; a relative path starts at the project", .required = true, \
                                                                              .means = (use)    \
    }

#define FP_ENCODING_ARG(help)                                         \
    {                                                                 \
        "encoding", FP_STRING, help, .choices = (const char *const[]) \
        {                                                             \
            "utf-8", "base64", NULL                                   \
        }                                                             \
    }

/* How many bytes a string stands for, or -1 for bad base64. `label` names it in the error. */
int64_t fp_content_size(const fp_call *call, const json_t *value, const char *label, fp_error *err);

/* Sends a string that has been measured. */
int fp_content_send(fp_file_session *session, const json_t *value, fp_error *err);

/* Sends the caller's input to its end. The cap on a write applies. */
int fp_content_send_input(fp_file_session *session, fp_error *err);

/* Passes content on to the caller's stream. */
int fp_content_relay(fp_file_session *session, int64_t most, fp_error *err);

/* Refuses more bytes or files than policy allows in one call. */
int fp_content_check_caps(const fp_call *call, int64_t bytes, int64_t files, fp_error *err);
