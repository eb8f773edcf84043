/* A task as a Harbor folder. It may be a stranger's, so no link in it is followed on the host. */
#include "base/files.h"
#include "base/toml.h"
#include "rollout/tasks/task.h"

enum {
    DEEPEST = 64,
    MIB = 1 << 20,
};

/* The value at a dotted path. */
static json_t *at(json_t *table, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ".", -1);
    for (char **name = names; *name; name++)
        table = json_object_get(table, *name);
    return table;
}

static bool has(int dir, const char *path, int kind)
{
    struct stat st;
    fp_autoclose int found = fp_open_beneath(dir, path, O_PATH, 0);
    return found >= 0 && fstat(found, &st) == 0 && (int)(st.st_mode & S_IFMT) == kind;
}

static GString *read_part(int dir, const char *name, fp_error *err)
{
    fp_autoclose int file = fp_open_regular(dir, name);
    GString *text = file < 0 ? NULL : fp_read_all(file, FP_LARGEST_TASK);
    if (!text)
        fp_error_set_errno(err, "read %s, which must be a file and no link", name);
    return text;
}

/* A shell would take each for part of a word, and the task would seem to be unsolved. */
static int refuse_carriage_return(int dir, const char *script, fp_error *err)
{
    char start[256] = "";
    fp_autoclose int file = fp_open_regular(dir, script);
    if (file < 0 || read(file, start, sizeof start - 1) < 0 ||
        start[strcspn(start, "\r\n")] != '\r')
        return 0;
    return fp_fail(err, FP_INVALID_ARGS,
                   "%s has Windows line ends; convert it, or check it out without core.autocrlf",
                   script);
}

static bool is_among(const json_t *value, const char *const *usual)
{
    g_autofree char *text = value ? fp_json_text((json_t *)value, JSON_COMPACT) : NULL;
    return !text || g_strv_contains(usual, text);
}

