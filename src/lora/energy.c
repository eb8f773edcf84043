#include "lora/energy.h"

fp_spectrum *fp_spectrum_of(const fp_decomposition *parts)
{
    int rank = parts->module->rank;
    fp_spectrum *spectrum = g_malloc0(sizeof *spectrum + (size_t)(rank + 1) * sizeof(double));
    spectrum->rank = rank;
    for (int i = 0; i < rank; i++)
        spectrum->below[i + 1] = spectrum->below[i] + parts->singular[i] * parts->singular[i];
    return spectrum;
}

GPtrArray *fp_spectra_measure(const fp_adapter *adapter, fp_error *err)
{
    g_autoptr(GPtrArray) spectra = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < adapter->modules->len; i++) {
        g_auto(fp_decomposition) parts = { 0 };
        if (fp_decompose(adapter, fp_adapter_module(adapter, i), &parts, err) < 0)
            return NULL;
        g_ptr_array_add(spectra, fp_spectrum_of(&parts));
    }
    return g_steal_pointer(&spectra);
}

double fp_energy_kept(fp_spectrum *const *spectra, const int *ranks, size_t count)
{
    double kept = 0, all = 0;
    for (size_t i = 0; i < count; i++) {
        kept += spectra[i]->below[MIN(ranks[i], spectra[i]->rank)];
        all += spectra[i]->below[spectra[i]->rank];
    }
    return all > 0 ? kept / all : 1;
}

int fp_rank_for(fp_spectrum *const *spectra, size_t count, double share)
{
    const double rounding = 1e-12; /* or half of four equal values might take three */
    g_autofree int *ranks = g_new(int, count);
    for (int rank = 1;; rank++) {
        for (size_t i = 0; i < count; i++)
            ranks[i] = rank;
        if (fp_energy_kept(spectra, ranks, count) >= share - rounding)
            return rank;
    }
}
