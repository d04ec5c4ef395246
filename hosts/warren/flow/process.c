#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sys/wait.h>

#include "environment.h"
#include "memory.h"
#include "spawn.h"

enum { STDERR_TAIL_SIZE = 400, KILL_DELAY_MS = 2000, READ_SIZE = 64 << 10 };

bool program_init(struct program *program, const struct flow_config *config)
{
    *program = (struct program){
        .path = flow_config_find_program(config, nullptr),
        .arguments = config->command,
        .directory = config->directory,
        .subject = config->name,
        .environment = environment_create_for_commands(&config->input->descriptor, config->name)};
    return program->path != nullptr;
}

void program_release(struct program *program)
{
    g_clear_pointer(&program->environment, g_ptr_array_unref);
    g_clear_pointer(&program->path, g_free);
    g_clear_pointer(&program->fault, g_free);
}

void program_set_fault(struct program *program, const char *fault)
{
    g_free(program->fault);
    program->fault = g_strdup(fault);
}

char *program_report_start_error(struct program *program, int error)
{
    bool is_script_error =
        error == ENOEXEC || (error == ENOENT && g_file_test(program->path, G_FILE_TEST_EXISTS));
    char *reason =
        g_strdup_printf("cannot start %s: %s%s", program->path, g_strerror(error),
                        error == E2BIG    ? " (WARREN_HEADERS is too large)"
                        : is_script_error ? " (check its #! line, and that its lines end in LF)"
                                          : "");
    program_set_fault(program, reason);
    return reason;
}

/* ---- Termination ---- */

static void pipe_close(struct pipe_end *end)
{
    g_clear_handle_id(&end->watch, g_source_remove);
    if (end->fd >= 0)
        close(end->fd);
    end->fd = -1;
}

static void ignore_child_exit(GPid, int, gpointer)
{
}

void process_release(struct process *process)
{
    if (!process->out.text)
        return;
    if (process->pid > 0 && (!process->exited || process->expired || process->out.fd >= 0))
        kill(-process->pid, SIGKILL);
    if (process->exit_watch)
        g_source_set_callback(g_main_context_find_source_by_id(nullptr, process->exit_watch),
                              G_SOURCE_FUNC(ignore_child_exit), nullptr, nullptr);
    g_clear_handle_id(&process->kill_timer, g_source_remove);
    pipe_close(&process->out);
    pipe_close(&process->err);
    g_string_free(process->out.text, true);
    g_string_free(process->err.text, true);
    *process = (struct process){
        .program = process->program, .on_output = process->on_output, .on_end = process->on_end};
}

int process_get_exit_code(const struct process *process)
{
    bool exited_normally = WIFEXITED(process->status) && !process->expired &&
                           !process->overflowed && !process->discarded_size;
    return exited_normally ? WEXITSTATUS(process->status) : -1;
}

bool process_ran_out_of_memory(const struct process *process)
{
    return process->discarded_size && !process->overflowed && !process->expired;
}

char *process_describe_exit(const struct process *process)
{
    g_autofree char *tail =
        g_utf8_make_valid(process->err.text->str, (gssize)process->err.text->len);
    const char *separator = *g_strstrip(tail) ? ": " : "";
    if (process->expired)
        return g_steal_pointer(&tail);
    if (process->overflowed)
        return g_strdup_printf("its output is above the limit of %u MiB", WARREN_MAX_BODY >> 20);
    if (process->discarded_size)
        return g_strdup_printf("out of memory for %zu MiB of output",
                               process->discarded_size >> 20);
    if (WIFSIGNALED(process->status))
        return g_strdup_printf("killed by signal %d (%s)%s%s", WTERMSIG(process->status),
                               g_strsignal(WTERMSIG(process->status)), separator, tail);
    return g_strdup_printf("exit %d%s%s", WEXITSTATUS(process->status), separator, tail);
}

/* After an allocation fails, the output is only counted: its size determines whether the run or the
 * host caused the failure. */
static void capture_output(struct process *process, const char *bytes, size_t size)
{
    GString *text = process->out.text;
    process->overflowed = text->len + process->discarded_size + size > WARREN_MAX_BODY;
    if (!process->overflowed && !process->discarded_size && try_reserve(text, size)) {
        g_string_append_len(text, bytes, (gssize)size);
        return;
    }
    process->discarded_size += text->len + size;
    g_string_free(text, true);
    process->out.text = g_string_new(nullptr);
    /* For a process whose output is consumed in lines, the limit applies to each line. */
    if (process->overflowed || (process->on_output && memchr(bytes, '\n', size))) {
        kill(-process->pid, SIGKILL);
        pipe_close(&process->out);
    }
}

