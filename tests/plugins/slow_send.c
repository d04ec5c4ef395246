/* For LD_PRELOAD: each thread sleeps after it sends, as if it were preempted on a busy machine.
 * So the server's reply always arrives before the thread continues. */
#include <sys/socket.h>
#include <unistd.h>

ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    ssize_t sent = sendto(fd, buf, n, flags, nullptr, 0);
    if (sent > 0)
        usleep(50000);
    return sent;
}
