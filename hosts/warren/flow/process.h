/* A workflow's program, and one process of it on the main loop. */
#pragma once

#include "flow_config.h"
#include "value.h"

struct program {
    char *path;
    char **arguments; /* borrowed from the flow_config */
    const char *directory, *subject;
    GPtrArray *environment;
    char *fault; /* cause of the last host-side failure, or null; never quotes a message */
};

/* Returns false, after logging the cause, if the program is not found or not executable. Release
 * `program` even on failure. */
bool program_init(struct program *program, const struct flow_config *config);
void program_release(struct program *program);
void program_set_fault(struct program *program, const char *fault);
/* Sets the fault for `error`, an errno value from starting a process, and returns a copy of it. */
char *program_report_start_error(struct program *program, int error);

/* Receives the final `result` of `run`; its `messages` or `reply` are the workflow's output. */
typedef void run_ended_fn(void *context, warren_run *run, const warren_result *result);

/* A plugin that was built against an earlier plugin.h has no `run->flags`. */
static inline bool are_replies_disabled(const warren_run *run)
{
    return run->size > offsetof(warren_run, flags) && (run->flags & WARREN_RUN_NO_REPLY);
}

static inline bool is_reply_expected(const warren_run *run, uint64_t index)
{
    return !are_replies_disabled(run) &&
           fields_get_bytes(run->messages[index]->properties, "reply-to").size > 0;
}

struct pipe_end {
    int fd;
    guint watch;
    GString *text;
};

struct process {
    struct program *program;
    /* Either callback may release the process. `on_output` is optional, and may consume
     * `out.text`. */
    void (*on_output)(struct process *process);
    void (*on_end)(struct process *process);

    pid_t pid;
    struct pipe_end out, err; /* only the tail of stderr is kept */
    guint exit_watch, kill_timer;
    bool exited, expired, overflowed;
    size_t discarded_size; /* stdout bytes dropped because memory ran out */
    int status;
};

struct process_options {
    GPtrArray *environment;  /* added to the program's; may be null */
    int stdin_fd, stdout_fd; /* the caller keeps ownership of both */
    bool captures_stdout;    /* stdout goes to `process.out`, and `stdout_fd` is unused */
};

/* Set `program`, `on_output` and `on_end` first. Returns 0 or an errno value. Release `process`
 * even on failure. */
int process_start(struct process *process, const struct process_options *options);
/* Sends SIGTERM to the process group, and SIGKILL after KILL_DELAY_MS. May call `on_end`. */
void process_expire(struct process *process);
/* Kills the process group if the process has not ended. */
void process_release(struct process *process);

/* After `on_end`: returns the exit code, or -1 if the process was killed, expired or lost
 * output. */
int process_get_exit_code(const struct process *process);
/* After `on_end`: returns an allocated description of how the process ended. */
char *process_describe_exit(const struct process *process);
/* After `on_end`: returns true if the output was within the limit, but an allocation for it
 * failed. */
bool process_ran_out_of_memory(const struct process *process);
