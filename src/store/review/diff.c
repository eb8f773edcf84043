#include "store/review/diff.h"

#include <string.h>

#include "git/config.h"
#include "store/repository.h"

enum {
    LARGEST_TEXT = 32 << 20,      /* a larger file is streamed, as binary */
    LARGEST_PATCHED = 1023 << 20, /* the most that `git apply` reads */
    WIDEST_NAME = 60,
    WIDEST_GRAPH = 40,
};

typedef struct {
    fp_blob old, new;
    bool outdated;
} versions;

static void clear_blob(fp_blob *blob)
{
    if (blob->bytes)
        g_string_free(blob->bytes, TRUE);
    fp_close(&blob->fd);
}

static void clear_versions(versions *both)
{
    clear_blob(&both->old);
    clear_blob(&both->new);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(versions, clear_versions)

/* Takes over `fd`. */
static int load_blob(fp_blob *blob, int fd, mode_t mode, uint64_t size)
{
    *blob = (fp_blob){ mode, size, NULL, fd };
    if (fd < 0 || (size <= LARGEST_TEXT && !(blob->bytes = fp_content_read(fd, LARGEST_TEXT))))
        return -1;
    if (blob->bytes)
        blob->size = blob->bytes->len;
    return 0;
}

static int load_versions(const fp_files *files, const fp_change *change, versions *both,
                         fp_error *err)
{
    *both = (versions){ .old.fd = -1, .new.fd = -1 };
    const fp_version *base = &change->base;
    if (fp_has_content(base->mode) &&
        load_blob(&both->old, fp_change_open_base(files, change), base->mode, base->size) < 0) {
        if (errno != ESTALE)
            return fp_fail_errno(err, "read the host's version of %s", fp_key_path(change->key));
        both->outdated = true;
        both->old.size = MAX(base->size, 1); /* content that is not held reads as binary */
    }
    if (fp_has_content(change->mode) &&
        load_blob(&both->new, fp_change_open(change), change->mode, change->size) < 0)
        return fp_fail_errno(err, "read the sandbox's %s", fp_key_path(change->key));
    return 0;
}

static bool uses_sha256(const fp_files *files)
{
    g_autofree char *git_dir =
        fp_repository_git_dir(files, FP_ON_HOST, fp_tree_folder(FP_TREE_PROJECT));
    g_autofree char *key = git_dir ? fp_repository_shared(files, git_dir, "config") : NULL;
    g_autoptr(GArray) settings = key ? fp_repository_settings(files, FP_ON_HOST, key) : NULL;
    return g_strcmp0(fp_git_config_get(settings, "extensions.objectformat"), "sha256") == 0;
}

int fp_diff_write_patch(const fp_files *files, const GPtrArray *changes, bool binary, FILE *out,
                        fp_patch_gaps *gaps, fp_error *err)
{
    bool sha256 = changes->len > 0 && uses_sha256(files); /* with none, `files` may be NULL */
    for (size_t i = 0; i < changes->len && !ferror(out); i++) {
        const fp_change *change = changes->pdata[i];
        g_autofree char *path = fp_key_shown(change->key);
        g_auto(versions) both;
        if (load_versions(files, change, &both, err) < 0)
            return -1;
        bool too_large = MAX(both.old.size, both.new.size) > LARGEST_PATCHED;
        gaps->too_large += too_large;
        gaps->outdated += both.outdated;
        fp_patch_style style = { sha256, binary && !too_large && !both.outdated };
        if (fp_patch_write(out, path, &both.old, &both.new, style) < 0 && !ferror(out))
            return fp_fail_errno(err, "compare %s", path);
    }
    return 0;
}

int fp_diff_count_lines(const fp_files *files, const fp_change *change, fp_line_count *count,
                        fp_error *err)
{
    g_auto(versions) both;
    if (load_versions(files, change, &both, err) < 0)
        return -1;
    if (fp_patch_count(&both.old, &both.new, count) < 0)
        return fp_fail_errno(err, "compare %s", fp_key_path(change->key));
    return 0;
}

static char *quoted_path(const fp_change *change)
{
    g_autofree char *path = fp_key_shown(change->key);
    return fp_git_quote("", path);
}

static void write_bar(FILE *out, char sign, size_t lines, size_t most)
{
    size_t width = most <= WIDEST_GRAPH ? lines : (lines * WIDEST_GRAPH + most - 1) / most;
    while (width-- > 0)
        fputc(sign, out);
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void write_totals(FILE *out, size_t files, fp_line_count total)
{
    fprintf(out, " %zu file%s changed", files, plural(files));
    if (total.added || !total.removed)
        fprintf(out, ", %zu insertion%s(+)", total.added, plural(total.added));
    if (total.removed || !total.added)
        fprintf(out, ", %zu deletion%s(-)", total.removed, plural(total.removed));
    fputc('\n', out);
}

int fp_diff_write_stat(const fp_files *files, const GPtrArray *changes, FILE *out, fp_error *err)
{
    g_autofree fp_line_count *counts = g_new(fp_line_count, changes->len);
    fp_line_count total = { 0 };
    size_t name_width = 0, most = 0;
    for (size_t i = 0; i < changes->len; i++) {
        if (fp_diff_count_lines(files, changes->pdata[i], &counts[i], err) < 0)
            return -1;
        g_autofree char *name = quoted_path(changes->pdata[i]);
        name_width = MAX(name_width, MIN(strlen(name), WIDEST_NAME));
        most = MAX(most, counts[i].added + counts[i].removed);
        total.added += counts[i].added;
        total.removed += counts[i].removed;
    }
    int count_width = snprintf(NULL, 0, "%zu", most);
    for (size_t i = 0; i < changes->len; i++) {
        g_autofree char *name = quoted_path(changes->pdata[i]);
        size_t lines = counts[i].added + counts[i].removed;
        fprintf(out, " %-*s | ", (int)name_width, name);
        if (counts[i].binary)
            fputs("Bin", out);
        else
            fprintf(out, "%*zu%s", count_width, lines, lines ? " " : "");
        write_bar(out, '+', counts[i].added, most);
        write_bar(out, '-', counts[i].removed, most);
        fputc('\n', out);
    }
    if (changes->len > 0)
        write_totals(out, changes->len, total);
    return 0;
}

void fp_diff_write_names(const GPtrArray *changes, bool raw, FILE *out)
{
    for (size_t i = 0; i < changes->len; i++) {
        const fp_change *change = changes->pdata[i];
        g_autofree char *name = raw ? fp_key_shown(change->key) : quoted_path(change);
        fprintf(out, "%c%c%s%c", fp_change_status(change), raw ? '\0' : '\t', name,
                raw ? '\0' : '\n');
    }
}
