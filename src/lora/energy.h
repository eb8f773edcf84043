/* An update's energy is the sum of its squared singular values. */
#pragma once

#include "lora/decompose.h"

typedef struct {
    int rank;
    double below[]; /* from 0 to `rank`: the energy that so many values hold */
} fp_spectrum;

fp_spectrum *fp_spectrum_of(const fp_decomposition *parts);

/* Of fp_spectrum, one for each module. */
GPtrArray *fp_spectra_measure(const fp_adapter *adapter, fp_error *err);

/* The smallest rank, the same for all of them, that keeps this share of their energy together. */
int fp_rank_for(fp_spectrum *const *spectra, size_t count, double share);

/* The share that they keep at these ranks; 1 if they have no energy. */
double fp_energy_kept(fp_spectrum *const *spectra, const int *ranks, size_t count);
