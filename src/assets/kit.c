#include "assets/kit.h"

#include "base/files.h"

enum {
    LONGEST_SLUG = 64,
    LARGEST_LOCK = 4 << 20,
};

void fp_kit_free(fp_kit *kit)
{
    g_clear_pointer(&kit->skill, fp_skill_free);
    g_clear_pointer(&kit->files, fp_bundle_free);
    g_free(kit->lock_path);
    g_free(kit);
}

char *fp_skill_slug(const char *name)
{
    GString *slug = g_string_new(NULL);
    for (; *name && slug->len < LONGEST_SLUG; name++)
        if (g_ascii_isalnum(*name) || *name == '_')
            g_string_append_c(slug, g_ascii_tolower(*name));
        else if (slug->len && slug->str[slug->len - 1] != '-')
            g_string_append_c(slug, '-');
    g_string_truncate(slug, slug->len - g_str_has_suffix(slug->str, "-"));
    return g_string_free(slug->len ? slug : g_string_append(slug, "skill"), FALSE);
}

fp_skill *fp_bundle_skill(const fp_bundle *files, const char *fallback_name, fp_error *err)
{
    const GString *text = fp_bundle_file(files, FP_SKILL_FILE);
    fp_skill *skill = text ? fp_skill_parse(text->str, text->len, fallback_name, err) : NULL;
    if (!text)
        fp_error_set(err, FP_INVALID_ARGS, "a skill's bundle needs a " FP_SKILL_FILE " at its top");
    else if (!skill)
        fp_error_prefix(err, FP_SKILL_FILE);
    return skill;
}

fp_kit *fp_kit_from_bundle(fp_bundle *files, const char *fallback_name, fp_error *err)
{
    if (!files)
        return NULL;
    g_autofree char *folder = fp_bundle_unwrap(&files);
    g_autoptr(fp_kit) kit = g_new0(fp_kit, 1);
    kit->files = files;
    kit->skill = fp_bundle_skill(files, folder ? folder : fallback_name, err);
    return kit->skill ? g_steal_pointer(&kit) : NULL;
}

/* Takes over both; `files` may be NULL for none. */
static fp_kit *around(fp_skill *skill, fp_bundle *files, fp_error *err)
{
    g_autoptr(fp_kit) kit = g_new(fp_kit, 1);
    *kit = (fp_kit){ skill, files ? files : fp_bundle_new() };
    return fp_bundle_put(kit->files, FP_SKILL_FILE, S_IFREG, g_string_new(skill->text), err) < 0
               ? NULL
               : g_steal_pointer(&kit);
}

fp_kit *fp_kit_from_text(const char *text, size_t size, fp_error *err)
{
    fp_skill *skill = fp_skill_parse(text, size, NULL, err);
    return skill ? around(skill, NULL, err) : NULL;
}

fp_bundle *fp_bundle_load(const char *path, const fp_discretion *discretion, fp_error *err)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return fp_bundle_read_folder(path, discretion, err);
    fp_autoclose int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    fp_bundle *bundle = file < 0 ? NULL : fp_bundle_read_archive(file, err);
    if (file < 0)
        fp_error_set_errno(err, "read %s", path);
    else if (!bundle)
        fp_error_prefix(err, "%s", path);
    return bundle;
}

static bool is_archive(const char *path)
{
    static const char *const endings[] = {
        ".zip", ".skill", ".tar", ".tgz", ".tar.gz", ".tar.zst"
    };
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (g_str_has_suffix(path, endings[i]))
            return !g_file_test(path, G_FILE_TEST_IS_DIR);
    return false;
}

/* That of analyst.md is analyst.lock. Whoever wrote the skill must not link it to a secret. */
static int add_lock_beside(fp_kit *kit, fp_error *err)
{
    const char *path = kit->skill->path;
    int stem = (int)strlen(path) - (g_str_has_suffix(path, ".md") ? 3 : 0);
    kit->lock_path = g_strdup_printf("%.*s.lock", stem, path);
    fp_autoclose int file = open(kit->lock_path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    GString *lock = fp_read_input(file, LARGEST_LOCK, kit->lock_path, err);
    if (!lock)
        return err->errnum == ENOENT ? 0 : -1;
    return fp_bundle_put(kit->files, FP_LOCK_FILE, S_IFREG, lock, err);
}

fp_kit *fp_kit_load(const char *path, const fp_discretion *discretion, fp_error *err)
{
    if (is_archive(path))
        return fp_kit_from_bundle(fp_bundle_load(path, discretion, err), NULL, err);
    g_autoptr(fp_skill) skill = fp_skill_load(path, err);
    if (!skill || !discretion)
        return skill ? around(g_steal_pointer(&skill), NULL, err) : NULL;
    /* A SKILL.md that was saved in the home folder, say, does not own what lies beside it. */
    if (!skill->folder || fp_bundle_objection(skill->folder, discretion)) {
        g_autoptr(fp_kit) kit = around(g_steal_pointer(&skill), NULL, err);
        return !kit || add_lock_beside(kit, err) < 0 ? NULL : g_steal_pointer(&kit);
    }
    fp_bundle *files = fp_bundle_read_folder(skill->folder, discretion, err);
    fp_kit *kit = files ? around(g_steal_pointer(&skill), files, err) : NULL;
    if (kit)
        kit->lock_path = g_build_filename(kit->skill->folder, FP_LOCK_FILE, NULL);
    return kit;
}
