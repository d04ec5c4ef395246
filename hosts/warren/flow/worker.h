/* Runs a workflow as one long-lived process that reads messages and writes verdicts as JSON Lines.
 * Up to `concurrency` runs are in flight, and more while the answers have low latency. If the
 * process exits, hangs or violates the protocol, it is replaced, and the messages in flight are
 * retried one at a time; so only a message that causes the failure in isolation consumes an
 * attempt. */
#pragma once

#include "printer.h"
#include "process.h"

struct worker {
    struct process process; /* its pid is 0 until a run needs it */
    const struct flow_config *config;
    run_ended_fn *on_run_ended;
    void *context;
    struct printer *printer;
    GHashTable *logged_keys; /* unknown answer keys that have been logged */

    int stdin_fd; /* write end of the worker's stdin */
    guint stdin_watch;
    GString *stdin_buffer;
    size_t write_offset;         /* in `stdin_buffer`; the bytes before it are written */
    uint64_t total_written_size; /* bytes written to the current process */
    size_t scan_offset;          /* `process.out.text` has no LF before this offset */

    int64_t last_id;
    GHashTable *pending_requests; /* maps an id to its unanswered worker_request */
    GQueue runs;                  /* worker_run objects in flight, oldest first */
    guint handed_on_count;        /* `runs` that no longer count against `concurrency` */
    guint max_handed_on;          /* adaptive limit for `handed_on_count` */
};

void worker_init(struct worker *worker, struct program *program, const struct flow_config *config);
/* Closes the worker's stdin, waits up to EXIT_TIMEOUT_MS for an idle worker to exit, then kills it.
 * Does not call `on_run_ended`. */
void worker_release(struct worker *worker);

/* Queues the requests for `run`. The run ends exactly once, possibly before this returns: through
 * `printer` if it has printed, otherwise through `on_run_ended`. */
void worker_start(struct worker *worker, warren_run *run);
/* Writes the queued requests in one write(). Call it after the input's dispatch. */
void worker_flush(struct worker *worker);
void worker_expire(struct worker *worker, warren_run *run);
