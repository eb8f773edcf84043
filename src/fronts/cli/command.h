/*
 * A command is declared once, beside its code, and listed in commands.c. Its parsing, help, usage
 * errors and reference page derive from the declaration and from that of its tool.
 */
#pragma once

#include "fronts/cli/session.h"

enum {
    FP_EXIT_FAILURE = 1,
    FP_EXIT_USAGE = 2,
    FP_EXIT_NOT_RUN = 125, /* replaces both where the status is otherwise a sandboxed command's */
};

typedef struct {
    const char *flag;  /* "--timeout" or "-z" */
    const char *value; /* what help calls its value, or NULL for a switch */
    /*
     * The tool argument that it sets. That argument's type says how the value is read, and whether
     * the option may be repeated. NULL: the handler asks fp_cli_option.
     */
    const char *arg;
    const char *help; /* NULL: the argument's help */
} fp_option;

typedef struct {
    const char *line; /* a whole shell line */
    const char *help;
} fp_example;

typedef struct fp_command fp_command;

/* A parsed command line. */
typedef struct {
    const fp_command *command;
    fp_session *session;
    fp_caller caller; /* the session's, after -C; the handler may set its stream or attachment */
    json_t *args;     /* for the tool, as the options and operands set them */
    json_t *options;  /* read with fp_cli_option */
    json_t *operands; /* an array of strings */
    bool json;        /* --json */
} fp_invocation;

typedef struct {
    const char *heading, *field;
} fp_column;

/* How the rows of a paged tool are shown. */
typedef struct {
    const char *member;       /* the array in each page */
    const fp_column *columns; /* for fp_cli_print_rows, unless there is a `print` */
    void (*print)(const fp_invocation *cli, json_t *rows);
    const char *none; /* the hint for when there are no rows, or NULL */
} fp_listing;

struct fp_command {
    const char *name;  /* "diff", or "server stop" for a subcommand */
    const char *usage; /* what follows the name and the options: "[NAME] [-- PATH...]" */
    const char *summary;
    const char *details;             /* more for its own help page, or NULL */
    const fp_example *examples;      /* these three lists end with a zeroed entry */
    const fp_option *options;        /* or NULL; -C and --help are added */
    const fp_option *shared_options; /* a second list that several commands take, or NULL */
    const fp_tool *tool;
    size_t min_operands, max_operands;
    const char *operand_arg; /* the tool argument that the first operand sets, or NULL */
    const char *rest_arg;    /* the one that takes the words after `--`; else they are operands */
    bool runs_command;       /* those words need no `--`, and failure is FP_EXIT_NOT_RUN */
    bool reports;            /* takes --json */
    int (*run)(fp_invocation *cli); /* returns the exit status; NULL is fp_cli_report */
    void (*show)(const fp_invocation *cli, json_t *result); /* for a reader; NULL says nothing */
    const char *prints;        /* in place of `show`: the one member of the result to print */
    const fp_listing *listing; /* in place of `show`, for a paged tool */
};

/* An option's value, "" for a switch, or NULL if it was not given. */
const char *fp_cli_option(const fp_invocation *cli, const char *flag);

/* An operand, or NULL past the last. */
const char *fp_cli_operand(const fp_invocation *cli, size_t index);

/* Calls the command's tool with `cli->args`. Returns its result, or says why not and gives NULL. */
json_t *fp_cli_call(fp_invocation *cli);

/* The same for any tool. With `error`, a failure also gives the envelope's error, to release. */
json_t *fp_cli_call_tool(fp_invocation *cli, const char *tool, json_t *args, json_t **error);

/* Calls it once for each operand, as the `operand_arg`. Returns the exit status. */
int fp_cli_call_for_each(fp_invocation *cli);

/* Calls a paged tool until it gives no `next_offset`, and joins the arrays named `list`. */
json_t *fp_cli_call_paged(fp_invocation *cli, const char *list);

/* Calls the tool, and shows its result or all of its pages. These three return the exit status. */
int fp_cli_report(fp_invocation *cli);

/* As JSON under --json, else with the command's `show`. NULL is a call that has failed. */
int fp_cli_show(const fp_invocation *cli, json_t *result);

/* The same for the joined rows of a list, which it releases. */
int fp_cli_show_rows(const fp_invocation *cli, const fp_listing *listing, json_t *rows);

/*
 * Each of these writes one line, with whatever could steer a terminal escaped, so any text may be
 * passed. `print` goes to stdout; the rest go to stderr, and `hint` only if that is a terminal.
 * `fail` and `misuse` put "forkpen: " first and return the exit status.
 */
void fp_cli_print(const fp_invocation *cli, const char *format, ...) G_GNUC_PRINTF(2, 3);
void fp_cli_note(const fp_invocation *cli, const char *format, ...) G_GNUC_PRINTF(2, 3);
void fp_cli_hint(const fp_invocation *cli, const char *format, ...) G_GNUC_PRINTF(2, 3);
int fp_cli_fail(const fp_invocation *cli, const char *format, ...) G_GNUC_PRINTF(2, 3);
int fp_cli_misuse(const fp_invocation *cli, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* JSON on stdout that is safe on a terminal: indented there, else on one line. */
void fp_cli_print_json(const fp_invocation *cli, json_t *value);

/* A member's string, or "-" if it has none. */
const char *fp_cli_text(const json_t *object, const char *key);

/* Any value as text for a reader, not yet escaped; a list of strings is quoted as for a shell. */
char *fp_cli_describe(json_t *value);

/* The caller's stdin; or NULL, having said why. */
FILE *fp_cli_open_stdin(fp_invocation *cli);

/* Aligned columns of escaped text. On a terminal the last column is cut to fit. */
typedef struct fp_table fp_table;
fp_table *fp_table_new(size_t columns);
void fp_table_add(fp_table *table, const char *format, ...) G_GNUC_PRINTF(2, 3); /* the next cell */
void fp_table_print(const fp_table *table, const fp_invocation *cli);
void fp_table_print_whole(const fp_table *table, const fp_invocation *cli); /* never cut */
void fp_table_free(fp_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_table, fp_table_free)

/* An array of objects as a table. `columns` ends with a zeroed entry; "created" shows as an age. */
void fp_cli_print_rows(const fp_invocation *cli, const fp_column *columns, json_t *rows);

/* An object's members, and those of the objects in it, each on a line. Sizes get their unit. */
void fp_cli_print_fields(const fp_invocation *cli, json_t *object);
