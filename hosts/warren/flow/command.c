#include "command.h"

#include <errno.h>
#include <sys/mman.h>
#include <sysexits.h>
#include <unistd.h>

#include "batch_report.h"
#include "environment.h"
#include "memory.h"
#include "passthrough.h"
#include "result_json.h"
#include "stdio_writer.h"

/* A run's timeout is extended only if stdout has blocked it for at least this long. */
constexpr usec MIN_TIMEOUT_EXTENSION = 100 * MILLISECOND;

struct command_run {
    struct process process;
    struct command *command;
    warren_run *run;
    char *report_path;               /* $WARREN_FAILED; null unless the run is a batch */
    struct passthrough *passthrough; /* null if stdout is captured or inherited */
    bool inherits_stdout;
    guint timeout_timer;
};

static void command_run_free(gpointer data)
{
    struct command_run *command_run = data;
    process_release(&command_run->process);
    g_clear_handle_id(&command_run->timeout_timer, g_source_remove);
    g_clear_pointer(&command_run->report_path, batch_report_remove);
    g_free(command_run);
}

static void finish_run(struct command_run *command_run, const warren_result *result)
{
    struct command *command = command_run->command;
    bool printed = command_run->passthrough && passthrough_detach(command_run->passthrough);
    g_hash_table_steal(command->runs, command_run->run);
    if (printed && result->verdict == WARREN_DONE) {
        printer_defer_result(command->printer, command_run->run, result);
        printer_flush(command->printer);
    } else {
        command->on_run_ended(command->context, command_run->run, result);
    }
    command_run_free(command_run);
}

static void finish_failed_run(struct command_run *command_run, int exit_code)
{
    struct process *process = &command_run->process;
    const char *stdout_fault = command_run->inherits_stdout ? stdout_find_fault() : nullptr;
    g_autofree char *reason = stdout_fault
                                  ? g_strconcat("cannot write to stdout: ", stdout_fault, nullptr)
                                  : process_describe_exit(process);
    bool is_host_fault = stdout_fault || process_ran_out_of_memory(process);
    if (is_host_fault)
        program_set_fault(command_run->command->program, reason);
    finish_run(command_run,
               &(warren_result){.size = sizeof(warren_result),
                                .verdict = is_host_fault || exit_code == EX_TEMPFAIL ? WARREN_LATER
                                           : exit_code == EX_DATAERR ? WARREN_INVALID
                                                                     : WARREN_FAILED,
                                .reason = reason});
}

static void on_process_end(struct process *process)
{
    struct command_run *command_run = CONTAINER_OF(process, struct command_run, process);
    int exit_code = process_get_exit_code(process);
    /* $WARREN_FAILED is ignored unless the exit code is 0: the file may be incomplete. */
    if (exit_code != 0) {
        finish_failed_run(command_run, exit_code);
        return;
    }
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    warren_result result = {
        .size = sizeof result,
        .verdict = WARREN_DONE,
        .reply = {.data = process->out.text->str, .size = process->out.text->len}};
    const struct flow_config *config = command_run->command->config;
    if (config->is_json)
        result_read_text(result.reply, config, &arena, &result);
    if (command_run->report_path && result.verdict == WARREN_DONE)
        batch_report_apply(command_run->report_path, command_run->run->count, &arena, &result);
    finish_run(command_run, &result);
}

/* Time during which this process's stdout blocked the command does not count toward the timeout. */
static void on_timeout(gpointer data)
{
    struct command_run *command_run = data;
    usec extension =
        command_run->passthrough ? passthrough_take_blocked_time(command_run->passthrough) : 0;
    command_run->timeout_timer = 0;
    if (extension >= MIN_TIMEOUT_EXTENSION)
        command_run->timeout_timer =
            g_timeout_add_once((guint)(extension / MILLISECOND), on_timeout, command_run);
    else
        process_expire(&command_run->process);
}

void command_expire(struct command *command, warren_run *run)
{
    struct command_run *command_run =
        command->runs ? g_hash_table_lookup(command->runs, run) : nullptr;
    if (command_run && !command_run->timeout_timer)
        on_timeout(command_run);
}

/* Returns a descriptor for the command's stdin, or -1 with errno set. It is a file and not a pipe,
 * so that the command cannot read a truncated body if this process dies. */
static int open_stdin(const struct command *command, const warren_run *run)
{
    g_autoptr(GString) json_lines = command->json || run->batched ? g_string_new(nullptr) : nullptr;
    if (json_lines && !try_reserve_for_run(json_lines, run, true))
        return -1;
    for (uint64_t i = 0; json_lines && i < run->count; i++) {
        append_message(json_lines, run->messages[i], true, false);
        g_string_append_c(json_lines, '\n');
    }
    warren_bytes bytes = json_lines
                             ? (warren_bytes){.data = json_lines->str, .size = json_lines->len}
                             : run->messages[0]->body;
    int fd = memfd_create("message", MFD_CLOEXEC);
    if (fd >= 0 && (!write_all(fd, bytes.data, bytes.size) || lseek(fd, 0, SEEK_SET) < 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Sets the standard streams in `options`. Returns false and sets errno on failure. */
static bool open_streams(struct command_run *command_run, struct process_options *options)
{
    struct command *command = command_run->command;
    const warren_run *run = command_run->run;
    options->stdin_fd = open_stdin(command, run);
    if (options->stdin_fd < 0)
        return false;
    if (run->batched) {
        command_run->report_path = batch_report_create();
        if (!command_run->report_path)
            return false;
    }
    enum stdio_kind kind = stdout_get_kind();
    options->captures_stdout =
        command->config->output_count || (!run->batched && is_reply_expected(run, 0));
    command_run->inherits_stdout =
        !options->captures_stdout && (kind == STDIO_FILE || kind == STDIO_TERMINAL);
    if (options->captures_stdout || command_run->inherits_stdout)
        return true;
    command_run->passthrough =
        passthrough_open(command->printer, &command->passthroughs, &options->stdout_fd);
    return command_run->passthrough != nullptr;
}

void command_start(struct command *command, warren_run *run)
{
    struct command_run *command_run = g_new(struct command_run, 1);
    *command_run =
        (struct command_run){.process = {.program = command->program, .on_end = on_process_end},
                             .command = command,
                             .run = run};
    if (!command->runs)
        command->runs = g_hash_table_new_full(nullptr, nullptr, nullptr, command_run_free);
    g_hash_table_insert(command->runs, run, command_run);

    struct process_options options = {.stdin_fd = -1, .stdout_fd = STDOUT_FILENO};
    int error = open_streams(command_run, &options) ? 0 : errno;
    g_autoptr(GPtrArray) environment = environment_create_for_run(run, command_run->report_path);
    options.environment = environment;
    if (!error)
        error = process_start(&command_run->process, &options);
    if (options.stdin_fd >= 0)
        close(options.stdin_fd);
    if (options.stdout_fd != STDOUT_FILENO)
        close(options.stdout_fd);
    if (!error)
        return;
    /* The message causes only E2BIG, through headers that are too large for the environment. */
    g_autofree char *reason = program_report_start_error(command->program, error);
    finish_run(command_run,
               &(warren_result){.size = sizeof(warren_result),
                                .verdict = error == E2BIG ? WARREN_FAILED : WARREN_LATER,
                                .reason = reason});
}

void command_release(struct command *command)
{
    g_clear_pointer(&command->runs, g_hash_table_unref);
    passthrough_close_all(&command->passthroughs);
}
