#pragma once

/* Answers one request on the standard streams, and exits. */
_Noreturn void fp_files_main(const char *protocol);
