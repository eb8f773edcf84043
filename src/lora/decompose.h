/*
 * The singular value decomposition of an update, from its factors. With B = Qb·Rb and Aᵀ = Qa·Ra,
 * the update is Qb·(scale·Rb·Raᵀ)·Qaᵀ, so it has the singular values of that small core, U·Σ·Vᵀ.
 */
#pragma once

#include "lora/adapter.h"

/* Matrices are row-major. All but the factors are `rank` × `rank`. */
typedef struct {
    const fp_module *module;
    double *a, *b;
    double *ra, *rb, *u, *vt;
    double *singular; /* largest first; 0 where there is only rounding error */
} fp_decomposition;

int fp_decompose(const fp_adapter *adapter, const fp_module *module, fp_decomposition *parts,
                 fp_error *err);

/* New factors, to free, whose product is the update's best approximation of that rank. */
void fp_truncate(const fp_decomposition *parts, int rank, double **a, double **b);

void fp_decomposition_clear(fp_decomposition *parts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_decomposition, fp_decomposition_clear)
