/* Copies a command's stdout to this process's stdout through a dedicated pipe. A write error then
 * never reaches the command, and the printer knows which bytes the run must wait for. */
#pragma once

#include "printer.h"

struct passthrough;

/* Returns null and sets errno on failure. The caller closes `*write_fd`. The passthrough stays in
 * `list` until it frees itself, once it is detached and its pipe is at EOF. */
struct passthrough *passthrough_open(struct printer *printer, GQueue *list, int *write_fd);
/* Returns how long a full stdout queue has blocked the command since the last call. */
usec passthrough_take_blocked_time(struct passthrough *passthrough);
/* Call it after the command has exited: prints the bytes that remain in the pipe. Output of
 * background processes still passes through. Returns true if anything was printed. */
bool passthrough_detach(struct passthrough *passthrough);
/* Waits up to CLOSE_TIMEOUT for background processes to close their pipes, then frees every
 * passthrough in `list`. */
void passthrough_close_all(GQueue *list);
