/* YAML, less whatever would let a file say something other than it seems to. */
#pragma once

#include <stdbool.h>
#include <yaml.h>

#include "base/error.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_document_t, yaml_document_delete)

/* Exactly one document, of bounded depth and aliases, with no tags or folded lines. */
int fp_document_parse(const char *text, yaml_document_t *document, fp_error *err);

int fp_node_line(const yaml_node_t *node);

/* A scalar's text; NULL for a list, a mapping or a value that was left empty. */
const char *fp_node_text(const yaml_node_t *node);
