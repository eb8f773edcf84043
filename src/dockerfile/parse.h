/* A Dockerfile as a list of instructions. Pure. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

typedef struct {
    char *name;
    char *body;
    char *as_written; /* with its tabs and its last line, for a shell */
    bool is_quoted;   /* so its variables stay as they are */
} fp_here_document;

typedef struct {
    unsigned line;
    char *keyword; /* in upper case */
    GStrv flags;   /* such as --chmod=755 */
    char *text;    /* the rest, on one line */
    GArray *documents;
} fp_instruction;

typedef struct {
    GArray *instructions;
    char escape;
} fp_dockerfile;

int fp_dockerfile_parse(const char *text, size_t size, fp_dockerfile *file, fp_error *err);
void fp_dockerfile_clear(fp_dockerfile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_dockerfile, fp_dockerfile_clear)

/* The words of an instruction that is written as a JSON array of strings; otherwise NULL. */
GStrv fp_instruction_list(const fp_instruction *instruction);

/* Splits at blanks outside quotes, and leaves each word as it was written. */
GStrv fp_dockerfile_split(const char *text, char escape);

/* Whether such a word, as <<EOF, begins a here-document. */
bool fp_dockerfile_begins_document(const char *word);
