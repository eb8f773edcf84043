#include "support.h"

#include <math.h>

#include "base/units.h"

static void durations_as_people_write_them(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {
        { "500ms", 0.5 }, { "2s", 2 },      { "5m", 300 },  { "1.5", 1.5 },   { "1h30m", 5400 },
        { "7d", 604800 }, { "2 min", 120 }, { ".5S", 0.5 }, { "1m 30s", 90 },
    };
    fp_error err;
    double seconds;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_ok(fp_parse_duration(cases[i].text, &seconds, &err), err);
        assert_true(seconds == cases[i].seconds);
    }
    static const char *const bad[] = { "",    "s",      "-1s", "1e3",  "0x10", "nan",
                                       "inf", "1.2.3s", "5x",  "1m30", ".",    "99999999999d" };
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_int_equal(fp_parse_duration(bad[i], &seconds, &err), -1);
}

static void sizes_as_people_write_them(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *text;
        int64_t bytes;
    } cases[] = {
        { "512m", 512 << 20 },
        { "2GiB", 2LL << 30 },
        { "1.5GB", 3LL << 29 },
        { "100", 100 },
        { "64 Ki", 65536 },
        { "1t", 1LL << 40 },
        { "9007199254740991", FP_LARGEST_SIZE },
    };
    fp_error err;
    int64_t bytes;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_ok(fp_parse_size(cases[i].text, &bytes, &err), err);
        assert_int_equal(bytes, cases[i].bytes);
    }
    static const char *const bad[] = { "",     "m",   "-1",    "12x",
                                       "1g1m", "1e9", "8192t", "18446744073709551617" };
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_int_equal(fp_parse_size(bad[i], &bytes, &err), -1);
}

static void what_is_printed_reads_back(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    fp_error err;
    for (int i = 0; i < 2000; i++) {
        double seconds = pow(10, g_rand_double_range(random, -5, 9)), read_seconds;
        assert_ok(fp_parse_duration(fp_format_duration(seconds).text, &read_seconds, &err), err);
        assert_true(fabs(read_seconds - seconds) <= seconds * 0.051);
        int64_t bytes = (int64_t)pow(2, g_rand_double_range(random, 0, 52)), read_bytes;
        assert_ok(fp_parse_size(fp_format_size(bytes).text, &read_bytes, &err), err);
        assert_true(fabs((double)(read_bytes - bytes)) <= (double)bytes * 0.051);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_as_people_write_them),
        cmocka_unit_test(sizes_as_people_write_them),
        cmocka_unit_test(what_is_printed_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
