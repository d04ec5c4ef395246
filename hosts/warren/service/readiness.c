#include "readiness.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "log.h"

/* libsystemd would add its dependencies to the start of every command, for one datagram. */
void readiness_notify(const char *state)
{
    const char *path = g_getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path || !*path)
        return;
    size_t length =
        MIN(g_strlcpy(address.sun_path, path, sizeof address.sun_path), sizeof address.sun_path);
    if (*path == '@') /* an abstract address */
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
                         (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) < 0)
        log_message(WARREN_LOG_WARNING, nullptr, "cannot send %s to NOTIFY_SOCKET=%s: %s", state,
                    path, g_strerror(errno));
    if (fd >= 0)
        close(fd);
}
