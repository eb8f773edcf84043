#include "rollout/cluster/kubectl.h"

#include "base/host_program.h"

enum {
    LONGEST_ANSWER = 256 << 20
};

static GStrv command_line(const fp_kubectl *kubectl, const char *const *words)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_add(argv, "kubectl");
    if (kubectl->context)
        g_strv_builder_add_many(argv, "--context", kubectl->context, NULL);
    if (kubectl->namespace)
        g_strv_builder_add_many(argv, "--namespace", kubectl->namespace, NULL);
    g_strv_builder_addv(argv, (const char **)words);
    return g_strv_builder_end(argv);
}

/* Its last line is the verdict; warnings and logs come before. */
static void explain(const fp_host_answer *answer, fp_error *err)
{
    const char *all = g_strchomp(answer->complaints->str), *last = strrchr(all, '\n');
    if (answer->status == FP_HOST_PROGRAM_ABSENT)
        fp_error_set(err, FP_UNSUPPORTED, "kubectl is not on PATH; install it to use a cluster");
    else if (answer->status == FP_HOST_PROGRAM_KILLED)
        fp_error_set(err, FP_UNAVAILABLE, "kubectl gave no answer in %d s",
                     FP_HOST_PROGRAM_PATIENCE_S);
    else
        fp_error_set(err, strstr(all, "(Forbidden)") ? FP_DENIED : FP_UNAVAILABLE,
                     "kubectl: %.700s", last ? last + 1 : all);
}

GString *fp_kubectl_run(const fp_kubectl *kubectl, json_t *input, const char *const *words,
                        fp_error *err)
{
    g_auto(GStrv) argv = command_line(kubectl, words);
    g_autofree char *text = input ? fp_json_text(input, JSON_COMPACT) : NULL;
    const fp_caller *caller = kubectl->caller;
    fp_host_program program = { argv, caller->environment, caller->cwd, caller->umask,
                                text, LONGEST_ANSWER };
    g_auto(fp_host_answer) answer = { 0 };
    if (fp_host_program_ask(&program, &answer, err) < 0)
        return NULL;
    if (answer.status == 0)
        return g_steal_pointer(&answer.output);
    explain(&answer, err);
    return NULL;
}

json_t *fp_kubectl_json(const fp_kubectl *kubectl, json_t *input, const char *const *words,
                        fp_error *err)
{
    g_autoptr(GString) text = fp_kubectl_run(kubectl, input, words, err);
    json_t *answer = text ? json_loads(text->len ? text->str : "{}", JSON_ALLOW_NUL, NULL) : NULL;
    if (text && !answer)
        fp_error_set(err, FP_UNAVAILABLE, "`kubectl %s` printed something other than JSON", *words);
    return answer;
}

json_t *fp_kubectl_locate(const fp_kubectl *kubectl, fp_error *err)
{
    g_autoptr(json_t) config =
        fp_kubectl_json(kubectl, NULL, FP_WORDS("config", "view", "--minify", "-ojson"), err);
    if (!config) {
        if (err->code != FP_UNSUPPORTED)
            fp_error_prefix(err, "no cluster is chosen; set KUBECONFIG, or pass --context");
        return NULL;
    }
    const char *server = fp_text_at(config, "clusters.cluster.server");
    const char *usual = fp_text_at(config, "contexts.context.namespace");
    g_autoptr(GString) version = fp_kubectl_run(
        kubectl, NULL, FP_WORDS("get", "--raw=/version", "--request-timeout=8s"), err);
    if (!version) {
        fp_error_prefix(err, "cannot use the cluster at %.200s", server);
        return NULL;
    }
    const char *namespace = kubectl->namespace ? kubectl->namespace : usual;
    return json_pack("{ss so ss}", "context", fp_text_at(config, "contexts.name"), "namespace",
                     fp_json_bytes(*namespace ? namespace : "default"), "server", server);
}

json_t *fp_member_at(const json_t *object, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ".", -1);
    for (char **name = names; *name; name++)
        object = json_object_get(json_is_array(object) ? json_array_get(object, 0) : object, *name);
    return (json_t *)object;
}

const char *fp_text_at(const json_t *object, const char *path)
{
    const char *text = json_string_value(fp_member_at(object, path));
    return text ? text : "";
}
