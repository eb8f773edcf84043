/*
 * A commit only appends to the write-ahead log, with no fsync. A thread with a connection of its
 * own copies the log into the database, so callers wait for the disk only while it restarts the
 * log.
 */
#include "database/db.h"

#include "base/files.h"
#include "base/state.h"
#include "database/db_schema.h"

#define DB_NAME "forkpen.db"
#define RESERVE_NAME "reserve"

enum {
    CHECKPOINT_PAGES = 2048,
    /* If commits outrun the thread by this much, they do the copying themselves. */
    MOST_LOG_PAGES = 4 * CHECKPOINT_PAGES,
    RESERVE_BYTES = 1 << 20,
    BUSY_TIMEOUT_MS = 5000,
};

static struct {
    GRecMutex lock;
    sqlite3 *connection;
    char *path;
    int fd;           /* stays open: closing any descriptor of a file drops SQLite's locks on it */
    GHashTable *idle; /* sql -> statement */
    GHashTable *lent; /* statement -> sql */
    GThreadPool *checkpointer;
    int checkpoint_due;
    GMutex copying;   /* held over each checkpoint that the thread's could run beside */
    bool copy_wanted; /* of the thread */
    int creation_synced;
} db = { .fd = -1 };

static int fail(fp_error *err)
{
    int code = sqlite3_extended_errcode(db.connection);
    const char *reason = sqlite3_errmsg(db.connection);
    if (code == SQLITE_CONSTRAINT_UNIQUE || code == SQLITE_CONSTRAINT_PRIMARYKEY)
        return fp_fail(err, FP_ALREADY_EXISTS, "%s", reason);
    code &= 0xff;
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return fp_fail(err, FP_CORRUPT, "%s is damaged (%s); restore it or move it away", db.path,
                       reason);
    errno = code == SQLITE_FULL ? ENOSPC : sqlite3_system_errno(db.connection);
    if (errno && (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        return fp_fail_errno(err, "use %s", db.path);
    return fp_fail(err, FP_UNAVAILABLE, "cannot use %s: %s", db.path, reason);
}

/* Making room with `rm` itself needs a write, so some room is kept back for a full disk. */
static void keep_reserve(void)
{
    fp_autoclose int fd = fp_open_beneath(fp_state.fd, RESERVE_NAME, O_WRONLY | O_CREAT, 0600);
    if (fd >= 0)
        (void)!fallocate(fd, 0, 0, RESERVE_BYTES);
}

/* Whether what failed so is now worth another try. */
static bool spend_reserve(const fp_error *err)
{
    return (err->errnum == ENOSPC || err->errnum == EDQUOT) &&
           unlinkat(fp_state.fd, RESERVE_NAME, 0) == 0;
}

static int execute(const char *script, fp_error *err)
{
    return sqlite3_exec(db.connection, script, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail(err);
}

static int write_format(fp_error *err)
{
    g_autofree char *sql = g_strdup_printf("PRAGMA user_version = %zu", fp_db_format);
    return execute(sql, err);
}

static int open_connection(sqlite3 **connection)
{
    return sqlite3_open_v2(db.path, connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
}

/*
 * Before SQLite 3.51.3, a checkpoint that starts just as another connection restarts the log later
 * skips pages (its "WAL-reset bug"). Only a log that was copied whole restarts, so the thread
 * leaves it alone once someone else has copied it.
 */
static void copy_beside_callers(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&db.copying);
    sqlite3 *own = NULL;
    if (db.copy_wanted && open_connection(&own) == SQLITE_OK)
        sqlite3_exec(own, "PRAGMA wal_checkpoint(PASSIVE)", NULL, NULL, NULL);
    sqlite3_close(own);
}

/* A checkpoint that fails loses nothing, and the next commit asks for another. */
static void checkpoint(void *task G_GNUC_UNUSED, void *unused G_GNUC_UNUSED)
{
    copy_beside_callers();

    /*
     * The log restarts at the first write after all of it was copied, and that write syncs. So
     * copy what arrived meanwhile with callers held off, and make that write here.
     */
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) held = g_rec_mutex_locker_new(&db.lock);
    fp_error ignored;
    if (sqlite3_wal_checkpoint(db.connection, NULL) == SQLITE_OK && write_format(&ignored) == 0)
        keep_reserve();
    db.checkpoint_due = false;
}

static int after_commit(void *unused G_GNUC_UNUSED, sqlite3 *connection, const char *name,
                        int log_pages)
{
    if (log_pages >= MOST_LOG_PAGES && g_mutex_trylock(&db.copying)) {
        db.copy_wanted = false;
        sqlite3_wal_checkpoint(connection, name);
        g_mutex_unlock(&db.copying);
    } else if (log_pages >= CHECKPOINT_PAGES && !db.checkpoint_due) {
        db.checkpoint_due = db.copy_wanted = true;
        g_thread_pool_push(db.checkpointer, &db, NULL);
    }
    return SQLITE_OK;
}

static int read_format(size_t *format, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new("PRAGMA user_version", err);
    if (!query || fp_query_step(query, err) < 0)
        return -1;
    *format = (size_t)sqlite3_column_int64(query, 0);
    if (*format > fp_db_format)
        return fp_fail(err, FP_UNSUPPORTED,
                       "%s has format %zu, and this forkpen reads up to %zu; use a newer forkpen",
                       db.path, *format, fp_db_format);
    return 0;
}

static int migrate(void *from, fp_error *err)
{
    for (size_t format = *(size_t *)from; format < fp_db_format; format++)
        if (execute(fp_db_migrations[format], err) < 0)
            return -1;
    return write_format(err);
}

static int set_up(fp_error *err)
{
    /* SQLite would create it readable by all. Its log takes the same mode. */
    db.fd = fp_open_beneath(fp_state.fd, DB_NAME, O_RDWR | O_CREAT, 0600);
    if (db.fd < 0)
        return fp_fail_errno(err, "open %s", db.path);
    if (open_connection(&db.connection) != SQLITE_OK)
        return fail(err);
    sqlite3_busy_timeout(db.connection, BUSY_TIMEOUT_MS);

    /*
     * The first write begins a log, which needs no sync as there are no older frames to mistake
     * for its own. `migrate` always writes, so that no call pays for one.
     */
    size_t format;
    if (read_format(&format, err) < 0 ||
        execute("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;"
                "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -512",
                err) < 0)
        return -1;
    sqlite3_wal_hook(db.connection, after_commit, NULL);
    if (fp_db_transaction(migrate, &format, err) < 0)
        return -1;
    return execute("PRAGMA synchronous = NORMAL", err);
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static int try_open(fp_error *err)
{
    fp_db_close();
    db.path = g_build_filename(fp_state.path, DB_NAME, NULL);
    db.idle = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    db.lent = g_hash_table_new(NULL, NULL);
    db.checkpointer = g_thread_pool_new(checkpoint, NULL, 1, FALSE, NULL);
    db.checkpoint_due = db.creation_synced = false;
    if (set_up(err) == 0)
        return 0;
    fp_db_close();
    return -1;
}

int fp_db_open(fp_error *err)
{
    if (try_open(err) < 0)
        return spend_reserve(err) ? try_open(err) : -1;
    keep_reserve();
    return 0;
}

void fp_db_close(void)
{
    g_rec_mutex_lock(&db.lock);
    GThreadPool *checkpointer = g_steal_pointer(&db.checkpointer);
    if (db.connection)
        sqlite3_wal_hook(db.connection, NULL, NULL);
    g_rec_mutex_unlock(&db.lock);
    if (checkpointer)
        g_thread_pool_free(checkpointer, FALSE, TRUE);

    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) held = g_rec_mutex_locker_new(&db.lock);
    g_clear_pointer(&db.idle, g_hash_table_unref);
    g_clear_pointer(&db.lent, g_hash_table_unref);
    g_clear_pointer(&db.connection, sqlite3_close);
    g_clear_pointer(&db.path, g_free);
    fp_close(&db.fd);
}

fp_query *fp_query_new(const char *sql, fp_error *err)
{
    g_rec_mutex_lock(&db.lock);
    fp_query *query = NULL;
    if (!db.connection)
        fp_error_set(err, FP_UNAVAILABLE, "the server is stopping; try again");
    else if (!g_hash_table_steal_extended(db.idle, sql, NULL, (void **)&query) &&
             sqlite3_prepare_v3(db.connection, sql, -1, SQLITE_PREPARE_PERSISTENT, &query, NULL))
        fail(err);
    if (query)
        g_hash_table_insert(db.lent, query, (void *)sql);
    else
        g_rec_mutex_unlock(&db.lock);
    return query;
}

void fp_query_free(fp_query *query)
{
    void *sql = NULL;
    sqlite3_reset(query);
    sqlite3_clear_bindings(query);
    g_hash_table_steal_extended(db.lent, query, NULL, &sql);
    g_hash_table_insert(db.idle, sql, query);
    g_rec_mutex_unlock(&db.lock);
}

static int try_step(fp_query *query, fp_error *err)
{
    int status = sqlite3_step(query);
    return status == SQLITE_ROW ? 1 : status == SQLITE_DONE ? 0 : fail(err);
}

/* With RETURNING, a row comes before the commit, whose failure only the reset reports. */
static int try_run(fp_query *query, fp_error *err)
{
    int found = try_step(query, err);
    return found > 0 && sqlite3_reset(query) != SQLITE_OK ? fail(err) : found;
}

static int attempt(int (*action)(fp_query *, fp_error *), fp_query *query, fp_error *err)
{
    bool stands_alone = sqlite3_get_autocommit(db.connection) && !sqlite3_stmt_busy(query);
    int status = action(query, err);
    return status < 0 && stands_alone && spend_reserve(err) ? action(query, err) : status;
}

int fp_query_step(fp_query *query, fp_error *err)
{
    return attempt(try_step, query, err);
}

int fp_query_run(fp_query *query, fp_error *err)
{
    return attempt(try_run, query, err);
}

static int step_once(const char *sql, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new(sql, err);
    return query ? fp_query_step(query, err) : -1;
}

static int try_transaction(int (*work)(void *, fp_error *), void *context, bool nested,
                           fp_error *err)
{
    if (step_once(nested ? "SAVEPOINT work" : "BEGIN IMMEDIATE", err) < 0)
        return -1;
    if (work(context, err) >= 0 && step_once(nested ? "RELEASE work" : "COMMIT", err) == 0)
        return 0;
    /* This fails only where SQLite has rolled back by itself. */
    fp_error ignored;
    execute(nested ? "ROLLBACK TO work; RELEASE work" : "ROLLBACK", &ignored);
    return -1;
}

int fp_db_transaction(int (*work)(void *context, fp_error *err), void *context, fp_error *err)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) held = g_rec_mutex_locker_new(&db.lock);
    bool nested = db.connection && !sqlite3_get_autocommit(db.connection);
    if (try_transaction(work, context, nested, err) == 0)
        return 0;
    return !nested && spend_reserve(err) ? try_transaction(work, context, false, err) : -1;
}

