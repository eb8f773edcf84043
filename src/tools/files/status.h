/* What forkpen-files says is at a path. */
#pragma once

#include "tools/files/session.h"

const char *fp_file_type_name(mode_t mode);

/* It has a `path`; a `type` unless nothing is there; and an `event` if the frame has one. */
json_t *fp_file_status(const fp_frame *frame, fp_error *err);

/* Receives one, and adds it to the call's result. */
int fp_file_report_status(fp_file_session *session, fp_error *err);
