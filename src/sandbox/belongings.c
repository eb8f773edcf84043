#include "sandbox/belongings.h"

#include "base/files.h"
#include "base/state.h"
#include "sandbox/records.h"

#define FOLDER "sandboxes"

static char *path_of(const fp_id *sandbox)
{
    return g_strconcat(FOLDER "/", *sandbox->text ? sandbox->text : "unkept", NULL);
}

int fp_belongings_open(const fp_id *sandbox, bool create)
{
    g_autofree char *path = path_of(sandbox);
    if (create && ((mkdirat(fp_state.fd, FOLDER, 0700) < 0 && errno != EEXIST) ||
                   (mkdirat(fp_state.fd, path, 0700) < 0 && errno != EEXIST)))
        return -1;
    return fp_open_beneath(fp_state.fd, path, O_RDONLY | O_DIRECTORY, 0);
}

GString *fp_belongings_read(const fp_id *sandbox, const char *name, size_t max_size)
{
    fp_autoclose int folder = fp_belongings_open(sandbox, false);
    return folder < 0 ? NULL : fp_read_file(folder, name, max_size);
}

/* An exchange, because ext4 answers a rename over a file by writing it out at once. */
static int put_in_place(int folder, const char *draft, const char *name)
{
    if (renameat2(folder, draft, folder, name, RENAME_EXCHANGE) == 0)
        return unlinkat(folder, draft, 0);
    return renameat(folder, draft, folder, name);
}

int fp_belongings_write(const fp_id *sandbox, const char *name, const char *text)
{
    g_autofree char *draft = g_strconcat(name, ".new", NULL);
    fp_autoclose int folder = fp_belongings_open(sandbox, true);
    fp_autoclose int file =
        folder < 0 ? -1 : fp_open_beneath(folder, draft, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    return file < 0 || fp_write_all(file, text, strlen(text)) < 0
               ? -1
               : put_in_place(folder, draft, name);
}

void fp_belongings_remove(const fp_id *sandbox)
{
    fp_autoclose int all = fp_open_beneath(fp_state.fd, FOLDER, O_RDONLY | O_DIRECTORY, 0);
    if (all >= 0)
        fp_remove_tree(all, sandbox->text);
}

void fp_belongings_sweep(void)
{
    fp_error ignored;
    fp_id id;
    g_autoptr(DIR) all = fp_open_listing(fp_state.fd, FOLDER);
    for (const struct dirent *entry; all && (entry = fp_next_entry(all));)
        if (fp_id_parse(entry->d_name, &id) && fp_records_find(id.text, NULL, &ignored) == 0)
            fp_remove_tree(dirfd(all), id.text);
}
