/* The subcommands, which the files *_command*.c define. */
#pragma once

#include "options.h"

#define PURPOSE "connects workflows to RabbitMQ, and loses no message on the way"
#define EXIT_STATUSES                                                                              \
    "The exit status is 0 for success, 1 for a failure, and 2 for wrong usage or settings."

extern const struct subcommand listen_command, run_command, send_command, test_command,
    declare_command, peek_command, queues_command, failed_command, credentials_command,
    plugins_command, ui_command, status_command, pause_command, resume_command, reload_command;
/* All subcommands; null-terminated. */
extern const struct subcommand *const subcommands[];
