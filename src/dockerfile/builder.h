/* A build under way, and the instructions that move it on. */
#pragma once

#include "dockerfile/build.h"
#include "dockerfile/context.h"
#include "dockerfile/parse.h"
#include "dockerfile/variables.h"

typedef struct {
    const fp_build_request *request;
    fp_context *context;
    char escape;
    int64_t cache_size;
    GStrv outer_arguments;   /* those declared before FROM */
    GStrv arguments;         /* those in force */
    fp_image_layers *layers; /* NULL before FROM */
    fp_image_tree *tree;     /* of those layers */
    fp_image_config config;
    struct {
        fp_variables outer_arguments, arguments, environment;
    } index;
    unsigned layers_made;
    size_t expanded; /* bytes, for the current instruction */
} fp_builder;

typedef struct {
    const char *keyword;
    int (*take)(fp_builder *builder, const fp_instruction *instruction,
                fp_error *err); /* or NULL */
    const char *flags;          /* those that it takes, each followed by `=` */
} fp_instruction_kind;

/* NULL if it is not supported. */
const fp_instruction_kind *fp_instruction_kind_of(const fp_instruction *instruction);

/* Adds the layer that `inputs` and those so far decide, making it unless it was made before. */
int fp_builder_add_layer(fp_builder *builder, const char *inputs,
                         int (*make)(void *context, int folder, fp_error *err), void *context,
                         fp_error *err);

/* Stores the image as it is so far. One for a RUN never has a project, which would hide a folder.
 */
fp_image *fp_builder_store(fp_builder *builder, bool for_run, fp_error *err);
