#include "store/mirror/tree.h"

#include <string.h>

static fp_item *new_item(fp_item *parent, const char *name)
{
    size_t size = strlen(name) + 1;
    fp_item *item = g_malloc0(sizeof *item + size);
    item->parent = parent;
    item->aliases.data = item;
    memcpy(item->name, name, size);
    return item;
}

void fp_known_init(fp_known *known)
{
    *known = (fp_known){ new_item(NULL, ""), g_hash_table_new(NULL, NULL) };
}

void fp_known_clear(fp_known *known)
{
    fp_item_remove_children(known, known->top);
    g_free(known->top);
    g_hash_table_unref(known->by_handle);
}

fp_item *fp_item_child(const fp_item *folder, const char *name)
{
    return folder->children ? g_hash_table_lookup(folder->children, name) : NULL;
}

fp_item *fp_item_add(fp_item *folder, const char *name)
{
    fp_item *item = new_item(folder, name);
    if (!folder->children)
        folder->children = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(folder->children, item->name, item);
    return item;
}

static void disown_children(fp_item *folder, GList **orphans)
{
    if (folder->children)
        *orphans = g_list_concat(g_hash_table_get_values(folder->children), *orphans);
    g_clear_pointer(&folder->children, g_hash_table_unref);
    g_clear_pointer(&folder->suspects, g_hash_table_unref);
    g_clear_pointer(&folder->owed, g_hash_table_unref);
    fp_item_plan(folder, NULL);
}

void fp_item_remove_children(fp_known *known, fp_item *folder)
{
    GList *orphans = NULL;
    for (disown_children(folder, &orphans); orphans;) {
        fp_item *item = orphans->data;
        orphans = g_list_delete_link(orphans, orphans);
        disown_children(item, &orphans);
        fp_item_set_handle(known, item, 0);
        g_free(item);
    }
}

void fp_item_remove(fp_known *known, fp_item *item)
{
    fp_item_remove_children(known, item);
    fp_item_set_handle(known, item, 0);
    g_hash_table_remove(item->parent->children, item->name);
    if (item->parent->owed)
        g_hash_table_remove(item->parent->owed, item->name);
    g_free(item);
}

char *fp_item_path(const fp_item *item)
{
    GString *path = g_string_new(item->name);
    for (item = item->parent; item->parent; item = item->parent) {
        if (path->len >= PATH_MAX)
            return g_string_free(path, true);
        g_string_prepend(g_string_prepend_c(path, '/'), item->name);
    }
    return g_string_free(path, false);
}

const GList *fp_known_by_handle(const fp_known *known, guint64 handle)
{
    return g_hash_table_lookup(known->by_handle, GSIZE_TO_POINTER(handle));
}

void fp_item_set_handle(fp_known *known, fp_item *item, guint64 handle)
{
    if (item->handle == handle)
        return;
    if (item->handle) {
        void *key = GSIZE_TO_POINTER(item->handle);
        GList *rest =
            g_list_remove_link(g_hash_table_lookup(known->by_handle, key), &item->aliases);
        if (rest)
            g_hash_table_insert(known->by_handle, key, rest);
        else
            g_hash_table_remove(known->by_handle, key);
    }
    item->handle = handle;
    if (handle) {
        void *key = GSIZE_TO_POINTER(handle);
        GList *others = g_hash_table_lookup(known->by_handle, key);
        g_hash_table_insert(known->by_handle, key, g_list_concat(&item->aliases, others));
    }
}

/* False if it was there already. */
static bool add_name(GHashTable **set, const char *name)
{
    if (!*set)
        *set = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return !g_hash_table_contains(*set, name) && g_hash_table_add(*set, g_strdup(name));
}

void fp_item_suspect(fp_item *folder, const char *name)
{
    for (; folder && add_name(&folder->suspects, name); folder = folder->parent)
        name = folder->name;
}

void fp_item_owe(fp_item *item)
{
    while (item->parent && add_name(&item->parent->owed, item->name))
        item = item->parent;
}

void fp_known_settle(fp_known *known)
{
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    for (g_ptr_array_add(pending, known->top); pending->len > 0;) {
        fp_item *item = g_ptr_array_steal_index(pending, pending->len - 1);
        g_autoptr(GHashTable) owed = g_steal_pointer(&item->owed);
        g_autoptr(GList) names = owed ? g_hash_table_get_keys(owed) : NULL;
        for (const GList *name = names; name; name = name->next)
            g_ptr_array_add(pending, fp_item_child(item, name->data));
        item->covers = false;
        item->stored = true;
        if (fp_is_whiteout(&item->look) && !item->look.inode)
            fp_item_remove(known, item);
    }
}

static void plan_visit(void *name, G_GNUC_UNUSED void *value, void *folder)
{
    GSList **names = &((fp_item *)folder)->to_visit;
    *names = g_slist_prepend(*names, g_strdup(name));
}

void fp_item_plan(fp_item *folder, GHashTable *names)
{
    g_clear_slist(&folder->to_visit, g_free);
    if (names)
        g_hash_table_foreach(names, plan_visit, folder);
}

char *fp_item_next(fp_item *folder)
{
    char *name = folder->to_visit ? folder->to_visit->data : NULL;
    folder->to_visit = g_slist_delete_link(folder->to_visit, folder->to_visit);
    return name;
}
