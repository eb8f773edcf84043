/*
 * forkpen-lora TOOL: a custom tool, with its arguments as JSON on stdin and its answer on stdout.
 * It runs inside a sandbox, so that nothing else ever parses a file of weights.
 */
#include <stdio.h>

#include "lora/compact.h"
#include "lora/energy.h"

static const char *text_of(const json_t *args, const char *name, fp_error *err)
{
    const char *text = json_string_value(json_object_get(args, name));
    if (!text || !*text)
        fp_error_set(err, FP_INVALID_ARGS, "%s must be a folder's path", name);
    return text && *text ? text : NULL;
}

static fp_adapter *open_adapter(const json_t *args, fp_error *err)
{
    const json_t *share = json_object_get(args, "min_energy");
    const char *path = text_of(args, "adapter", err);
    if (!share || (json_number_value(share) > 0 && json_number_value(share) <= 1))
        return path ? fp_adapter_open(path, err) : NULL;
    fp_error_set(err, FP_INVALID_ARGS, "min_energy is a share above 0 and up to 1, such as 0.95");
    return NULL;
}

static double share_of(const json_t *args)
{
    return json_number_value(json_object_get(args, "min_energy"));
}

static int highest_rank(const fp_adapter *adapter)
{
    int highest = 0;
    for (guint i = 0; i < adapter->modules->len; i++)
        highest = MAX(highest, fp_adapter_module(adapter, i)->rank);
    return highest;
}

/* No module gains rank. */
static int *same_rank_for_all(const fp_adapter *adapter, int rank)
{
    int *ranks = g_new(int, adapter->modules->len);
    for (guint i = 0; i < adapter->modules->len; i++)
        ranks[i] = MIN(rank, fp_adapter_module(adapter, i)->rank);
    return ranks;
}

static json_t *choose_rank(const json_t *args, fp_error *err)
{
    g_autoptr(fp_adapter) adapter = open_adapter(args, err);
    g_autoptr(GPtrArray) measured = adapter ? fp_spectra_measure(adapter, err) : NULL;
    if (!measured)
        return NULL;
    fp_spectrum **spectra = (fp_spectrum **)measured->pdata;
    int rank = fp_rank_for(spectra, measured->len, share_of(args));
    g_autofree int *ranks = same_rank_for_all(adapter, rank);
    json_t *modules = json_array();
    for (guint i = 0; i < measured->len; i++) {
        int own = fp_rank_for(spectra + i, 1, share_of(args));
        json_array_append_new(
            modules, json_pack("{ss si si sf sf}", "name", fp_adapter_module(adapter, i)->name,
                               "original_rank", spectra[i]->rank, "rank", own, "energy_kept",
                               fp_energy_kept(spectra + i, &own, 1), "energy_kept_at_overall_rank",
                               fp_energy_kept(spectra + i, ranks + i, 1)));
    }
    return json_pack("{si si sf so}", "rank", rank, "original_rank", highest_rank(adapter),
                     "energy_kept", fp_energy_kept(spectra, ranks, measured->len), "modules",
                     modules);
}

static int *ranks_by_energy(const fp_adapter *adapter, const json_t *args, fp_error *err)
{
    g_autoptr(GPtrArray) measured = fp_spectra_measure(adapter, err);
    if (!measured)
        return NULL;
    fp_spectrum **spectra = (fp_spectrum **)measured->pdata;
    int *ranks = same_rank_for_all(adapter, fp_rank_for(spectra, measured->len, share_of(args)));
    for (guint i = 0; json_is_true(json_object_get(args, "per_module")) && i < measured->len; i++)
        ranks[i] = fp_rank_for(spectra + i, 1, share_of(args));
    return ranks;
}

static int *ranks_as_asked(const fp_adapter *adapter, const json_t *args, fp_error *err)
{
    const json_t *given = json_object_get(args, "rank");
    double rank = json_number_value(given);
    if (!given == !json_object_get(args, "min_energy") ||
        (given && json_is_true(json_object_get(args, "per_module"))))
        fp_error_set(err, FP_INVALID_ARGS, "give either rank, or min_energy and maybe per_module");
    else if (!given)
        return ranks_by_energy(adapter, args, err);
    else if (rank < 1 || rank > highest_rank(adapter) || rank != (int)rank)
        fp_error_set(err, FP_INVALID_ARGS, "rank is a whole number from 1 to the adapter's own, %d",
                     highest_rank(adapter));
    else
        return same_rank_for_all(adapter, (int)rank);
    return NULL;
}

static json_t *compact(const json_t *args, fp_error *err)
{
    const char *out = text_of(args, "out", err);
    g_autoptr(fp_adapter) adapter = out ? open_adapter(args, err) : NULL;
    g_autofree int *ranks = adapter ? ranks_as_asked(adapter, args, err) : NULL;
    json_t *manifest = ranks ? fp_compact(adapter, ranks, out, err) : NULL;
    if (manifest) {
        g_autofree char *path = g_build_filename(out, FP_COMPACT_MANIFEST, NULL);
        json_object_del(manifest, "format");
        json_object_del(manifest, "modules");
        json_object_set_new(manifest, "manifest", json_string(path));
    }
    return manifest;
}

static json_t *answer(const char *tool, const json_t *args, fp_error *err)
{
    if (g_str_equal(tool, "lora_choose_rank"))
        return choose_rank(args, err);
    if (g_str_equal(tool, "lora_compact"))
        return compact(args, err);
    if (g_str_equal(tool, "gguf_patch"))
        fp_error_set(err, FP_UNSUPPORTED,
                     "raw byte patches of model weights are refused: they corrupt quantised blocks "
                     "and cannot be reviewed; export a LoRA adapter instead");
    else
        fp_error_set(err, FP_UNKNOWN_TOOL,
                     "usage: forkpen-lora lora_choose_rank|lora_compact|gguf_patch < ARGS.json");
    return NULL;
}

int main(int argc, char **argv)
{
    fp_error err;
    g_autoptr(json_t) args = argc == 2 ? json_loadf(stdin, 0, NULL) : NULL;
    g_autoptr(json_t) result = answer(argc == 2 ? argv[1] : "", args, &err);
    int status = result ? 0 : 1;
    if (!result) {
        g_autofree char *message = g_utf8_make_valid(err.message, -1);
        result =
            json_pack("{s{ss ss}}", "error", "code", fp_code_name(err.code), "message", message);
    }
    json_dumpf(result, stdout, JSON_COMPACT | JSON_REAL_PRECISION(12));
    return puts("") < 0 || fflush(stdout) < 0 ? 1 : status;
}
