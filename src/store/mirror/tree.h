/* What the mirror knows of the mounted layer: an item for each entry. Nothing here recurses. */
#pragma once

#include "base/id.h"
#include "store/mirror/entry.h"

typedef struct fp_item fp_item;

struct fp_item {
    fp_item *parent;
    fp_look look;
    fp_id copied_to; /* the layer that has a file's latest copy */
    bool stored;     /* some confirmed take has it */
    bool unsure;     /* its content may differ from that copy though it looks the same */
    bool unlisted;   /* a folder that may hold names of which nobody has told */
    bool covers;     /* a folder whose next copy must hide all earlier ones */
    guint64 handle;  /* by which notices name it; 0 for none */
    GList aliases;   /* links the items with one handle */
    /* A folder's items by name, and two sets of names. A name in a set puts its folder in one. */
    GHashTable *children;
    GHashTable *suspects; /* to look at in the next scan */
    GHashTable *owed;     /* to copy into the next layer */
    GSList *to_visit;     /* in the pass that is under way */
    char name[];
};

typedef struct {
    fp_item *top;          /* the layer's own folder */
    GHashTable *by_handle; /* to the first of the aliases */
} fp_known;

void fp_known_init(fp_known *known);
void fp_known_clear(fp_known *known);

fp_item *fp_item_child(const fp_item *folder, const char *name);
fp_item *fp_item_add(fp_item *folder, const char *name);
void fp_item_remove(fp_known *known, fp_item *item);
void fp_item_remove_children(fp_known *known, fp_item *folder);

/* From the layer's folder; NULL if that is too long for any call. */
char *fp_item_path(const fp_item *item);

void fp_item_set_handle(fp_known *known, fp_item *item, guint64 handle);

/* Of fp_item. */
const GList *fp_known_by_handle(const fp_known *known, guint64 handle);

void fp_item_suspect(fp_item *folder, const char *name);
void fp_item_owe(fp_item *item);

/* Nothing is owed any more. */
void fp_known_settle(fp_known *known);

/* Sets the names that a pass will visit in a folder, from a set or NULL. */
void fp_item_plan(fp_item *folder, GHashTable *names);

/* The next of those, to free; NULL after the last. */
char *fp_item_next(fp_item *folder);
