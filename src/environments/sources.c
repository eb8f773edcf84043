#include "environments/sources.h"

#include "base/bom.h"
#include "base/order.h"
#include "base/toml.h"
#include "environments/prose.h"

enum {
    LARGEST_LIST = 1 << 20
};

static int read_table(fp_requirements *requirements, const json_t *table, fp_error *err)
{
    const json_t *packages = json_object_get(table, "dependencies");
    const char *python = json_string_value(json_object_get(table, "requires-python"));
    if (packages && !json_is_array(packages))
        return fp_fail(err, FP_INVALID_ARGS, "dependencies must be a list of strings");
    for (size_t i = 0; i < json_array_size(packages); i++) {
        const char *line = json_string_value(json_array_get(packages, i));
        if (fp_require_python(requirements, line ? line : "", err) < 0)
            return -1;
    }
    return python ? fp_require_version(requirements->python_version, python, err) : 0;
}

static int read_pyproject(fp_requirements *requirements, const char *text, fp_error *err)
{
    g_autoptr(json_t) document = fp_toml_parse(text, strlen(text), err);
    return document ? read_table(requirements, json_object_get(document, "project"), err) : -1;
}

static int read_package_json(fp_requirements *requirements, const char *text, fp_error *err)
{
    json_error_t failure;
    g_autoptr(json_t) document = json_loads(text, 0, &failure);
    if (!document)
        return fp_fail(err, FP_INVALID_ARGS, "line %d: %s", failure.line, failure.text);
    const char *name;
    json_t *range;
    json_object_foreach (json_object_get(document, "dependencies"), name, range)
        if (fp_require_npm(requirements, name, json_string_value(range), err) < 0)
            return -1;
    return 0;
}

/*
 * The TOML of a PEP 723 block, after as many empty lines as precede it so that an error has the
 * script's line number. A block ends at the last `# ///` among its comments; without one it is
 * none.
 */
static GString *script_metadata(const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GString) block = g_string_new("\n");
    char **line = lines;
    for (; *line && !g_str_equal(g_strchomp(*line), "# /// script"); line++)
        g_string_append_c(block, '\n');
    size_t end = 0;
    while (*line && *++line &&
           (g_str_equal(g_strchomp(*line), "#") || g_str_has_prefix(*line, "# "))) {
        end = g_str_equal(*line, "# ///") ? block->len : end;
        g_string_append_printf(block, "%s\n", *line + 1);
    }
    return end ? g_string_truncate(g_steal_pointer(&block), end) : NULL;
}

static int read_script(fp_requirements *requirements, const char *text, fp_error *err)
{
    g_autoptr(GString) block = script_metadata(text);
    g_autoptr(json_t) table = block ? fp_toml_parse(block->str, block->len, err) : json_object();
    return table ? read_table(requirements, table, err) : -1;
}

typedef int reader(fp_requirements *requirements, const char *text, fp_error *err);

static reader *reader_for(const fp_bundle_entry *entry)
{
    const char *path = entry->path, *name = path + (g_str_has_prefix(path, "scripts/") ? 8 : 0);
    if (!S_ISREG(entry->mode))
        return NULL;
    if (g_str_equal(name, "requirements.txt"))
        return fp_require_python_file;
    if (g_str_equal(name, "pyproject.toml"))
        return read_pyproject;
    if (g_str_equal(name, "package.json"))
        return read_package_json;
    bool is_script = g_str_has_suffix(path, ".py") || entry->mode & S_IXUSR;
    return is_script && strstr(entry->data->str, "# /// script") ? read_script : NULL;
}

/* Windows' editors add a byte order mark, and its shell writes UTF-16. */
static char *as_text(const GString *data)
{
    if (g_str_has_prefix(data->str, "\xff\xfe"))
        return g_convert(data->str, (gssize)data->len, "UTF-8", "UTF-16", NULL, NULL, NULL);
    return strlen(data->str) == data->len ? g_strdup(data->str + fp_bom_length(data->str)) : NULL;
}

static int read_files(fp_requirements *requirements, const fp_bundle *files, fp_error *err)
{
    const fp_bundle_entry *entry;
    fp_bundle_foreach (files, entry) {
        reader *read = reader_for(entry);
        g_autofree char *text =
            read && entry->data->len <= LARGEST_LIST ? as_text(entry->data) : NULL;
        if (read && !text)
            return fp_fail(err, FP_INVALID_ARGS, "%s must be text of at most 1MiB", entry->path);
        if (read && read(requirements, text, err) < 0)
            return fp_fail_prefix(err, "%s", entry->path);
    }
    return 0;
}

static void note(json_t *notes, const char *what, const char *text)
{
    g_autofree char *line = g_strdup_printf("%s: %.200s", what, text);
    json_array_append_new(notes, fp_json_bytes(line));
}

static int read_skill(fp_requirements *requirements, const fp_skill *skill, bool suggested,
                      json_t *notes, fp_error *err)
{
    for (char **item = skill->requirements; *item; item++) {
        int status = fp_require_listed(requirements, *item, err);
        if (status < 0)
            return fp_fail_prefix(err, "the skill's requirements");
        if (status == 0)
            note(notes, "not a package, so not installed", *item);
    }
    for (char **line = skill->install_lines; *line; line++) {
        g_autoptr(fp_requirements) unused = fp_requirements_new();
        if (!fp_require_suggested(suggested ? requirements : unused, *line))
            note(notes, "suggested, but more than packages of an index", *line);
        else if (!suggested)
            note(notes, "suggested; --install-suggested installs it", *line);
    }
    return 0;
}

/* So that skills which need the same share an environment. */
static void sort_lines(json_t *list)
{
    g_auto(GStrv) lines = fp_json_strv(list);
    qsort(lines, json_array_size(list), sizeof *lines, fp_order_strings);
    json_array_clear(list);
    for (char **line = lines; *line; line++)
        if (line == lines || !g_str_equal(*line, line[-1]))
            json_array_append_new(list, json_string(*line));
}

fp_requirements *fp_requirements_gather(const fp_kit *kit, bool suggested, json_t *notes,
                                        fp_error *err)
{
    g_autoptr(fp_requirements) requirements = fp_requirements_new();
    if (read_skill(requirements, kit->skill, suggested, notes, err) < 0 ||
        read_files(requirements, kit->files, err) < 0)
        return NULL;
    sort_lines(requirements->python);
    return g_steal_pointer(&requirements);
}
