/* The files of one connection to the store: detects their removal and writes by other programs,
 * and holds the write lock.
 *
 * Every transaction and checkpoint runs under the lock, in all processes. SQLite 3.7.0 to 3.51.2
 * can lose a commit that coincides with another connection's checkpoint (its "WAL-reset bug").
 *
 * The lock file holds the sizes and times of the database and its WAL as warren last left them.
 * If they differ when the lock is next taken, the content must be verified.
 */
#pragma once

#include <sys/stat.h>

#include "host_error.h"

#define STORE_DATABASE_FILE "store.db"
#define STORE_WAL_FILE "store.db-wal"
#define STORE_LOCK_FILE "store.lock"
#define STORE_OWNERS_FILE "store.owners"

enum { STORE_LOCK_TIMEOUT_MS = 10000 };

enum store_file { FILE_DATABASE, FILE_WAL, FILE_WAL_INDEX, FILE_LOCK, FILE_OWNERS, FILE_COUNT };

struct store_files {
    char *paths[FILE_COUNT]; /* null until it is open */
    struct {
        dev_t device;
        ino_t inode; /* 0 until the file is pinned */
    } pins[FILE_COUNT];
    int lock_fd;
};

/* Opens the lock file. The caller must close `files` even on failure. */
bool store_files_open(struct store_files *files, GError **error);
void store_files_close(struct store_files *files);

/* Waits for at most STORE_LOCK_TIMEOUT_MS. */
bool store_files_lock(struct store_files *files, GError **error);
void store_files_unlock(struct store_files *files);

/* Records the device and inode of each path. Call it after SQLite has opened its files. */
void store_files_pin(struct store_files *files);
/* Fails if a pinned file was removed or replaced. */
bool store_files_check_pins(const struct store_files *files, GError **error);

/* The caller of these functions must hold the lock. */
bool store_files_are_verified(const struct store_files *files);
void store_files_set_verified(struct store_files *files, bool verified);
