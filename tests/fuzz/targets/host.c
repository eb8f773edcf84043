/* What the host's programs and its kernel say. See images.c for the programs' stand-in. */
#include "base/toml.h"
#include "fronts/agent/launch.h"
#include "fuzz.h"
#include "limits/own_cgroup.h"
#include "rollout/cluster/job.h"
#include "runner.h"
#include "stand_in.h"

static const fp_caller caller = { .cwd = "/a", .connection = -1 };

FUZZ(kubectl)
{
    fp_job_health health;
    fp_kubectl kubectl = { &caller, .namespace = "a" };
    if (!succeeded(fp_kube_job_examine(&kubectl, "job", &health, fuzz_err) == 0))
        return false;
    MUST(health.state == FP_SHARDS_WORK || health.state == FP_SHARDS_DONE || *health.cause.message);
    succeeded(fp_kube_job_check_permissions(&kubectl, fuzz_err) == 0);
    g_autoptr(json_t) place = fp_kubectl_locate(&(fp_kubectl){ &caller }, fuzz_err);
    return succeeded(place);
}

SEEDS(kubectl)
{
    SEED_JSON("{'status': {'active': 2, 'ready': 1}}",
              "{'items': [{'status': {'containerStatuses': [{'state': {'waiting': {'reason': "
              "'ErrImagePull'}}}], 'conditions': [{'type': 'PodScheduled', 'status': 'False'}]}}]}",
              "true,true,true,true,true,true,",
              "{'clusters': [{'cluster': {'server': 'a'}}], 'contexts': [{'name': 'b', 'context': {"
              "'namespace': 'c'}}]}");
    SEED_JSON("{'status': {'conditions': [{'type': 'Failed', 'status': 'True'}]}}",
              "{'items': [{'status': {'containerStatuses': [{'state': {'terminated': {"
              "'exitCode': 3, 'message': 'a\\nforkpen: b\\n'}}}]}}]}");
    SEED_JSON("{'metadata': {'uid': 'a'}}", "{'items': [{'message': 'exceeded quota'}]}");
}

/* Codex takes a setting that is not TOML as a string, which would switch nothing off. */
FUZZ(codex)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    fp_launch_plan plan = { &caller, "codex", (char *[]){ "forkpen", "mcp", NULL },
                            (char *[]){ NULL }, builder };
    if (!succeeded(fp_plan_codex(&plan, fuzz_err) == 0))
        return false;
    g_auto(GStrv) flags = g_strv_builder_end(builder);
    for (char **flag = flags; *flag; flag++) {
        if (!g_str_equal(*flag, "-c"))
            continue;
        g_autoptr(json_t) setting = fp_toml_parse(flag[1], strlen(flag[1]), fuzz_err);
        MUST(setting);
    }
    return true;
}

SEEDS(codex)
{
    SEED_JSON("shell_tool stable true\nhooks beta true\n",
              "shell_tool stable false\nview_image stable false\n", "{'models': [{'slug': 'a'}]}",
              "{'models': [{'apply_patch_tool_type': null}]}", "[{'name': 'a'}, {'name': 'b c'}]");
    const char *const off = "shell_tool false\nview_image false", *const models = "{'models': []}";
    SEED_JSON(off, off, models, models, "[{}, {}]");
    SEED_JSON(off, off, models, models, "[{'name': 'a'}, {'name': 'a'}]");
    SEED_JSON(off, off, models, models, "[{'name': '\177'}]");
}

/* No version that is older by its numbers may pass. */
FUZZ(claude_version)
{
    static const guint64 oldest[] = { 2, 1, 186 };
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    fp_launch_plan plan = { &caller, "claude", (char *[]){ "forkpen", "mcp", NULL },
                            (char *[]){ NULL }, flags };
    fuzz_bytes said = take_rest();
    char *rest = keep(g_strndup(said.data, said.size), g_free);
    fuzz_set_input(said.data, said.size);
    if (!succeeded(fp_plan_claude(&plan, fuzz_err) == 0))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(oldest); i++, rest += *rest == '.') {
        guint64 number = g_ascii_strtoull(rest, &rest, 10);
        MUST(number >= oldest[i]);
        if (number > oldest[i])
            break;
    }
    return true;
}

SEEDS(claude_version)
{
    SEED("2.1.186 (Claude Code)\n");
    SEED("2.1.99");
}

static const char *own_cgroups, *own_mounts;

__typeof__(fp_read_file) __real_fp_read_file;

STAND_IN(GString *, fp_read_file, int folder, const char *path, size_t max_size)
{
    const char *text = g_str_equal(path, "/proc/self/cgroup")      ? own_cgroups
                       : g_str_equal(path, "/proc/self/mountinfo") ? own_mounts
                                                                   : NULL;
    return text ? g_string_new(text) : __real_fp_read_file(folder, path, max_size);
}

static void append_escaped(GString *table, const char *field)
{
    for (; *field; field++)
        g_string_append_printf(table, strchr(" \t\n\\", *field) ? "\\%03o" : "%c", *field);
    g_string_append_c(table, ' ');
}

/* The kernel writes the table of mounts, but whoever mounts chooses the names in it. */
FUZZ(own_cgroup)
{
    g_autoptr(GString) table = g_string_new(NULL);
    own_cgroups = take_text();
    while (input_remains()) {
        g_string_append(table, "1 2 0:3 /");
        append_escaped(table, take_text());
        append_escaped(g_string_append_c(table, '/'), take_text());
        append_escaped(g_string_append(table, "rw - "), take_text());
        append_escaped(table, take_text());
        g_string_append(table, "rw,memory\n");
    }
    own_mounts = table->str;
    g_autofree char *first = fp_own_cgroup("memory"), *second = fp_own_cgroup(NULL);
    MUST(!second || strstr(own_cgroups, "::/"));
    own_cgroups = own_mounts = NULL;
    MUST((!first || *first == '/') && (!second || *second == '/'));
    return first && second;
}

SEEDS(own_cgroup)
{
    SEED("4:cpu,memory:/a b/c\n0::/d\n", "a b", "sys\\fs", "cgroup", "none", "", "e", "cgroup2",
         "f");
    SEED("0::", "", "a", "cgroup2", "b"); /* a path that is shorter than the mount's root */
}
