#include "process_locks.h"

#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include "state_directory.h"
#include "store_files.h"

/* Flow ids lie below this, and owner ids from here on. */
constexpr int64_t MIN_OWNER_ID = (int64_t)1 << 32;

static int open_file(int access)
{
    g_autofree char *path = state_directory_get_path(STORE_OWNERS_FILE);
    return open(path, access | O_CREAT | O_CLOEXEC, 0600);
}

void process_locks_notify(void)
{
    int fd = open_file(O_RDWR);
    if (fd >= 0)
        close(fd);
}

static struct flock make_lock(short type, int64_t offset)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

static bool is_locked(int fd, int64_t offset)
{
    struct flock lock = make_lock(F_WRLCK, offset);
    return fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

bool process_lock_acquire(struct process_lock *owner, int64_t flow, GError **error)
{
    g_autofree char *path = state_directory_get_path(STORE_OWNERS_FILE);
    uint64_t random = 0;
    int fd = getrandom(&random, sizeof random, 0) < 0 ? -1 : open_file(O_RDWR);
    struct flock owner_lock = make_lock(F_WRLCK, (int64_t)(random >> 2) + MIN_OWNER_ID);
    struct flock flow_lock = make_lock(F_RDLCK, flow);
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &owner_lock) < 0 ||
        fcntl(fd, F_OFD_SETLK, &flow_lock) < 0) {
        host_error_set_errno(error, "cannot lock", path);
        if (fd >= 0)
            close(fd);
        return false;
    }
    *owner = (struct process_lock){.id = owner_lock.l_start, .fd = fd};
    return true;
}

void process_lock_release(struct process_lock *owner)
{
    if (owner->id)
        close(owner->fd);
    owner->id = 0;
}

bool process_lock_is_owner_alive(const struct process_lock *owner, int64_t owner_id)
{
    return owner_id == owner->id || is_locked(owner->fd, owner_id);
}

bool process_locks_is_flow_running(int64_t flow)
{
    int fd = open_file(O_RDONLY);
    if (fd < 0)
        return true;
    bool running = is_locked(fd, flow);
    close(fd);
    return running;
}
