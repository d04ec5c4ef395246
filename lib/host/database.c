#include "database.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include <warren/plugin.h>

#include "state_directory.h"
#include "store_schema.h"

enum { SPARE_PAGES = 256 }; /* free pages that are kept for the next messages */

/* ---- Statements ---- */

static const char *get_path(const struct database *database)
{
    return database->files.paths[FILE_DATABASE];
}

static void report_damage(struct database *database, const char *cause)
{
    if (database->error)
        return;
    if (!database->damage)
        database->damage = g_strdup_printf(
            "%s is damaged (%s): stop warren, then restore it or move the store.* files away",
            get_path(database), cause);
    host_error_set(&database->error, "%s", database->damage);
}

static void record_status(struct database *database, int code)
{
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        report_damage(database, sqlite3_errstr(code));
    if (database->error || code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return;
    /* SQLite's message does not distinguish a quota, a limit and a device error, so add errno. */
    int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? errno : 0;
    host_error_set(&database->error, "%s: %s%s%s", get_path(database),
                   sqlite3_errmsg(database->handle), cause ? ": " : "",
                   cause ? g_strerror(cause) : "");
}

static void execute_sql(struct database *database, const char *sql)
{
    if (!database->error)
        record_status(database, sqlite3_exec(database->handle, sql, nullptr, nullptr, nullptr));
}

sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = g_hash_table_lookup(database->statements, sql);
    if (!statement && !database->error) {
        record_status(database, sqlite3_prepare_v2(database->handle, sql, -1, &statement, nullptr));
        g_hash_table_insert(database->statements, (gpointer)sql, statement);
    }
    va_list arguments;
    va_start(arguments, types);
    for (int i = 0; types[i] && !database->error; i++) {
        if (types[i] == 'i') {
            record_status(database,
                          sqlite3_bind_int64(statement, i + 1, va_arg(arguments, int64_t)));
        } else if (types[i] == 't') {
            record_status(database,
                          sqlite3_bind_text(statement, i + 1, va_arg(arguments, const char *), -1,
                                            SQLITE_STATIC));
        } else {
            const warren_bytes *bytes = va_arg(arguments, const warren_bytes *);
            record_status(database,
                          sqlite3_bind_blob64(statement, i + 1, bytes->size ? bytes->data : "",
                                              bytes->size, SQLITE_STATIC));
        }
    }
    va_end(arguments);
    return statement;
}

bool database_step(struct database *database, sqlite3_stmt *statement)
{
    int code = database->error ? SQLITE_DONE : sqlite3_step(statement);
    record_status(database, code);
    if (code != SQLITE_ROW)
        sqlite3_reset(statement);
    return code == SQLITE_ROW;
}

int64_t database_finish(struct database *database, sqlite3_stmt *statement)
{
    int64_t last = 0;
    while (database_step(database, statement))
        last = sqlite3_column_int64(statement, 0);
    return last;
}

bool database_check(struct database *database, GError **error)
{
    if (!database->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&database->error));
    return false;
}

/* ---- Verification ---- */

/* Reads the file itself, since SQLite may serve its first page from the WAL. */
static void verify_header(struct database *database)
{
    static const char expected[] = "SQLite format 3";
    char header[sizeof expected] = "";
    sqlite3_file *file = nullptr;
    sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    if (file->pMethods->xRead(file, header, sizeof header, 0) == SQLITE_IOERR_SHORT_READ)
        report_damage(database, "the file is truncated");
    else if (memcmp(header, expected, sizeof header) != 0)
        report_damage(database, sqlite3_errstr(SQLITE_NOTADB));
}

static void verify_content(struct database *database)
{
    verify_header(database);
    sqlite3_db_release_memory(database->handle); /* cached pages would hide the damage */
    sqlite3_stmt *row = database_query(database, "PRAGMA quick_check(1)", "");
    while (database_step(database, row)) {
        const char *result = (const char *)sqlite3_column_text(row, 0);
        const char *last_line = strrchr(result, '\n');
        if (strcmp(result, "ok") != 0)
            report_damage(database, last_line ? last_line + 1 : result);
    }
    if (database->store_id &&
        database_run(database, "SELECT id FROM store", "") != database->store_id)
        report_damage(database, "another store was copied over it");
}

/* Sets `locked` only if the content is verified. */
static void lock_and_verify(struct database *database)
{
    struct store_files *files = &database->files;
    if (database->damage)
        report_damage(database, database->damage);
    if (database->error || !store_files_check_pins(files, &database->error) ||
        !store_files_lock(files, &database->error))
        return;
    if (!store_files_are_verified(files))
        verify_content(database);
    database->locked = !database->error;
    if (!database->locked)
        store_files_unlock(files);
}

static void unlock_store(struct database *database)
{
    if (!database->locked)
        return;
    store_files_set_verified(&database->files, !database->damage);
    store_files_unlock(&database->files);
    database->locked = false;
}

bool database_verify(struct database *database, GError **error)
{
    lock_and_verify(database);
    unlock_store(database);
    return database_check(database, error);
}

/* ---- Transactions ---- */