int fp_db_scrub(fp_error *err)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) held = g_rec_mutex_locker_new(&db.lock);
    /* It makes a whole copy, which must not be in memory. */
    int copied = execute("PRAGMA temp_store = FILE; VACUUM", err);
    if (execute("PRAGMA temp_store = MEMORY", err) < 0 || copied < 0)
        return -1;
    g_mutex_lock(&db.copying);
    db.copy_wanted = false;
    int status =
        sqlite3_wal_checkpoint_v2(db.connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    g_mutex_unlock(&db.copying);
    return status == SQLITE_OK ? write_format(err) : fail(err);
}

int fp_db_sync(fp_error *err)
{
    fp_autoclose int log = fp_open_beneath(fp_state.fd, DB_NAME "-wal", O_RDONLY, 0);
    if (log < 0 || fdatasync(log) < 0)
        return fp_fail_errno(err, "sync the database in %s", fp_state.path);
    if (!g_atomic_int_get(&db.creation_synced) && (fsync(db.fd) < 0 || fsync(fp_state.fd) < 0))
        return fp_fail_errno(err, "sync the state folder %s", fp_state.path);
    g_atomic_int_set(&db.creation_synced, true);
    return 0;
}

void fp_query_bind_text(fp_query *query, int index, const char *text)
{
    sqlite3_bind_text(query, index, text, -1, SQLITE_TRANSIENT);
}

void fp_query_bind_bytes(fp_query *query, int index, const char *bytes)
{
    sqlite3_bind_blob(query, index, bytes, bytes ? (int)strlen(bytes) : 0, SQLITE_TRANSIENT);
}

const char *fp_query_text(fp_query *query, int column)
{
    return (const char *)sqlite3_column_text(query, column);
}

int fp_db_run(const char *sql, const char *text, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new(sql, err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, text);
    return fp_query_run(query, err);
}
