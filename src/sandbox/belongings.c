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
