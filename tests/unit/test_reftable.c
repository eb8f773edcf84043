#include "support.h"

#include "git/reftable.h"

#define OBJECT "0123456789abcdef0123456789abcdef01234567"
#define ENTRY OBJECT " " OBJECT " AWEBYgEAAAFj" /* by a <b>, at 1 in UTC, for c */

static GString *write_sample(GHashTable *values)
{
    g_hash_table_insert(values, "HEAD", "ref: refs/heads/main");
    g_hash_table_insert(values, "refs/heads/gone", NULL);
    g_hash_table_insert(values, "refs/heads/a-name-whose-length-takes-two-bytes", OBJECT);
    g_hash_table_insert(values, "refs/tags/v1", OBJECT " " OBJECT);
    g_autoptr(GHashTable) logs = fp_reftable_logs_new();
    fp_reftable_logs_set(logs, "HEAD", 3, NULL);
    fp_reftable_logs_set(logs, "HEAD", 7, g_strdup(ENTRY));
    return fp_reftable_write(values, &(fp_reftable_changes){ logs, 7, 7, 20 });
}

static void a_table_reads_back(void **state G_GNUC_UNUSED)
{
    g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) table = write_sample(values);
    g_auto(fp_reftable) stack = fp_reftable_new();
    assert_true(fp_reftable_add(&stack, table));
    assert_int_equal(g_hash_table_size(stack.refs), g_hash_table_size(values));
    GHashTableIter each;
    g_hash_table_iter_init(&each, values);
    for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);) {
        const fp_reftable_ref *ref = g_hash_table_lookup(stack.refs, name);
        assert_int_equal(g_strcmp0(ref->value, value), 0);
        assert_int_equal(ref->update, 7);
    }
    GTree *log = g_hash_table_lookup(stack.logs, "HEAD");
    assert_int_equal(g_tree_nnodes(log), 2);
    assert_string_equal(g_tree_lookup(log, GSIZE_TO_POINTER(7)), ENTRY);
}

static void note_value(void *name, void *ref, void *values)
{
    g_hash_table_insert(values, name, ((fp_reftable_ref *)ref)->value);
}

static void what_is_read_of_a_damaged_table_can_be_written(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int refused = 0;
    for (int i = 0; i < 20000; i++) {
        g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
        g_autoptr(GString) table = write_sample(values);
        table->str[g_rand_int_range(random, 0, (int)table->len)] = (char)g_rand_int(random);
        g_string_truncate(table, g_rand_int_range(random, 0, 8 * (int)table->len));
        g_auto(fp_reftable) stack = fp_reftable_new(), again = fp_reftable_new();
        if (!fp_reftable_add(&stack, table)) {
            refused++;
            continue;
        }
        g_hash_table_foreach(stack.refs, note_value, values);
        g_autoptr(GString) written =
            fp_reftable_write(values, &(fp_reftable_changes){ stack.logs, 8, 8, 20 });
        assert_true(fp_reftable_add(&again, written));
    }
    assert_in_range(refused, 1000, 19000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_reads_back),
        cmocka_unit_test(what_is_read_of_a_damaged_table_can_be_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