static int refuse_what_is_lacking(int dir, json_t *config, fp_error *err)
{
    static const struct {
        const char *path;
        const char *const harmless[3];
    } lacking[] = {
        { "steps", { "[]" } },
        { "agents", { "{}" } },
        { "agent.user", { "0", "\"root\"" } },
        { "verifier.user", { "0", "\"root\"" } },
        { "verifier.environment_mode", { "\"shared\"" } },
        { "verifier.environment" },
        { "verifier.collect", { "[]" } },
        { "environment.gpus", { "0" } },
        { "environment.tpu" },
        { "environment.os", { "\"linux\"" } },
        { "environment.mcp_servers", { "[]" } },
        { "environment.skills_dir" },
        { "environment.healthcheck" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lacking); i++)
        if (!is_among(at(config, lacking[i].path), lacking[i].harmless))
            return fp_fail(err, FP_UNSUPPORTED, "task.toml: forkpen does not support %s",
                           lacking[i].path);
    if (faccessat(dir, "environment/docker-compose.yaml", F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return fp_fail(err, FP_UNSUPPORTED,
                       "forkpen does not support docker-compose.yaml; use one Dockerfile");
    if (!has(dir, "tests/test.sh", S_IFREG))
        return fp_fail(err, FP_NOT_FOUND, "it has no file tests/test.sh");
    if (refuse_carriage_return(dir, "tests/test.sh", err) < 0 ||
        refuse_carriage_return(dir, "solution/solve.sh", err) < 0)
        return -1;
    if (!at(config, "environment.docker_image") && !has(dir, "environment/Dockerfile", S_IFREG))
        return fp_fail(err, FP_NOT_FOUND,
                       "it has no environment; add environment/Dockerfile, or set docker_image");
    return 0;
}

/* A misspelt `protect` would leave its paths to the agent. */
static int check_own_table(json_t *config, fp_error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (at(config, "metadata.forkpen"), name, value)
        if (!g_strv_contains((const char *[]){ "ports", "protect", "trust", NULL }, name))
            return fp_fail(
                err, FP_INVALID_ARGS,
                "task.toml: [metadata.forkpen] takes ports, protect and trust, not '%.64s'", name);
    return 0;
}

static json_t *size_in(json_t *config, const char *in_mib, const char *with_unit)
{
    json_t *count = at(config, in_mib);
    return json_is_number(count) ? json_real(json_number_value(count) * MIB)
                                 : json_incref(count ? count : at(config, with_unit));
}

/* Harbor reads the instruction in Python's text mode, which does the same. */
static void unify_line_ends(GString *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->len; i++)
        if (text->str[i] != '\r')
            text->str[kept++] = text->str[i];
        else if (text->str[i + 1] != '\n')
            text->str[kept++] = '\n';
    g_string_truncate(text, kept);
}

/* Comments at the top that mark a benchmark, to keep it out of training data, are not for a model.
 */
static json_t *without_canary(const GString *instruction)
{
    const char *start = instruction->str, *end = start + instruction->len;
    for (const char *line_end; start < end; start = MIN(line_end + 1, end)) {
        line_end = strchrnul(start, '\n');
        g_autofree char *line = g_strstrip(g_ascii_strdown(start, line_end - start));
        bool is_comment =
            *line == '#' || (g_str_has_prefix(line, "<!--") && g_str_has_suffix(line, "-->"));
        if (!is_comment || !strstr(line, "canary"))
            break;
    }
    for (const char *at = start; g_ascii_isspace(*at); at++)
        start = *at == '\n' ? at + 1 : start;
    return json_stringn_nocheck(start, (size_t)(end - start));
}

static json_t *shared_members(json_t *config, const char *id, const GString *instruction)
{
    static const char *const sources[][2] = {
        { "cpus", "environment.cpus" },
        { "agent_timeout_s", "agent.timeout_sec" },
        { "verify_timeout_s", "verifier.timeout_sec" },
        { "ports", "metadata.forkpen.ports" },
        { "protect", "metadata.forkpen.protect" },
        { "trust", "metadata.forkpen.trust" },
    };
    json_t *members =
        json_pack("{so so so* so*}", "id", fp_json_bytes(id), "prompt", without_canary(instruction),
                  "memory", size_in(config, "environment.memory_mb", "environment.memory"), "disk",
                  size_in(config, "environment.storage_mb", "environment.storage"));
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
        json_object_set(members, sources[i][0], at(config, sources[i][1]));
    return members;
}

static bool holds_only_strings(json_t *container)
{
    const char *key;
    json_t *value;
    bool all = true;
    json_object_foreach (container, key, value)
        all &= json_is_string(value);
    for (size_t i = 0; i < json_array_size(container); i++)
        all &= json_is_string(json_array_get(container, i));
    return all;
}

static int copy_settings(json_t *task, json_t *config, fp_error *err)
{
    static const struct {
        const char *name, *path;
        json_type type;
    } settings[] = {
        { "image", "environment.docker_image", JSON_STRING },
        { "workdir", "environment.workdir", JSON_STRING },
        { "agent_env", "environment.env", JSON_OBJECT },
        { "verifier_env", "verifier.env", JSON_OBJECT },
        { "solution_env", "solution.env", JSON_OBJECT },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        json_t *value = at(config, settings[i].path);
        if (value && (json_typeof(value) != settings[i].type || !holds_only_strings(value)))
            return fp_fail(err, FP_INVALID_ARGS, "task.toml: %s must be %s", settings[i].path,
                           settings[i].type == JSON_STRING ? "a string" : "a table of strings");
        json_object_set(task, settings[i].name, value);
    }
    if (fp_text(task, "workdir") && *fp_text(task, "workdir") != '/')
        return fp_fail(err, FP_INVALID_ARGS, "task.toml: environment.workdir must be absolute");
    json_object_set(task, "build_timeout_s", at(config, "environment.build_timeout_sec"));
    json_object_set(task, "metadata", at(config, "metadata"));
    return 0;
}

/* With `public` there is no list: the phase gets whatever the operator allows. */
static int read_network(json_t *task, json_t *config, const char *phase, fp_error *err)
{
    json_t *own = at(config, phase);
    json_t *table = json_object_get(own, "network_mode") ? own : at(config, "environment");
    json_t *hosts = json_object_get(table, "allowed_hosts");
    const char *mode = fp_text(table, "network_mode");
    g_autofree char *name = g_strconcat(phase, "_hosts", NULL);
    if (!json_object_get(table, "network_mode"))
        mode = json_is_false(json_object_get(table, "allow_internet")) ? "no-network" : "public";
    if (g_strcmp0(mode, "public") == 0)
        return 0;
    if (g_strcmp0(mode, "no-network") == 0 || (g_strcmp0(mode, "allowlist") == 0 && !hosts))
        return json_object_set_new(task, name, json_array());
    if (g_strcmp0(mode, "allowlist") == 0 && json_is_array(hosts) && holds_only_strings(hosts))
        return json_object_set(task, name, hosts);
    return fp_fail(err, FP_INVALID_ARGS,
                   "task.toml: network_mode is public, no-network, or allowlist with an array of "
                   "allowed_hosts");
}

static int digest_file(GChecksum *sum, int dir, const char *name)
{
    guchar block[1 << 14];
    fp_autoclose int file = fp_open_regular(dir, name);
    ssize_t size = -1;
    while (file >= 0 && (size = read(file, block, sizeof block)) > 0)
        g_checksum_update(sum, block, size);
    return (int)size;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int digest_entry(GChecksum *sum, int dir, const char *name, int depth)
{
    struct stat st;
    if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    g_autofree char *head =
        g_strdup_printf("%d/%s/%jd/", depth, name, S_ISDIR(st.st_mode) ? -1 : (intmax_t)st.st_size);
    g_checksum_update(sum, (guchar *)head, -1);
    if (!S_ISDIR(st.st_mode) || depth == DEEPEST)
        return S_ISREG(st.st_mode) ? digest_file(sum, dir, name) : 0;
    g_autofree struct dirent **entries = NULL;
    fp_autoclose int folder = fp_open_beneath(dir, name, O_RDONLY | O_DIRECTORY, 0);
    int count = folder < 0 ? -1 : scandirat(folder, ".", &entries, NULL, by_name), status = count;
    for (int i = 0; i < count; free(entries[i++]))
        if (status >= 0 && !g_str_equal(entries[i]->d_name, ".") &&
            !g_str_equal(entries[i]->d_name, ".."))
            status = digest_entry(sum, folder, entries[i]->d_name, depth + 1);
    return status;
}

static int add_digest(json_t *task, int dir, fp_error *err)
{
    static const char *const parts[] = { "instruction.md", "task.toml", "environment", "tests",
                                         "solution" };
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (digest_entry(sum, dir, parts[i], 0) < 0)
            return fp_fail_errno(err, "read all of %s", parts[i]);
    return json_object_set_new(task, "sha256", json_string(g_checksum_get_string(sum)));
}

static json_t *read_config(int dir, fp_error *err)
{
    g_autoptr(GString) text = read_part(dir, "task.toml", err);
    json_t *config = text ? fp_toml_parse(text->str, text->len, err) : NULL;
    if (text && !config)
        fp_error_prefix(err, "task.toml");
    return config;
}

json_t *fp_task_from_harbor(const char *folder, fp_error *err)
{
    fp_autoclose int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(json_t) config = read_config(dir, err);
    g_autoptr(GString) instruction = config ? read_part(dir, "instruction.md", err) : NULL;
    if (!instruction || refuse_what_is_lacking(dir, config, err) < 0 ||
        check_own_table(config, err) < 0)
        return NULL;
    unify_line_ends(instruction);
    g_autofree char *id = g_path_get_basename(folder);
    g_autoptr(json_t) members = shared_members(config, id, instruction);
    g_autoptr(json_t) task = fp_task_validate(members, err);
    if (!task || copy_settings(task, config, err) < 0 ||
        read_network(task, config, "agent", err) < 0 ||
        read_network(task, config, "verifier", err) < 0 || add_digest(task, dir, err) < 0)
        return NULL;
    json_object_set_new(task, "folder", fp_json_bytes(folder));
    if (has(dir, "solution/solve.sh", S_IFREG))
        json_object_set_new(task, "solution", json_string(FP_HARBOR_START("/solution/solve.sh")));
    /* With nothing to build, those files are for the working folder. */
    if (has(dir, "environment", S_IFDIR) &&
        faccessat(dir, "environment/Dockerfile", F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        json_object_set_new(task, "copies_environment", json_true());
    return g_steal_pointer(&task);
}
