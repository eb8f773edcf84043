#include "store/reconcile/sides.h"

/* Closes `fd`. */
static GString *read_file(int fd, mode_t mode)
{
    fp_autoclose int content = fd;
    return S_ISREG(mode) ? fp_content_read(content, FP_LARGEST_GIT_FILE) : NULL;
}

fp_sides fp_sides_read(const fp_revision *revision, const char *folder, const char *name)
{
    const fp_files *files = revision->selection->files;
    fp_sides sides = { fp_key_join(folder, name) };
    fp_files_host_version(files, sides.key, &sides.host);
    sides.theirs = fp_files_read(files, FP_ON_HOST, sides.key, FP_LARGEST_GIT_FILE);
    fp_candidate *entry = fp_selection_find(revision->selection, sides.key);
    if (!entry || entry->change.flags & FP_SAME || !(entry->chosen || entry->withheld_settings))
        return sides;
    const fp_change *change = &entry->change;
    sides.entry = entry;
    sides.ours = read_file(fp_change_open(change), change->mode);
    sides.base =
        read_file(fp_change_open_base(files, change), change->kept ? S_IFREG : change->base.mode);
    sides.base_known = !(change->flags & FP_DOUBT) && (sides.base || !S_ISREG(change->base.mode));
    return sides;
}

void fp_sides_clear(fp_sides *sides)
{
    GString *texts[] = { sides->base, sides->ours, sides->theirs };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (texts[i])
            g_string_free(texts[i], TRUE);
    g_free(sides->key);
}

bool fp_same_text(const GString *a, const GString *b)
{
    return a && b ? g_string_equal(a, b) : a == b;
}

void fp_sides_yield(fp_revision *revision, const fp_sides *sides)
{
    if (!sides->entry)
        return;
    fp_revision_drop(revision, sides->entry);
    sides->entry->chosen = true;
}

void fp_sides_write(fp_revision *revision, const fp_sides *sides, const GString *text)
{
    if (fp_same_text(text, sides->theirs)) {
        fp_sides_yield(revision, sides);
        return;
    }
    fp_candidate *entry = fp_revision_entry(revision, sides->key);
    mode_t mode = sides->theirs                 ? sides->host.mode
                  : S_ISREG(entry->change.mode) ? entry->change.mode
                                                : S_IFREG | 0644;
    /* Anything else in its place is left for the plan to find. */
    fp_version base =
        sides->theirs || S_ISDIR(entry->change.base.mode) ? sides->host : (fp_version){ 0 };
    fp_revision_set_base(revision, entry, &(fp_state_of_entry){ base, sides->theirs });
    if (!sides->entry || !fp_same_text(text, sides->ours))
        fp_revision_set_content(revision, entry, &(fp_state_of_entry){ { text ? mode : 0 }, text });
    entry->chosen = true;
}

fp_candidate *fp_next_chosen(const fp_revision *revision, const char *folder, size_t *position)
{
    fp_candidate *entry;
    while ((entry = fp_selection_next_under(revision->selection, folder, position)))
        if (entry->chosen && !(entry->change.flags & FP_SAME))
            break;
    return entry;
}
