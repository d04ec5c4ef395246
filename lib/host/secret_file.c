#include "secret_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool read_secret_fd(int fd, struct arena *arena, warren_bytes *content)
{
    size_t size = 0, capacity = 0;
    char *bytes = nullptr;
    for (ssize_t count = 1; count != 0; size += count > 0 ? (size_t)count : 0) {
        if (size == capacity) {
            capacity = capacity ? 2 * capacity : 4096;
            char *larger =
                capacity <= MAX_SECRET_FILE_SIZE ? arena_alloc(arena, capacity + 1, 1) : nullptr;
            if (!larger) {
                errno = EFBIG;
                return false;
            }
            bytes = size ? memcpy(larger, bytes, size) : larger;
        }
        count = read(fd, bytes + size, capacity - size);
        if (count < 0 && errno != EINTR)
            return false;
    }
    *content = (warren_bytes){.data = bytes, .size = size};
    return true;
}

bool read_secret_file(const char *path, struct arena *arena, warren_bytes *content)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool succeeded = fd >= 0 && read_secret_fd(fd, arena, content);
    int saved_errno = errno;
    if (fd >= 0)
        close(fd);
    errno = saved_errno;
    return succeeded;
}

warren_bytes secret_as_typed(warren_bytes content)
{
    bytes_skip_prefix(&content, UTF8_BOM);
    while (content.size &&
           (content.data[content.size - 1] == '\n' || content.data[content.size - 1] == '\r'))
        content.size--;
    return content;
}