/* Calls read() once. Returns false if the pipe is empty or closed. */
static bool read_pipe(struct process *process, struct pipe_end *end)
{
    char bytes[READ_SIZE];
    ssize_t count = end->fd < 0 ? 0 : read(end->fd, bytes, sizeof bytes);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        pipe_close(end);
    if (count <= 0)
        return false;
    if (end == &process->out) {
        capture_output(process, bytes, (size_t)count);
        return true;
    }
    log_command_output(process->program->subject,
                       (warren_bytes){.data = bytes, .size = (uint64_t)count});
    g_string_append_len(end->text, bytes, count);
    if (end->text->len > STDERR_TAIL_SIZE)
        g_string_erase(end->text, 0, (gssize)(end->text->len - STDERR_TAIL_SIZE));
    return true;
}

/* The output is complete only at EOF, and a background process may keep the pipe open after the
 * exit. */
static void end_if_complete(struct process *process)
{
    if (!process->exited || (process->out.fd >= 0 && !process->expired))
        return;
    for (int read_count = 0; read_count < 16 && read_pipe(process, &process->err); read_count++)
        continue;
    process->on_end(process);
}

static gboolean on_pipe_readable(int fd, GIOCondition, gpointer data)
{
    struct process *process = data;
    bool is_output = fd == process->out.fd;
    if (read_pipe(process, is_output ? &process->out : &process->err) && is_output &&
        process->on_output && !process->discarded_size)
        process->on_output(process);
    else
        end_if_complete(process);
    return G_SOURCE_CONTINUE;
}

static void on_child_exit(GPid, int status, gpointer data)
{
    struct process *process = data;
    process->exit_watch = 0;
    process->exited = true;
    process->status = status;
    end_if_complete(process);
}

static void on_kill_timer(gpointer data)
{
    struct process *process = data;
    process->kill_timer = 0;
    kill(-process->pid, SIGKILL);
}

void process_expire(struct process *process)
{
    process->expired = true;
    kill(-process->pid, SIGTERM);
    if (!process->kill_timer)
        process->kill_timer = g_timeout_add_once(KILL_DELAY_MS, on_kill_timer, process);
    end_if_complete(process);
}

/* ---- Start-up ---- */

/* Returns the pipe's write end, for the child, or -1 with errno set. */
static int pipe_open(struct process *process, struct pipe_end *end)
{
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) < 0)
        return -1;
    end->fd = pipe_fds[0];
    fcntl(end->fd, F_SETFL, O_NONBLOCK);
    end->watch = g_unix_fd_add(end->fd, G_IO_IN | G_IO_HUP, on_pipe_readable, process);
    return pipe_fds[1];
}

static pid_t spawn_with_pipes(struct process *process, const struct process_options *options)
{
    const struct program *program = process->program;
    g_autoptr(GPtrArray) environment = g_ptr_array_sized_new(program->environment->len + 32);
    g_ptr_array_extend(environment, program->environment, nullptr, nullptr);
    if (options->environment)
        g_ptr_array_extend(environment, options->environment, nullptr, nullptr);
    g_ptr_array_add(environment, nullptr);

    int out = options->captures_stdout ? pipe_open(process, &process->out) : options->stdout_fd;
    int err = pipe_open(process, &process->err);
    struct spawn_options spawn_options = {.program = program->path,
                                          .arguments = program->arguments,
                                          .environment = (char *const *)environment->pdata,
                                          .directory = program->directory,
                                          .streams = {options->stdin_fd, out, err}};
    pid_t pid = out < 0 || err < 0 ? -1 : spawn_process(&spawn_options);
    int saved_errno = errno;
    if (options->captures_stdout && out >= 0)
        close(out);
    if (err > STDERR_FILENO)
        close(err);
    errno = saved_errno;
    return pid;
}

int process_start(struct process *process, const struct process_options *options)
{
    process->out = (struct pipe_end){.fd = -1, .text = g_string_new(nullptr)};
    process->err = (struct pipe_end){.fd = -1, .text = g_string_new(nullptr)};
    process->pid = spawn_with_pipes(process, options);
    if (process->pid < 0)
        return errno;
    process->exit_watch = g_child_watch_add(process->pid, on_child_exit, process);
    program_set_fault(process->program, nullptr);
    return 0;
}
