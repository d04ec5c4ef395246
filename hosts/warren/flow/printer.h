/* Prints a flow's messages or results to stdout, and finishes each run only after the reader has
 * read its bytes. Lines are batched into few writes. If stdout fails, the unread runs get
 * WARREN_LATER and the input is stopped. Bytes that a reader has buffered when it exits cannot be
 * recovered, so runs are printed one at a time at first, and ahead of the reader only while it
 * reads with low latency. */
#pragma once

#include "connector_instance.h"

#define STDOUT_STALL_CAUSE "the reader of stdout has stopped reading"

struct printer {
    struct connector_instance *input;
    bool json, terminal;
    bool has_reader;                  /* if false, a byte counts as read once written */
    bool broken;                      /* stdout has failed permanently */
    bool stalled;                     /* work has waited for the reader for STDIO_STALL_TIMEOUT */
    bool stopping;                    /* a stall now counts as a failure */
    GString *lines;                   /* not yet written */
    uint64_t end_offset, read_offset; /* stdout offsets of the last write and of the reader */

    GArray *runs;          /* the runs that wait for the reader, oldest first */
    guint flushed_count;   /* leading `runs` whose bytes have left `lines` */
    guint handed_on_count; /* leading `runs` that do not count against concurrency */
    guint max_handed_on;
    guint peak_count; /* recent maximum of `runs->len`: the input can deliver this many ahead */
    uint64_t done_count;
    guint blocked_count; /* commands whose stdout is not being read, since the queue is full */

    GList link; /* in the list of waiting printers; `data` is null while it is not in it */
    usec wait_start;
};

/* Returns false after logging the cause. Release `printer` even on failure. */
bool printer_init(struct printer *printer, struct connector_instance *input, bool json);
/* Drops the runs without finishing them. Call it before the input closes. */
void printer_cancel(struct printer *printer);
void printer_release(struct printer *printer);

/* Prints the messages of `run`. Returns the verdict for run_workflow. */
uint32_t printer_add(struct printer *printer, warren_run *run);
/* Queues `bytes` for the next flush. Returns false if out of memory. */
[[nodiscard]] bool printer_append(struct printer *printer, warren_bytes bytes, bool add_newline);
/* The same for `message` as a line: its JSON form, or its body. */
[[nodiscard]] bool printer_append_message(struct printer *printer, const warren_message *message,
                                          bool json);
/* Finishes `run` with a copy of `result` once all that was appended so far has been read. */
void printer_defer_result(struct printer *printer, warren_run *run, const warren_result *result);
/* Writes what was appended, and finishes the runs that have been read. */
void printer_flush(struct printer *printer);
/* Returns true if the unread runs or bytes exceed their limit, so that no further run may be handed
 * on. */
bool printer_is_full(const struct printer *printer);

/* Appends `message` as one line without an LF. With `terminal`, escapes control characters. */
void append_message(GString *out, const warren_message *message, bool json, bool terminal);
