/* A LoRA adapter as PEFT saves it: a folder with its configuration and its weights. */
#pragma once

#include "lora/safetensors.h"

#define FP_ADAPTER_CONFIG "adapter_config.json"
#define FP_ADAPTER_WEIGHTS "adapter_model.safetensors"

/* Its update is scale · B·A, where B is `outputs` × `rank` and A is `rank` × `inputs`. */
typedef struct {
    char *name;
    guint a, b; /* positions among the tensors */
    int rank, inputs, outputs;
    double scale;
} fp_module;

typedef struct {
    char *folder;
    json_t *config;
    fp_safetensors weights;
    GArray *modules;
} fp_adapter;

/* `path` is the folder or one of the two files. Refuses by name what is not plain LoRA. */
fp_adapter *fp_adapter_open(const char *path, fp_error *err);
void fp_adapter_free(fp_adapter *adapter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_adapter, fp_adapter_free)

static inline const fp_module *fp_adapter_module(const fp_adapter *adapter, guint index)
{
    return &g_array_index(adapter->modules, fp_module, index);
}

static inline const fp_tensor *fp_adapter_tensor(const fp_adapter *adapter, guint index)
{
    return &g_array_index(adapter->weights.tensors, fp_tensor, index);
}
