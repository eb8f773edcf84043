#include "lora/config.h"

#include <math.h>

#include "base/bom.h"
#include "base/files.h"

/* With any of these the update is not just scale · B·A, or the factors are laid out otherwise. */
static const char *const variants[][2] = {
    { "use_dora", "DoRA" },
    { "use_qalora", "QA-LoRA" },
    { "use_bdlora", "block-diagonal LoRA" },
    { "arrow_config", "Arrow routing" },
    { "kasa_config", "KaSA" },
    { "monteclora_config", "MonteCLoRA" },
    { "lora_bias", "a bias on B" },
    { "target_parameters", "LoRA on parameters, as of experts" },
};

static bool is_set(const json_t *value)
{
    return value && !json_is_null(value) && !json_is_false(value) &&
           !(json_is_array(value) && json_array_size(value) == 0);
}

static int refuse_variants(const json_t *config, fp_error *err)
{
    static const char *const plain_starts[] = { "gaussian", "eva", "orthogonal", NULL };
    const char *type = json_string_value(json_object_get(config, "peft_type"));
    const char *start = json_string_value(json_object_get(config, "init_lora_weights"));
    if (g_strcmp0(type, "LORA") != 0)
        return fp_fail(err, FP_UNSUPPORTED, "its peft_type is %s, and only LORA is supported",
                       type ? type : "missing");
    for (size_t i = 0; i < G_N_ELEMENTS(variants); i++)
        if (is_set(json_object_get(config, variants[i][0])))
            return fp_fail(err, FP_UNSUPPORTED, "it uses %s (%s), which would come out wrong",
                           variants[i][1], variants[i][0]);
    if (start && !g_strv_contains(plain_starts, start))
        return fp_fail(err, FP_UNSUPPORTED,
                       "init_lora_weights is %s, which alters the base weights by the rank; have "
                       "PEFT convert it to plain LoRA first",
                       start);
    return 0;
}

json_t *fp_config_read(const char *path, fp_error *err)
{
    g_autoptr(GString) text = fp_read_file(AT_FDCWD, path, 16 << 20);
    if (!text) {
        fp_error_set_errno(err, "read %s", path);
        return NULL;
    }
    size_t mark = fp_bom_length(text->str);
    json_error_t problem = { .line = 1, .text = "not an object" };
    g_autoptr(json_t) config = json_loadb(text->str + mark, text->len - mark, 0, &problem);
    if (!json_is_object(config))
        fp_error_set(err, FP_INVALID_ARGS, "line %d is not JSON in UTF-8: %s", problem.line,
                     problem.text);
    else if (refuse_variants(config, err) == 0)
        return g_steal_pointer(&config);
    fp_error_prefix(err, "%s", path);
    return NULL;
}

/* Each key is tried on every module, so it is compiled once. */
static const GRegex *regex_of(const char *key)
{
    static GHashTable *compiled;
    compiled = compiled ? compiled : g_hash_table_new(g_str_hash, g_str_equal);
    if (!g_hash_table_contains(compiled, key)) {
        g_autofree char *pattern = g_strdup_printf("(.*\\.)?(%s)$", key);
        g_hash_table_insert(compiled, g_strdup(key),
                            g_regex_new(pattern, G_REGEX_ANCHORED, 0, NULL));
    }
    return g_hash_table_lookup(compiled, key);
}

/* As PEFT does it: the first key that, as a regular expression, matches the end of the name. */
static int look_up(json_t *config, const char *patterns, const char *usual, const char *name,
                   double *number, fp_error *err)
{
    const char *key;
    json_t *value, *table = json_object_get(config, patterns), *found = NULL;
    json_object_foreach (table, key, value) {
        const GRegex *regex = regex_of(key);
        if (!regex)
            return fp_fail(err, FP_INVALID_ARGS, "%s has '%s', which is no regular expression",
                           patterns, key);
        if (g_regex_match(regex, name, 0, NULL)) {
            found = value;
            break;
        }
    }
    found = found ? found : json_object_get(table, name);
    found = found ? found : json_object_get(config, usual);
    *number = found ? json_number_value(found) : 8;
    return !found || json_is_number(found)
               ? 0
               : fp_fail(err, FP_INVALID_ARGS, "the %s of %s is not a number", usual, name);
}

int fp_config_apply(json_t *config, fp_module *module, fp_error *err)
{
    double rank, alpha;
    if (look_up(config, "rank_pattern", "r", module->name, &rank, err) < 0 ||
        look_up(config, "alpha_pattern", "lora_alpha", module->name, &alpha, err) < 0)
        return -1;
    if (rank != module->rank)
        return fp_fail(err, FP_INVALID_ARGS, "%s has rank %d, but " FP_ADAPTER_CONFIG " says %g",
                       module->name, module->rank, rank);
    module->scale = alpha / (is_set(json_object_get(config, "use_rslora")) ? sqrt(rank) : rank);
    return 0;
}

json_t *fp_config_with_ranks(const fp_adapter *adapter, const int *ranks)
{
    g_autoptr(json_t) others = json_object();
    int highest = 0;
    for (guint i = 0; i < adapter->modules->len; i++)
        highest = MAX(highest, ranks[i]);
    for (guint i = 0; i < adapter->modules->len; i++) {
        g_autofree char *escaped = g_regex_escape_string(fp_adapter_module(adapter, i)->name, -1);
        g_autofree char *key = g_strconcat("^", escaped, NULL);
        if (ranks[i] != highest)
            json_object_set_new(others, key, json_integer(ranks[i]));
    }
    json_t *config = json_copy(adapter->config);
    json_object_update_new(config, json_pack("{si si sb sO sO}", "r", highest, "lora_alpha",
                                             highest, "use_rslora", false, "rank_pattern", others,
                                             "alpha_pattern", others));
    /* Loading repeats the initialisation, and the orthogonal one refuses an odd rank. */
    if (json_is_string(json_object_get(config, "init_lora_weights")))
        json_object_set_new(config, "init_lora_weights", json_true());
    return config;
}
