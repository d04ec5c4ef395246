#include "check_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <warren/plugin.h>

/* In memory shared with the child, so that the parent can read it after a crash. */
static struct shared_state {
    struct check_result result;
    char location[64];
} *shared;

/* ---- Process state that a plugin must preserve ---- */

/* Returns the number of open descriptors above stderr. Sets `*inherited` to one that lacks
 * FD_CLOEXEC, or to -1. */
static unsigned scan_descriptors(int *inherited)
{
    g_autoptr(GDir) listing = g_dir_open("/proc/self/fd", 0, nullptr);
    REQUIRE(listing, "cannot be checked without /proc");
    unsigned count = 0;
    *inherited = -1;
    for (const char *name; (name = g_dir_read_name(listing));) {
        int fd = (int)g_ascii_strtoll(name, nullptr, 10);
        count += fd > STDERR_FILENO;
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            *inherited = fd;
    }
    return count;
}

unsigned count_open_descriptors(void)
{
    return scan_descriptors(&(int){});
}

void check_descriptors_are_cloexec(void)
{
    int fd;
    scan_descriptors(&fd);
    if (fd < 0)
        return;
    const char *target = g_file_read_link(g_strdup_printf("/proc/self/fd/%d", fd), nullptr);
    check_fail("a child process would inherit its descriptor for %s: open it with O_CLOEXEC",
               target ? target : "an unknown file");
}

static void check_signals(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    for (int signal_number = 1; signal_number < NSIG; signal_number++) {
        struct sigaction action;
        if (sigaction(signal_number, nullptr, &action) < 0) /* libc reserves some signals */
            continue;
        REQUIRE(action.sa_handler == SIG_DFL && !sigismember(&blocked, signal_number),
                "it changed the handling of signal %d (%s)", signal_number,
                g_strsignal(signal_number));
    }
}

/* ---- The child ---- */

void check_set_location(const char *location)
{
    g_strlcpy(shared->location, location, sizeof shared->location);
}

[[noreturn]] static G_GNUC_PRINTF(2, 0) void exit_with_result(uint32_t status, const char *format,
                                                              va_list arguments)
{
    static atomic_flag is_exiting = ATOMIC_FLAG_INIT;
    if (status != WARREN_STEP_FAILED) {
        check_signals();
        check_descriptors_are_cloexec();
    }
    while (atomic_flag_test_and_set(&is_exiting)) /* another thread is ending the process */
        pause();
    g_vsnprintf(shared->result.detail, sizeof shared->result.detail, format, arguments);
    shared->result.status = status;
    fflush(stdout);
    _exit(EXIT_SUCCESS);
}

#define DEFINE_RESULT_FUNCTION(name, status)                                                       \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        exit_with_result(status, format, arguments);                                               \
    }

DEFINE_RESULT_FUNCTION(check_pass, WARREN_STEP_PASSED)
DEFINE_RESULT_FUNCTION(check_skip, WARREN_STEP_SKIPPED)
DEFINE_RESULT_FUNCTION(check_fail, WARREN_STEP_FAILED)

/* Resets signals and descriptors, so that any later change is caused by the plugin. Redirects
 * stdout and stderr to `capture`. */
static void reset_child_state(int capture)
{
    sigset_t empty_set;
    sigemptyset(&empty_set);
    for (int signal_number = 1; signal_number < NSIG; signal_number++)
        signal(signal_number, SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &empty_set, nullptr);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(capture, STDOUT_FILENO);
    dup2(capture, STDERR_FILENO);
    int fd;
    for (scan_descriptors(&fd); fd >= 0; scan_descriptors(&fd))
        fcntl(fd, F_SETFD, FD_CLOEXEC);
}

/* ---- The parent ---- */

static G_GNUC_PRINTF(1, 2) struct check_result make_failure(const char *format, ...)
{
    struct check_result result = {.status = WARREN_STEP_FAILED};
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(result.detail, sizeof result.detail, format, arguments);
    va_end(arguments);
    return result;
}

/* Does not reap `child`, so that its process group id cannot be reused. `si_pid` is 0 if it is
 * still running at `deadline`. */
static siginfo_t wait_for_exit(pid_t child, const sigset_t *sigchld, usec deadline)
{
    for (;;) {
        siginfo_t exit_info = {};
        usec remaining = deadline - clock_now();
        if (waitid(P_PID, (id_t)child, &exit_info, WEXITED | WNOHANG | WNOWAIT) < 0 ||
            exit_info.si_pid || remaining <= 0)
            return exit_info;
        struct timespec timeout = clock_to_timespec(remaining);
        sigtimedwait(sigchld, nullptr, &timeout);
    }
}

static struct check_result evaluate_exit(const siginfo_t *exit_info, int capture, usec timeout)
{
    char printed[200] = "";
    bool has_printed = read(capture, printed, sizeof printed - 1) > 0;
    const char *separator = has_printed ? ", and printed: " : "";
    g_strchomp(printed);
    shared->location[sizeof shared->location - 1] = '\0';
    shared->result.detail[sizeof shared->result.detail - 1] = '\0';

    if (!exit_info->si_pid)
        return make_failure("it hung %s: timed out after %g s%s%s", shared->location,
                            (double)timeout / SECOND, separator, printed);
    if (exit_info->si_code != CLD_EXITED)
        return make_failure("it crashed %s (%s)%s%s", shared->location,
                            g_strsignal(exit_info->si_status), separator, printed);
    if (!shared->result.status)
        return make_failure("it exited %s, with status %d%s%s", shared->location,
                            exit_info->si_status, separator, printed);
    if (has_printed && shared->result.status != WARREN_STEP_FAILED)
        return make_failure("it printed: %s", printed);
    return shared->result;
}

struct check_result check_run_in_child(void (*body)(const void *), const void *context,
                                       usec timeout)
{
    int capture[2]; /* non-blocking, so that endless output is not reported as a hang */
    shared =
        mmap(nullptr, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return make_failure("cannot map shared memory: %s", g_strerror(errno));
    if (pipe2(capture, O_CLOEXEC | O_NONBLOCK) < 0) {
        munmap(shared, sizeof *shared);
        return make_failure("cannot create a pipe: %s", g_strerror(errno));
    }
    sigset_t sigchld, previous_mask;
    sigemptyset(&sigchld);
    sigaddset(&sigchld, SIGCHLD);
    sigprocmask(SIG_BLOCK, &sigchld, &previous_mask);
    check_set_location("while it was loaded");
    fflush(stdout);

    struct check_result result;
    pid_t child = fork();
    if (child == 0) {
        reset_child_state(capture[1]);
        body(context);
        g_assert_not_reached();
    } else if (child < 0) {
        result = make_failure("cannot fork the check process: %s", g_strerror(errno));
    } else {
        setpgid(child, child);
        siginfo_t exit_info = wait_for_exit(child, &sigchld, clock_now() + timeout);
        kill(child, SIGKILL); /* it may have left its group */
        kill(-child, SIGKILL);
        waitpid(child, nullptr, 0);
        result = evaluate_exit(&exit_info, capture[0], timeout);
    }
    sigprocmask(SIG_SETMASK, &previous_mask, nullptr);
    close(capture[0]);
    close(capture[1]);
    munmap(shared, sizeof *shared);
    return result;
}
