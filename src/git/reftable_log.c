#include "git/reftable_log.h"

#include <string.h>

#include "git/refs.h"

static GTreeNode *first_entry(const fp_reftable *side, const char *name)
{
    GTree *log = g_hash_table_lookup(side->logs, name);
    return log ? g_tree_node_first(log) : NULL;
}

static uint64_t update_of(GTreeNode *entry)
{
    return GPOINTER_TO_SIZE(g_tree_node_key(entry));
}

/* NULL for a deletion, and for the entry between two null objects that stands for an empty log. */
static const char *line_of(GTreeNode *entry)
{
    const char *line = g_tree_node_value(entry);
    size_t object = line ? strcspn(line, " ") : 0;
    return line && strspn(line, "0 ") < 2 * (object + 1) ? line : NULL;
}

static void append_line(GString *text, GTreeNode *entry)
{
    if (line_of(entry))
        g_string_append_c(g_string_append(text, line_of(entry)), '\n');
}

GString *fp_reftable_log_text(const fp_reftable *side, const char *name)
{
    GString *text = g_string_new(NULL);
    for (GTreeNode *entry = first_entry(side, name); entry; entry = g_tree_node_next(entry))
        append_line(text, entry);
    return text;
}

/* The base is all that either side still has from before they parted. */
GString *fp_reftable_log_merge(const fp_reftable_sides *sides, const char *name)
{
    GTree *our_log = g_hash_table_lookup(sides->ours->logs, name);
    g_autoptr(GString) base = g_string_new(NULL);
    for (GTreeNode *entry = first_entry(sides->ours, name);
         entry && update_of(entry) <= sides->parted; entry = g_tree_node_next(entry))
        append_line(base, entry);
    for (GTreeNode *entry = first_entry(sides->theirs, name);
         entry && update_of(entry) <= sides->parted; entry = g_tree_node_next(entry))
        if (sides->ours_is_whole ||
            (our_log && g_tree_lookup_node(our_log, g_tree_node_key(entry))))
            append_line(base, entry);
    g_autoptr(GString) ours = fp_reftable_log_text(sides->ours, name);
    g_autoptr(GString) theirs = fp_reftable_log_text(sides->theirs, name);
    return fp_git_reflog_merge(base, ours, theirs);
}

/* From the first entry that differs on, the old ones are deleted and the new ones appended. */
void fp_reftable_log_replace(const fp_reftable *side, const char *name, const GString *text,
                             fp_reftable_changes *table)
{
    const char *rest = text ? text->str : "";
    GTreeNode *entry = first_entry(side, name);
    for (; text && entry; entry = g_tree_node_next(entry)) {
        const char *line = line_of(entry);
        size_t length = line ? strlen(line) : 0;
        if (line && (strncmp(rest, line, length) != 0 || rest[length] != '\n'))
            break;
        rest += line ? length + 1 : 0;
    }
    for (; entry; entry = g_tree_node_next(entry))
        if (g_tree_node_value(entry))
            fp_reftable_logs_set(table->logs, name, update_of(entry), NULL);
    uint64_t update = table->first_update;
    for (const char *end; (end = strchr(rest, '\n')); rest = end + 1) {
        table->last_update = MAX(table->last_update, update);
        fp_reftable_logs_set(table->logs, name, update++, g_strndup(rest, (size_t)(end - rest)));
    }
}
