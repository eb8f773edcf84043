#include "support.h"

#include <sys/stat.h>

#include "database/db.h"
#include "database/db_schema.h"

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

static int add_row(void *text, int count, char **values, char **names G_GNUC_UNUSED)
{
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, "%s%c", values[i] ? values[i] : "NULL",
                               i + 1 < count ? '|' : '\n');
    return 0;
}

/* Runs a script on the closed database, and returns the rows that it selects. */
static char *run_closed(const char *script)
{
    sqlite3 *connection;
    GString *rows = g_string_new(NULL);
    fp_db_close();
    assert_int_equal(sqlite3_open("state/forkpen.db", &connection), SQLITE_OK);
    if (sqlite3_exec(connection, script, add_row, rows, NULL) != SQLITE_OK)
        fail_msg("%s", sqlite3_errmsg(connection));
    sqlite3_close(connection);
    return g_string_free(rows, FALSE);
}

static void assert_selects(const char *script, const char *expected)
{
    g_autofree char *rows = run_closed(script);
    assert_string_equal(rows, expected);
}

#define EVERY_TABLE                                                                              \
    " FROM sqlite_schema AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table' AND t.name" \
    " NOT LIKE 'sqlite%' GROUP BY t.name"

/* Makes a database of format 1 with a row in every table. Returns a script that selects them. */
static char *fill_first_format(void)
{
    assert_selects(fp_db_migrations[0], "");
    assert_selects("PRAGMA user_version = 1", "");
    g_autofree char *inserts =
        run_closed("SELECT printf('INSERT INTO %s VALUES (%s);', t.name, group_concat(CASE"
                   " WHEN c.name IN ('sandbox', 'tenant') OR c.pk THEN 7"
                   " ELSE c.cid + 100 END))" EVERY_TABLE);
    assert_selects(inserts, "");
    return run_closed(
        "SELECT printf('SELECT %s FROM %s;', group_concat(c.name), t.name)" EVERY_TABLE);
}

static const char schema[] = "PRAGMA user_version; SELECT sql FROM sqlite_schema ORDER BY name";

static void the_first_format_migrates_whole(void **state G_GNUC_UNUSED)
{
    open_db();
    g_autofree char *new_schema = run_closed(schema);
    sh("rm state/forkpen.db");
    g_autofree char *selects = fill_first_format(), *rows = run_closed(selects);
    assert_selects("SELECT id, name FROM sandboxes", "7|101\n");
    for (int start = 0; start < 2; start++) {
        open_db();
        assert_selects(selects, rows);
        assert_selects(schema, new_schema);
    }
    assert_selects("SELECT stops_at_expiry, bytes, front FROM sandboxes, tokens;"
                   "PRAGMA foreign_key_check; PRAGMA integrity_check",
                   "0|6|NULL\nok\n");
}

static void a_migration_that_fails_changes_nothing(void **state G_GNUC_UNUSED)
{
    fp_error err;
    g_autofree char *selects = fill_first_format(), *rows = run_closed(selects);
    assert_selects("CREATE TABLE rollouts(in_the_way_of_a_late_statement)", "");
    g_autofree char *old_schema = run_closed(schema);
    assert_int_equal(fp_db_open(&err), -1);
    assert_selects(schema, old_schema);
    assert_selects("DROP TABLE rollouts", "");
    open_db();
    assert_int_equal(number("PRAGMA user_version"), fp_db_format);
    assert_selects(selects, rows);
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

static void a_statement_that_returns_a_row_can_still_fail_to_commit(void **state G_GNUC_UNUSED)
{
    static const char add[] = "INSERT INTO notes VALUES (?) RETURNING 1";
    fp_error err;
    open_db();
    number("CREATE TABLE topics(name PRIMARY KEY)");
    number("CREATE TABLE notes(topic REFERENCES topics DEFERRABLE INITIALLY DEFERRED)");
    number("INSERT INTO topics VALUES ('known')");
    assert_int_equal(fp_db_run(add, "unknown", &err), -1);
    assert_int_equal(fp_db_run(add, "known", &err), 1);
    assert_int_equal(number("SELECT count(*) FROM notes"), 1);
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
        scratch_test(the_first_format_migrates_whole),
        scratch_test(a_migration_that_fails_changes_nothing),
        scratch_test(transactions_and_statements_nest),
        scratch_test(a_statement_that_returns_a_row_can_still_fail_to_commit),
        scratch_test(the_log_stays_bounded_under_constant_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