static void commit_or_roll_back(struct database *database)
{
    database_run(database, "COMMIT", "");
    if (!sqlite3_get_autocommit(database->handle))
        sqlite3_exec(database->handle, "ROLLBACK", nullptr, nullptr, nullptr);
}

void database_begin(struct database *database)
{
    lock_and_verify(database);
    database_run(database, "BEGIN IMMEDIATE", "");
}

bool database_end(struct database *database, GError **error)
{
    commit_or_roll_back(database);
    unlock_store(database);
    if (!database->error)
        store_files_check_pins(&database->files, &database->error);
    return database_check(database, error);
}

void database_reclaim(struct database *database)
{
    if (database_run(database, "PRAGMA freelist_count", "") > SPARE_PAGES)
        execute_sql(database, "PRAGMA incremental_vacuum");
}

/* ---- Opening ---- */

bool database_exists(void)
{
    g_autofree char *path = state_directory_get_path(STORE_DATABASE_FILE),
                    *wal = state_directory_get_path(STORE_WAL_FILE);
    return g_file_test(path, G_FILE_TEST_EXISTS) || g_file_test(wal, G_FILE_TEST_EXISTS);
}

static void open_connection(struct database *database, const char *path)
{
    record_status(database,
                  sqlite3_open_v2(path, &database->handle, SQLITE_OPEN_READWRITE, nullptr));
    sqlite3_busy_timeout(database->handle, STORE_LOCK_TIMEOUT_MS);
}

static void close_connection(struct database *database)
{
    g_hash_table_remove_all(database->statements);
    g_clear_pointer(&database->handle, sqlite3_close);
}

static void migrate_schema(struct database *database, int64_t format)
{
    database_run(database, "BEGIN IMMEDIATE", "");
    for (; format < STORE_FORMAT; format++)
        execute_sql(database, schema_migrations[format]);
    commit_or_roll_back(database);
}

static void sync_path(struct database *database, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (!database->error && (fd < 0 || fsync(fd) < 0))
        host_error_set_errno(&database->error, "cannot sync", path);
    if (fd >= 0)
        close(fd);
}

/* Builds the store under another name and renames it, so an empty store.db is always damage. */
static void create_store(struct database *database)
{
    g_autofree char *temporary = g_strconcat(get_path(database), ".new", nullptr);
    g_autofree char *directory = state_directory_get_path("");
    /* Created here to be private; SQLite gives its other files the same mode. */
    int fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0) {
        host_error_set_errno(&database->error, "cannot create", temporary);
        return;
    }
    close(fd);
    open_connection(database, temporary);
    execute_sql(database, "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = MEMORY;"
                          "PRAGMA synchronous = OFF");
    migrate_schema(database, 0);
    execute_sql(database, "PRAGMA journal_mode = WAL");
    close_connection(database);
    sync_path(database, temporary);
    if (!database->error && rename(temporary, get_path(database)) < 0)
        host_error_set_errno(&database->error, "cannot create", get_path(database));
    if (database->error)
        unlink(temporary);
    sync_path(database, directory);
}

/* The caller holds the store's lock. */
static void open_store(struct database *database)
{
    if (!database_exists())
        create_store(database);
    else if (access(get_path(database), F_OK) < 0)
        report_damage(database, "the file is missing, but its WAL exists");
    if (database->error)
        return;
    open_connection(database, get_path(database));
    if (database->error)
        return;
    /* Must precede any statement, because SQLite deletes the WAL of an empty database. */
    verify_header(database);
    int64_t format = database_run(database, "PRAGMA user_version", "");
    if (format > STORE_FORMAT)
        host_error_set(&database->error,
                       "%s has format %d, from a newer warren; this one reads up to %d",
                       get_path(database), (int)format, STORE_FORMAT);
    if (format < 1)
        report_damage(database, "it has no format number");
    execute_sql(database, "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
                          "PRAGMA journal_size_limit = 8388608");
    if (!store_files_are_verified(&database->files))
        verify_content(database);
    if (format < STORE_FORMAT && !database->error)
        migrate_schema(database, format);
    database->store_id = database_run(database, "SELECT id FROM store", "");
}

bool database_open(struct database *database, GError **error)
{
    struct store_files *files = &database->files;
    *database = (struct database){
        .statements = g_hash_table_new_full(nullptr, nullptr, nullptr,
                                            (GDestroyNotify)(void (*)(void))sqlite3_finalize),
    };
    if (!store_files_open(files, error) || !store_files_lock(files, error))
        return false;
    open_store(database);
    store_files_pin(files);
    store_files_set_verified(files, !database->error);
    store_files_unlock(files);
    return database_check(database, error);
}

/* The last connection to close checkpoints the WAL and deletes it. That needs the lock, and must
 * not happen to files that are damaged or belong to another store by now. */
void database_close(struct database *database)
{
    if (database->handle) {
        g_clear_error(&database->error);
        if (database->store_id)
            lock_and_verify(database);
        sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !database->locked,
                          nullptr);
        close_connection(database);
        unlock_store(database);
    }
    store_files_close(&database->files);
    g_clear_pointer(&database->statements, g_hash_table_unref);
    g_clear_pointer(&database->damage, g_free);
    g_clear_error(&database->error);
}
