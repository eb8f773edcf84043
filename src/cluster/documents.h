/*
 * Small JSON objects in the cluster's bucket. Each is sealed and bound to its key, so that whoever
 * has only the bucket can neither read nor forge one.
 */
#pragma once

#include "base/error.h"
#include "base/id.h"
#include "base/json.h"

typedef struct {
    json_t *value; /* NULL if there is no such object */
    char *etag;
} fp_document;

void fp_document_clear(fp_document *document);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_document, fp_document_clear)

/* `document` is zeroed or an earlier reading. Returns whether it has changed, or -1. */
int fp_document_read(const char *key, fp_document *document, fp_error *err);

/* Replaces what `document` is a reading of, and updates that. Anything else there is a conflict. */
int fp_document_write(const char *key, fp_document *document, json_t *value, fp_error *err);

/* Also for any other object. One that is absent counts as deleted. */
int fp_document_delete(const char *key, fp_error *err);

/* The names in a folder, such as "parked/": the first 1,000. */
GStrv fp_document_names(const char *folder, fp_error *err);

/* Calls `remove` with each key in a folder, until none is left. */
int fp_documents_empty(const char *folder, int (*remove)(const char *key, fp_error *err),
                       fp_error *err);

/* A member that is a string, or NULL. */
static inline const char *fp_text_in(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

/* False unless that member is an id. */
static inline bool fp_id_in(const json_t *object, const char *name, fp_id *id)
{
    return fp_text_in(object, name) && fp_id_parse(fp_text_in(object, name), id);
}
