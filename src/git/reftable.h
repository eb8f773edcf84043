/* The refs and logs in git's reftable files. All of it may be hostile. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    /* As in a loose ref, but a tag's is followed by a space and what it leads to. NULL if deleted.
     */
    char *value;
    uint64_t update; /* the number of the transaction that set it */
} fp_reftable_ref;

/*
 * Logs by name. Each is a GTree from updates to entries, which are NULL if deleted. An entry is a
 * line as in a file of git's, except that all after its two objects is base64 of the table's bytes.
 */
GHashTable *fp_reftable_logs_new(void);
void fp_reftable_logs_set(GHashTable *logs, const char *name, uint64_t update, char *taken_line);

/* What a stack of tables comes to. */
typedef struct {
    GHashTable *refs; /* of fp_reftable_ref by name */
    GHashTable *logs;
    uint64_t last_update;
    size_t hash_size; /* 0 until a table was added, unless the caller demands one */
    size_t spent;     /* towards the limit on its size */
} fp_reftable;

fp_reftable fp_reftable_new(void);
void fp_reftable_clear(fp_reftable *stack);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_reftable, fp_reftable_clear)

/* Lays a table on top. False if it is damaged, has another hash, or makes the stack too large. */
bool fp_reftable_add(fp_reftable *stack, const GString *table);

/* What a new table holds beside its refs. */
typedef struct {
    GHashTable *logs;
    uint64_t first_update, last_update;
    size_t hash_size;
} fp_reftable_changes;

/* `values` is from names to values. NULL if the table or an entry of a log is too large. */
GString *fp_reftable_write(GHashTable *values, const fp_reftable_changes *table);
