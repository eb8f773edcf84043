/* Each of these carries out one kind of request, up to and including DONE. */
#pragma once

#include "transfer/link.h"

typedef int fp_request_handler(fp_link *link, const fp_frame *request, fp_error *err);

fp_request_handler fp_answer_read, fp_answer_write, fp_answer_edit, fp_answer_create,
    fp_answer_list, fp_answer_search, fp_answer_pack, fp_answer_unpack, fp_answer_describe,
    fp_answer_mkdir, fp_answer_move, fp_answer_remove, fp_answer_watch;
