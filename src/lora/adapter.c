#include "lora/adapter.h"

#include "base/files.h"
#include "lora/config.h"
#include "lora/numbers.h"

#define MODEL_PREFIX "base_model.model."

enum {
    HIGHEST_RANK = 4096,
    LARGEST_FACTOR = 1 << 28, /* elements */
};

static const char *const factor_suffixes[][2] = {
    { ".lora_A.weight", ".lora_B.weight" },
    { ".lora_embedding_A", ".lora_embedding_B" },
};

/* A convolution's A has more dimensions, all of them inputs; its B has more of size 1. */
static int measure(const fp_tensor *a, const fp_tensor *b, fp_module *module, fp_error *err)
{
    int64_t rank = fp_tensor_dimension(a, 0), outputs = fp_tensor_dimension(b, 0);
    if (!fp_tensor_is_float(a) || !fp_tensor_is_float(b))
        return fp_fail(err, FP_UNSUPPORTED, "%s is %s; only F32, F16 and BF16 are supported",
                       module->name, (fp_tensor_is_float(a) ? b : a)->dtype);
    if (json_array_size(a->shape) < 2 || json_array_size(a->shape) != json_array_size(b->shape) ||
        !a->elements || !b->elements || fp_tensor_dimension(b, 1) != rank ||
        b->elements != outputs * rank) {
        g_autofree char *of_a = json_dumps(a->shape, 0), *of_b = json_dumps(b->shape, 0);
        return fp_fail(err, FP_INVALID_ARGS, "the shapes of %s do not match: A is %s and B is %s",
                       module->name, of_a, of_b);
    }
    if (rank > HIGHEST_RANK || MAX(a->elements, b->elements) > LARGEST_FACTOR)
        return fp_fail(err, FP_TOO_LARGE, "%s has a rank over %d, or a factor over 2^28 elements",
                       module->name, HIGHEST_RANK);
    module->rank = (int)rank;
    module->inputs = (int)(a->elements / rank);
    module->outputs = (int)outputs;
    return 0;
}

/* `unpaired` has the position, plus 1, of each tensor that is in no module so far. */
static int add_module(fp_adapter *adapter, guint position, const char *const suffixes[2],
                      GHashTable *unpaired, fp_error *err)
{
    const fp_tensor *a = fp_adapter_tensor(adapter, position);
    g_autofree char *stem = g_strndup(a->name, strlen(a->name) - strlen(suffixes[0]));
    g_autofree char *partner = g_strconcat(stem, suffixes[1], NULL);
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(unpaired, partner));
    if (!found)
        return fp_fail(err, FP_INVALID_ARGS, "%s has no %s beside it", a->name, suffixes[1] + 1);
    g_hash_table_remove(unpaired, a->name);
    g_hash_table_remove(unpaired, partner);
    size_t skipped = g_str_has_prefix(stem, MODEL_PREFIX) ? strlen(MODEL_PREFIX) : 0;
    g_array_append_val(adapter->modules,
                       ((fp_module){ g_strdup(stem + skipped), position, found - 1 }));
    fp_module *module = &g_array_index(adapter->modules, fp_module, adapter->modules->len - 1);
    return measure(a, fp_adapter_tensor(adapter, module->b), module, err) < 0
               ? -1
               : fp_config_apply(adapter->config, module, err);
}

static int find_modules(fp_adapter *adapter, fp_error *err)
{
    guint count = adapter->weights.tensors->len;
    g_autoptr(GHashTable) unpaired = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < count; i++)
        g_hash_table_insert(unpaired, (char *)fp_adapter_tensor(adapter, i)->name,
                            GUINT_TO_POINTER(i + 1));
    for (guint i = 0; i < count; i++)
        for (size_t kind = 0; kind < G_N_ELEMENTS(factor_suffixes); kind++)
            if (g_str_has_suffix(fp_adapter_tensor(adapter, i)->name, factor_suffixes[kind][0]) &&
                add_module(adapter, i, factor_suffixes[kind], unpaired, err) < 0)
                return -1;
    for (guint i = 0; i < count; i++) {
        const char *name = fp_adapter_tensor(adapter, i)->name;
        if (strstr(name, ".lora_") && g_hash_table_contains(unpaired, name))
            return fp_fail(err, FP_UNSUPPORTED, "%s %s, so the result would be wrong", name,
                           strstr(name, ".lora_magnitude") ? "belongs to DoRA"
                                                           : "is not one of a pair of A and B");
    }
    return adapter->modules->len ? 0 : fp_fail(err, FP_INVALID_ARGS, "it has no LoRA factors");
}

static int refuse_pickle(const char *path, fp_error *err)
{
    return fp_fail(err, FP_UNSUPPORTED,
                   "%s is a pickle, which is never read; save the adapter with "
                   "safe_serialization=True",
                   path);
}

static int open_weights(fp_adapter *adapter, fp_error *err)
{
    g_autofree char *path = g_build_filename(adapter->folder, FP_ADAPTER_WEIGHTS, NULL);
    g_autofree char *pickle = g_build_filename(adapter->folder, "adapter_model.bin", NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT && access(pickle, F_OK) == 0)
        return refuse_pickle(pickle, err);
    if (fd < 0)
        return fp_fail_errno(err, "open %s", path);
    return fp_safetensors_open(fd, &adapter->weights, err) < 0 || find_modules(adapter, err) < 0
               ? fp_fail_prefix(err, "%s", path)
               : 0;
}

static char *folder_of(const char *path, fp_error *err)
{
    g_autofree char *name = g_path_get_basename(path);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return g_strdup(path);
    if (g_str_equal(name, FP_ADAPTER_CONFIG) || g_str_equal(name, FP_ADAPTER_WEIGHTS))
        return g_path_get_dirname(path);
    if (g_regex_match_simple("\\.(bin|pt|pth|ckpt)$", name, 0, 0))
        refuse_pickle(path, err);
    else
        fp_error_set(err, FP_INVALID_ARGS, "%s is a file; name the folder with " FP_ADAPTER_CONFIG,
                     path);
    return NULL;
}

static void clear_module(void *module)
{
    g_free(((fp_module *)module)->name);
}

fp_adapter *fp_adapter_open(const char *path, fp_error *err)
{
    g_autoptr(fp_adapter) adapter = g_new(fp_adapter, 1);
    *adapter = (fp_adapter){ folder_of(path, err), .weights.fd = -1,
                             .modules = g_array_new(FALSE, FALSE, sizeof(fp_module)) };
    g_array_set_clear_func(adapter->modules, clear_module);
    if (!adapter->folder)
        return NULL;
    g_autofree char *config = g_build_filename(adapter->folder, FP_ADAPTER_CONFIG, NULL);
    return !(adapter->config = fp_config_read(config, err)) || open_weights(adapter, err) < 0
               ? NULL
               : g_steal_pointer(&adapter);
}

void fp_adapter_free(fp_adapter *adapter)
{
    g_free(adapter->folder);
    json_decref(adapter->config);
    fp_safetensors_clear(&adapter->weights);
    g_array_unref(adapter->modules);
    g_free(adapter);
}
