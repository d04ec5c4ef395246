#include "subcommands.h"

const struct subcommand *const subcommands[] = {
    &listen_command,      &send_command,    &run_command,    &status_command,
    &pause_command,       &resume_command,  &reload_command, &test_command,
    &declare_command,     &peek_command,    &queues_command, &failed_command,
    &credentials_command, &plugins_command, &ui_command,     nullptr,
};
