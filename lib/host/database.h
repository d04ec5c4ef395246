/* The SQLite file behind the store: opens and verifies it, and runs statements on it.
 *
 * Errors are sticky: the first one is kept in `error`, and later statements do nothing. A
 * transaction is therefore a list of statements with one check at its end. */
#pragma once

#include <sqlite3.h>

#include "store_files.h"

struct database {
    sqlite3 *handle;
    struct store_files files;
    GHashTable *statements; /* prepared statements, keyed by the address of their SQL */
    GError *error;
    int64_t store_id; /* 0 until it is read */
    bool locked;
    char *damage; /* the error that detected corruption; no write follows it */
};

bool database_exists(void);
/* Creates the database if it is missing, and migrates its format. The caller must close `database`
 * even on failure. */
bool database_open(struct database *database, GError **error);
void database_close(struct database *database);

/* Binds one argument for each letter of `types`: i for an int64_t, t for a string, b for a pointer
 * to warren_bytes. They must outlive the statement's use. `sql` must be a literal. */
sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...);
/* Returns true if there is another row. The caller must step `statement` until this returns
 * false. */
bool database_step(struct database *database, sqlite3_stmt *statement);
/* Steps to the end. Returns the first column of the last row, or 0. */
int64_t database_finish(struct database *database, sqlite3_stmt *statement);
#define database_run(database, ...) database_finish(database, database_query(database, __VA_ARGS__))

/* Fails if the files were removed, replaced or damaged since they were opened. */
bool database_verify(struct database *database, GError **error);
/* Verifies the files, and begins a transaction. `database_end` must follow. */
void database_begin(struct database *database);
/* Commits durably and checks that the files were not removed or replaced. On failure, moves the
 * sticky error to `error`. */
bool database_end(struct database *database, GError **error);
/* If there is a sticky error, moves it to `error` and returns false. */
bool database_check(struct database *database, GError **error);
/* Returns free pages to the file system. Call it inside a transaction that has deleted rows. */
void database_reclaim(struct database *database);
