#include "lora/numbers.h"

#include <math.h>

#include "base/fd.h"

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

enum {
    PIECE = 1 << 15, /* elements */
    HALF_INFINITY = 0x7c00,
    BRAIN_INFINITY = 0x7f80,
    SIGN = 0x8000,
};

typedef union {
    float singles[PIECE];
    uint16_t halves[PIECE];
} piece;

typedef union {
    float value;
    uint32_t bits;
} single;

bool fp_tensor_is_float(const fp_tensor *tensor)
{
    return g_strv_contains((const char *const[]){ "F32", "F16", "BF16", NULL }, tensor->dtype);
}

static bool is_brain(const fp_tensor *tensor)
{
    return *tensor->dtype == 'B';
}

static const float *values_of_halves(void)
{
    static float table[1 << 16];
    for (unsigned bits = table[1] > 0 ? SIGN : 0; bits < SIGN; bits++) {
        int exponent = (int)bits >> 10;
        float fraction = (float)(bits & 0x3ff) + (exponent ? 0x400 : 0);
        table[bits] = bits >= HALF_INFINITY ? NAN : ldexpf(fraction, MAX(exponent, 1) - 25);
        table[bits | SIGN] = -table[bits];
    }
    return table;
}

static void widen(const fp_tensor *tensor, const piece *stored, size_t count, double *values)
{
    if (tensor->bits == 32) {
        for (size_t i = 0; i < count; i++)
            values[i] = stored->singles[i];
    } else if (is_brain(tensor)) {
        for (size_t i = 0; i < count; i++)
            values[i] = (single){ .bits = (uint32_t)stored->halves[i] << 16 }.value;
    } else {
        const float *table = values_of_halves();
        for (size_t i = 0; i < count; i++)
            values[i] = table[stored->halves[i]];
    }
}

int fp_tensor_read(int fd, const fp_tensor *tensor, double *values, fp_error *err)
{
    piece stored;
    size_t width = tensor->bits / 8;
    for (int64_t at = 0; at < tensor->elements; at += PIECE) {
        size_t count = (size_t)MIN(tensor->elements - at, PIECE);
        errno = ENODATA;
        if (pread(fd, &stored, count * width, tensor->offset + at * (int64_t)width) !=
            (ssize_t)(count * width))
            return fp_fail_errno(err, "read %s", tensor->name);
        widen(tensor, &stored, count, values + at);
    }
    return 0;
}

static uint32_t drop_bits(uint32_t bits, unsigned count)
{
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count; /* ties go to even */
}

static uint32_t to_half(float magnitude)
{
    if (magnitude < 0x1p-14F)
        return (uint32_t)lrintf(magnitude * 0x1p24F);
    return drop_bits((single){ magnitude }.bits - ((127U - 15) << 23), 13);
}

/* False if a value is too large. */
static bool narrow(const fp_tensor *tensor, const double *values, size_t count, piece *stored)
{
    bool brain = is_brain(tensor), fits = true;
    for (size_t i = 0; i < count; i++) {
        float value = (float)values[i], magnitude = fabsf(value);
        if (tensor->bits == 32) {
            stored->singles[i] = value;
            fits &= isfinite(value);
            continue;
        }
        uint32_t bits = brain ? drop_bits((single){ magnitude }.bits, 16) : to_half(magnitude);
        stored->halves[i] = (uint16_t)(bits | (signbit(value) ? SIGN : 0));
        fits &= bits < (brain ? BRAIN_INFINITY : HALF_INFINITY);
    }
    return fits;
}

int fp_tensor_write(int fd, const fp_tensor *tensor, const double *values, fp_error *err)
{
    piece stored;
    if (lseek(fd, tensor->offset, SEEK_SET) < 0)
        return fp_fail_errno(err, "write %s", tensor->name);
    for (int64_t at = 0; at < tensor->elements; at += PIECE) {
        size_t count = (size_t)MIN(tensor->elements - at, PIECE);
        if (!narrow(tensor, values + at, count, &stored))
            return fp_fail(err, FP_UNSUPPORTED, "%s would overflow %s; save the adapter as F32",
                           tensor->name, tensor->dtype);
        if (fp_write_all(fd, &stored, count * tensor->bits / 8) < 0)
            return fp_fail_errno(err, "write %s", tensor->name);
    }
    return 0;
}
