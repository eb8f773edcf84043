#include "support.h"

#include <sys/stat.h>

#include "database/db.h"

static int64_t number(const char *sql)
{
    fp_error err;
    g_autoptr(fp_query) query = fp_query_new(sql, &err);
    int found = query ? fp_query_step(query, &err) : -1;
    assert_ok(found, err);
    return found ? sqlite3_column_int64(query, 0) : 0;
}

static void open_db(void)
{
    fp_error err;
    assert_ok(fp_db_open(&err), err);
}

static void it_is_private_and_refuses_a_newer_format(void **state G_GNUC_UNUSED)
{
    fp_error err;
    umask(0);
    open_db();
    sh("test \"$(stat -c %%a state/forkpen.db* | sort -u)\" = 600");
    assert_ok(fp_db_sync(&err), err);
    open_db();
    number("PRAGMA user_version = 99");
    assert_int_equal(fp_db_open(&err), -1);
    assert_int_equal(err.code, FP_UNSUPPORTED);
    assert_null(fp_query_new("SELECT 1", &err));
    sh("yes | head -c 8192 > state/forkpen.db");
    assert_int_equal(fp_db_open(&err), -1);
    assert_int_equal(err.code, FP_CORRUPT);
}

static int insert_and_fail(void *unused G_GNUC_UNUSED, fp_error *err)
{
    number("INSERT INTO notes VALUES (10)");
    g_autoptr(fp_query) again = fp_query_new("INSERT INTO notes VALUES (10)", err);
    return fp_query_step(again, err);
}

static int insert_around_failure(void *unused G_GNUC_UNUSED, fp_error *err)
{
    number("INSERT INTO notes VALUES (1)");
    assert_int_equal(fp_db_transaction(insert_and_fail, NULL, err), -1);
    return 0;
}

static void transactions_and_statements_nest(void **state G_GNUC_UNUSED)
{
    fp_error err;
    open_db();
    number("CREATE TABLE notes(n UNIQUE)");
    assert_int_equal(fp_db_transaction(insert_and_fail, NULL, &err), -1);
    assert_int_equal(err.code, FP_ALREADY_EXISTS);
    assert_ok(fp_db_transaction(insert_around_failure, NULL, &err), err);
    static const char sum[] = "SELECT sum(n) FROM notes";
    fp_query *outer = fp_query_new(sum, &err);
    assert_int_equal(fp_query_step(outer, &err), 1);
    assert_int_equal(number(sum), 1);
    assert_int_equal(sqlite3_column_int(outer, 0), 1);
    fp_query_free(outer);
    fp_db_close();
}

static void *insert_many(void *unused G_GNUC_UNUSED)
{
    for (int i = 0; i < 250; i++)
        number("INSERT INTO notes VALUES (zeroblob(100000))");
    return NULL;
}

static void the_log_stays_bounded_under_constant_writes(void **state G_GNUC_UNUSED)
{
    open_db();
    number("CREATE TABLE notes(n)");
    GThread *other = g_thread_new("writer", insert_many, NULL);
    insert_many(NULL);
    g_thread_join(other);
    sh("test $(stat -c %%s state/forkpen.db-wal) -lt 45000000");
    open_db();
    assert_int_equal(number("SELECT count(*) FROM notes"), 500);
    fp_db_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(it_is_private_and_refuses_a_newer_format),
        scratch_test(transactions_and_statements_nest),
        scratch_test(the_log_stays_bounded_under_constant_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
