/*
 * The grammar gives a script's structure: where commands start and substitutions end. It is made
 * for editors and differs from bash on many words, so words, redirections and here-documents are
 * read from the text by bash's own rules. Every byte must be accounted for by one or the other,
 * and wherever the two disagree there is a doubt.
 */
#pragma once

#include <tree_sitter/api.h>

#include "policy/shell/script.h"

#define FP_SCRIPT_TOO_LONG "it is over 256KiB"
#define FP_METACHARACTERS " \t\n|&;()<>"
#define FP_NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
#define FP_RESERVED_WORDS \
    "if then elif else fi for select in do done while until case esac function { } !"

/* How a piece of text came to be run. */
typedef struct {
    fp_script *script;
    const fp_action *wrapper;
    int depth;
    bool is_other_shell; /* sh or the like, to which bash's extensions mean something else */
    bool in_document, in_substitution;
} fp_origin;

/* A command's standard input, where the script spells it out. */
typedef struct {
    const char *text;      /* of a here-string */
    const char *delimiter; /* of a here-document, whose body follows the line */
    bool is_quoted, strips_tabs;
    fp_origin runner; /* has a script if the body is fed to a shell */
} fp_input;

typedef struct {
    fp_origin origin;
    const char *text, *at;
    TSNode root;      /* null for a here-document's body */
    GQueue documents; /* the fp_input whose bodies start on the next line */
    bool has_document, has_doubt;
} fp_reader;

/* script.c */
void *fp_script_keep(fp_script *script, void *block);
const char *fp_script_string(fp_script *script, const char *text, size_t size);
fp_action *fp_add_action(const fp_origin *origin, fp_action_kind kind, fp_words words);
void fp_add_doubt(const fp_origin *origin, const char *text, const char *why);
void fp_doubt_here(fp_reader *in, const char *why);
bool fp_may_go_on(const fp_origin *origin); /* within the limits on depth, actions and time */

/* grammar.c */
const char *fp_grammar_refusal(const char *text); /* why it must not be parsed, or NULL */
TSTree *fp_grammar_parse(const char *text, gint64 deadline); /* NULL if time ran out */

/* structure.c */
void fp_read_script(fp_origin origin, const char *text);
void fp_read_substitution(fp_reader *in); /* at $( <( or >( */

/* simple.c */
void fp_read_simple_command(fp_reader *in);
void fp_read_newline(fp_reader *in); /* and the here-documents that follow it */

/* words.c */
void fp_skip_blanks(fp_reader *in);
bool fp_read_word(fp_reader *in, fp_word *word, bool *is_quoted); /* either may be NULL */
void fp_read_conditional(fp_reader *in);                          /* at [[ */
size_t fp_assignment_length(const char *text);                    /* of NAME=, or 0 */

/* expansions.c */
typedef struct {
    GString *value, *written;
    bool splits;
} fp_spelling;
void fp_spell(fp_spelling *out, char character);
void fp_read_expansion(fp_reader *in, fp_spelling *out, bool in_quotes); /* at $ or ` */
void fp_read_quoted(fp_reader *in, fp_spelling *out, char closer);       /* '"', or NUL */
const char *fp_closing_parenthesis(const char *opening);                 /* heedless of quotes */
bool fp_is_arithmetic(const char *text);
void fp_read_arithmetic(fp_reader *in); /* at (( */

/* escapes.c */
void fp_read_ansi_string(fp_reader *in, fp_spelling *out); /* at $' */

/* wrappers.c: adds the command, and those that it runs. `input` may be NULL. */
void fp_add_command(fp_origin origin, fp_words assignments, fp_words words, fp_input *input);
