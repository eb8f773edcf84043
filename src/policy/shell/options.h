/* The options of a program that runs another, read as getopt would read them. */
#pragma once

#include "policy/shell/script.h"

typedef struct {
    /* As for getopt: a colon follows a letter that takes a value, and two if it is optional. A dash
     * allows a lone one. */
    const char *letters;
    /* Words such as "quiet", "signal=" for one that takes a value, and "chdir/C" for an alias. */
    const char *long_names;
} fp_option_syntax;

typedef struct {
    fp_words operands;
    const char *values[128]; /* by letter; "" for one that has no value; NULL if it is absent */
    bool is_unclear;         /* so the operands may start elsewhere */
} fp_options;

void fp_options_read(const fp_option_syntax *syntax, fp_words arguments, fp_options *options);
