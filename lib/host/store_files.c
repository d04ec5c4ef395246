#include "store_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/file.h>
#include <unistd.h>

#include "state_directory.h"

enum { MIN_LOCK_DELAY_US = 100, MAX_LOCK_DELAY_US = 5000 };

struct fingerprint {
    struct {
        int64_t inode, size, seconds, nanoseconds;
    } files[FILE_WAL + 1];
};

static int open_private_file(const char *path, int access)
{
    return open(path, access | O_CREAT | O_CLOEXEC, 0600);
}

bool store_files_open(struct store_files *files, GError **error)
{
    *files = (struct store_files){
        .paths = {[FILE_DATABASE] = state_directory_get_path(STORE_DATABASE_FILE),
                  [FILE_WAL] = state_directory_get_path(STORE_WAL_FILE),
                  [FILE_WAL_INDEX] = state_directory_get_path("store.db-shm"),
                  [FILE_LOCK] = state_directory_get_path(STORE_LOCK_FILE),
                  [FILE_OWNERS] = state_directory_get_path(STORE_OWNERS_FILE)},
        .lock_fd = -1};
    if (!state_directory_create(error))
        return false;
    /* It must exist to be pinned. Read-only, since closing it after a write notifies the owners. */
    int owners_fd = open_private_file(files->paths[FILE_OWNERS], O_RDONLY);
    if (owners_fd < 0)
        return host_error_set_errno(error, "cannot open", files->paths[FILE_OWNERS]);
    close(owners_fd);
    files->lock_fd = open_private_file(files->paths[FILE_LOCK], O_RDWR);
    if (files->lock_fd < 0)
        return host_error_set_errno(error, "cannot open", files->paths[FILE_LOCK]);
    return true;
}

void store_files_close(struct store_files *files)
{
    if (files->paths[FILE_LOCK] && files->lock_fd >= 0)
        close(files->lock_fd);
    for (int i = 0; i < FILE_COUNT; i++)
        g_free(files->paths[i]);
    *files = (struct store_files){};
}

/* It polls, because flock() has no timeout and the holder may be a stopped process. */
bool store_files_lock(struct store_files *files, GError **error)
{
    int64_t deadline = g_get_monotonic_time() + STORE_LOCK_TIMEOUT_MS * G_TIME_SPAN_MILLISECOND;
    gulong delay = MIN_LOCK_DELAY_US;
    while (flock(files->lock_fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return host_error_set_errno(error, "cannot lock", files->paths[FILE_LOCK]);
        if (g_get_monotonic_time() > deadline)
            return host_error_set(error,
                                  "timed out after %ds waiting for another process to unlock %s",
                                  STORE_LOCK_TIMEOUT_MS / 1000, files->paths[FILE_LOCK]);
        g_usleep(delay);
        delay = MIN(2 * delay, MAX_LOCK_DELAY_US);
    }
    return true;
}

void store_files_unlock(struct store_files *files)
{
    flock(files->lock_fd, LOCK_UN);
}

/* Only stat() touches SQLite's files: closing a descriptor of one would drop its POSIX locks. */
void store_files_pin(struct store_files *files)
{
    struct stat status;
    for (int i = 0; i < FILE_COUNT; i++)
        if (stat(files->paths[i], &status) == 0) {
            files->pins[i].device = status.st_dev;
            files->pins[i].inode = status.st_ino;
        }
}

bool store_files_check_pins(const struct store_files *files, GError **error)
{
    struct stat status;
    for (int i = 0; i < FILE_COUNT; i++) {
        if (!files->pins[i].inode)
            continue;
        bool exists = stat(files->paths[i], &status) == 0;
        if (!exists && errno != ENOENT)
            return host_error_set_errno(error, "cannot access", files->paths[i]);
        if (!exists || status.st_dev != files->pins[i].device ||
            status.st_ino != files->pins[i].inode)
            return host_error_set(error, "%s was %s while in use: move it back, or restart warren",
                                  files->paths[i], exists ? "replaced" : "removed");
    }
    return true;
}

/* An empty file counts as absent: SQLite creates an empty WAL when it opens the database. */
static struct fingerprint take_fingerprint(const struct store_files *files)
{
    struct fingerprint fingerprint = {};
    struct stat status;
    for (size_t i = 0; i < G_N_ELEMENTS(fingerprint.files); i++)
        if (stat(files->paths[i], &status) == 0 && status.st_size) {
            fingerprint.files[i].inode = (int64_t)status.st_ino;
            fingerprint.files[i].size = status.st_size;
            fingerprint.files[i].seconds = status.st_mtim.tv_sec;
            fingerprint.files[i].nanoseconds = status.st_mtim.tv_nsec;
        }
    return fingerprint;
}

bool store_files_are_verified(const struct store_files *files)
{
    struct fingerprint recorded, current = take_fingerprint(files);
    return current.files[FILE_DATABASE].size &&
           pread(files->lock_fd, &recorded, sizeof recorded, 0) == sizeof recorded &&
           memcmp(&recorded, &current, sizeof current) == 0;
}

void store_files_set_verified(struct store_files *files, bool verified)
{
    struct fingerprint fingerprint = verified ? take_fingerprint(files) : (struct fingerprint){};
    /* If this fails or is lost in a crash, the only effect is one more verification. */
    [[maybe_unused]] ssize_t written = pwrite(files->lock_fd, &fingerprint, sizeof fingerprint, 0);
}
