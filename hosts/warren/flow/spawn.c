/* Uses vfork(): posix_spawn() cannot set PR_SET_PDEATHSIG, and fork() costs as much as a small
 * command. A child that survived a SIGKILL of this process would run concurrently with the
 * redelivery of its message. */
#include "spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* All zero unless the limit was raised. */
static struct rlimit original_descriptor_limit;

void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur == limit.rlim_max)
        return;
    struct rlimit raised = {.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        original_descriptor_limit = limit;
}

/* Shares the parent's memory, so it makes only system calls. Returns only if one fails. */
static void exec_child(const struct spawn_options *options, pid_t parent)
{
    static const int handled_signals[] = {SIGINT, SIGTERM, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < sizeof handled_signals / sizeof *handled_signals; i++)
        sigaction(handled_signals[i], &(struct sigaction){.sa_handler = SIG_DFL}, nullptr);
    struct sigaction hangup;
    if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &(struct sigaction){.sa_handler = SIG_DFL}, nullptr);
    if (setpgid(0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ||
        (options->directory && chdir(options->directory) < 0))
        return;
    for (int fd = 0; fd < 3; fd++)
        if (dup2(options->streams[fd], fd) < 0 || fcntl(fd, F_SETFD, 0) < 0)
            return;
    /* This fails only if the hard limit was lowered meanwhile; the lower limit then applies. */
    if (original_descriptor_limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &original_descriptor_limit);
    sigset_t empty_set;
    sigemptyset(&empty_set);
    sigprocmask(SIG_SETMASK, &empty_set, nullptr);
    execve(options->program, options->arguments, options->environment);
}

pid_t spawn_process(const struct spawn_options *options)
{
    volatile int child_errno = 0;
    sigset_t full_set, previous_mask;
    pid_t parent = getpid();
    sigfillset(&full_set);
    pthread_sigmask(SIG_SETMASK, &full_set, &previous_mask);

    /* NOLINTBEGIN(bugprone-unsafe-functions, clang-analyzer-*.vfork, clang-analyzer-unix.Vfork) */
    pid_t child = vfork();
    if (child == 0) {
        exec_child(options, parent);
        child_errno = errno;
        _exit(127);
    }
    /* NOLINTEND(bugprone-unsafe-functions, clang-analyzer-*.vfork, clang-analyzer-unix.Vfork) */

    if (child < 0)
        child_errno = errno;
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    if (child > 0 && child_errno)
        waitpid(child, nullptr, 0);
    errno = child_errno;
    return child_errno ? -1 : child;
}
