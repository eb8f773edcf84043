#include "lora/decompose.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>

#include "lora/numbers.h"

/* Relative to the sizes of the factors; below what F32 can tell from 0. */
#define NEGLIGIBLE 1e-12

static double *new_matrix(int rows, int columns)
{
    return g_new0(double, (size_t)rows *(size_t)columns);
}

/*
 * R of the QR decomposition of B, or of Aᵀ, as the Cholesky factor of its Gram matrix. That squares
 * the condition number, which doubles can afford for weights of 24 bits or fewer. NULL if a weight
 * is not finite.
 */
static double *triangle_of(const double *factor, bool is_a, int rank, int length)
{
    g_autofree double *gram = new_matrix(rank, rank), *norms = new_matrix(1, rank);
    g_autofree lapack_int *order = g_new(lapack_int, rank);
    cblas_dsyrk(CblasRowMajor, CblasUpper, is_a ? CblasNoTrans : CblasTrans, rank, length, 1,
                factor, is_a ? length : rank, 0, gram, rank);
    for (int i = 0; i < rank; i++)
        if (!isfinite(norms[i] = sqrt(gram[i * rank + i])))
            return NULL;
    /* With unit columns, the pivoting drops those that depend on others, and not the small ones. */
    for (int i = 0; i < rank; i++)
        for (int j = i; j < rank; j++)
            gram[i * rank + j] /= norms[i] > 0 && norms[j] > 0 ? norms[i] * norms[j] : 1;
    for (int i = 0; i < rank; i++)
        order[i] = i + 1;
    lapack_int independent = 0;
    if (LAPACKE_dpstrf(LAPACK_ROW_MAJOR, 'U', rank, gram, rank, order, &independent, -1) < 0)
        g_error("out of memory");
    double *triangle = new_matrix(rank, rank);
    for (int i = 0; i < independent; i++)
        for (int j = i; j < rank; j++)
            triangle[i * rank + order[j] - 1] = gram[i * rank + j] * norms[order[j] - 1];
    return triangle;
}

static int decompose_core(fp_decomposition *parts, fp_error *err)
{
    int rank = parts->module->rank;
    g_autofree double *core = new_matrix(rank, rank);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, rank, rank, rank, parts->module->scale,
                parts->rb, rank, parts->ra, rank, 0, core, rank);
    if (LAPACKE_dgesdd(LAPACK_ROW_MAJOR, 'S', rank, rank, core, rank, parts->singular, parts->u,
                       rank, parts->vt, rank) != 0 ||
        !isfinite(parts->singular[0] * parts->singular[0] * 1e20))
        return fp_fail(err, FP_INVALID_ARGS, "the update of %s is too large to decompose",
                       parts->module->name);
    double size = 0;
    for (int i = 0; i < rank; i++)
        size += cblas_dnrm2(rank, parts->rb + i, rank) * cblas_dnrm2(rank, parts->ra + i, rank);
    for (int i = 0; i < rank; i++)
        if (parts->singular[i] <= NEGLIGIBLE * fabs(parts->module->scale) * size)
            parts->singular[i] = 0;
    return 0;
}

int fp_decompose(const fp_adapter *adapter, const fp_module *module, fp_decomposition *parts,
                 fp_error *err)
{
    const fp_tensor *a = fp_adapter_tensor(adapter, module->a);
    const fp_tensor *b = fp_adapter_tensor(adapter, module->b);
    int rank = module->rank;
    *parts = (fp_decomposition){ module,
                                 g_new(double, a->elements),
                                 g_new(double, b->elements),
                                 .u = new_matrix(rank, rank),
                                 .vt = new_matrix(rank, rank),
                                 .singular = new_matrix(1, rank) };
    if (fp_tensor_read(adapter->weights.fd, a, parts->a, err) < 0 ||
        fp_tensor_read(adapter->weights.fd, b, parts->b, err) < 0)
        return -1;
    if (!(parts->ra = triangle_of(parts->a, true, rank, module->inputs)) ||
        !(parts->rb = triangle_of(parts->b, false, rank, module->outputs)))
        return fp_fail(err, FP_INVALID_ARGS, "%s holds NaN or an infinity",
                       (parts->ra ? b : a)->name);
    return decompose_core(parts, err);
}

/*
 * The new factors are Qb·U·√Σ and √Σ·Vᵀ·Qaᵀ. Neither Q is needed for them, because scale·B·Raᵀ·V is
 * Qb·U·Σ, and scale·Uᵀ·Rb·A is Σ·Vᵀ·Qaᵀ.
 */
void fp_truncate(const fp_decomposition *parts, int rank, double **a, double **b)
{
    const fp_module *module = parts->module;
    int old = module->rank;
    g_autofree double *to_a = new_matrix(rank, old), *to_b = new_matrix(rank, old);
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, rank, old, old, module->scale, parts->u,
                old, parts->rb, old, 0, to_a, old);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rank, old, old, module->scale, parts->vt,
                old, parts->ra, old, 0, to_b, old);
    for (int i = 0; i < rank; i++) {
        double weight = parts->singular[i] > 0 ? 1 / sqrt(parts->singular[i]) : 0;
        cblas_dscal(old, weight, to_a + (ptrdiff_t)i * old, 1);
        cblas_dscal(old, weight, to_b + (ptrdiff_t)i * old, 1);
    }
    *a = new_matrix(rank, module->inputs);
    *b = new_matrix(module->outputs, rank);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rank, module->inputs, old, 1, to_a, old,
                parts->a, module->inputs, 0, *a, module->inputs);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, module->outputs, rank, old, 1, parts->b,
                old, to_b, old, 0, *b, rank);
}

void fp_decomposition_clear(fp_decomposition *parts)
{
    double *const owned[] = { parts->a, parts->b,  parts->ra,      parts->rb,
                              parts->u, parts->vt, parts->singular };
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free(owned[i]);
}
