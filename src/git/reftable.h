/* The refs in git's reftable files, without their logs. All of it may be hostile. */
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

/* What a stack of tables comes to. */
typedef struct {
    GHashTable *refs; /* of fp_reftable_ref by name */
    uint64_t last_update;
    size_t hash_size; /* 0 until a table was added, unless the caller demands one */
    size_t spent;     /* towards the limit on its size */
} fp_reftable;

fp_reftable fp_reftable_new(void);
void fp_reftable_clear(fp_reftable *stack);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_reftable, fp_reftable_clear)

/* Lays a table on top. False if it is damaged, has another hash, or makes the stack too large. */
bool fp_reftable_add(fp_reftable *stack, const GString *table);

/* One transaction, from names to values, as a table. NULL if it is too large. */
GString *fp_reftable_write(GHashTable *values, uint64_t update, size_t hash_size);
