/* The warren command: the reference host of the plugin ABI. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "name_suggestion.h"
#include "spawn.h"
#include "subcommands.h"

static void print_overview(FILE *stream)
{
    fputs("warren " PURPOSE ".\n\n", stream);
    for (size_t i = 0; subcommands[i]; i++)
        fprintf(stream, "  warren %s %s\n", subcommands[i]->name, subcommands[i]->synopsis);
    fputs("\nwarren COMMAND --help lists a command's options and settings.\n" EXIT_STATUSES "\n",
          stream);
}

/* Otherwise a file opened later would get a closed stream's descriptor, and receive its output. */
static void reserve_closed_streams(void)
{
    for (int fd = 0; fd <= 2; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd == 0 ? O_WRONLY : O_RDONLY) < 0)
            exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    reserve_closed_streams();
    raise_descriptor_limit();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, every command would seem to have succeeded */

    const char *name = argc > 1 ? argv[1] : "";
    struct name_suggestion suggestion = {.typed = name};
    for (size_t i = 0; subcommands[i]; i++) {
        if (strcmp(name, subcommands[i]->name) == 0) {
            int status = subcommand_invoke(subcommands[i], argc - 1, argv + 1);
            log_flush();
            return status;
        }
        name_suggestion_consider(&suggestion, subcommands[i]->name);
    }
    if (strcmp(name, "--version") == 0) {
        puts("warren " PACKAGE_VERSION);
        return finish_output(EXIT_SUCCESS);
    }
    if (g_strv_contains((const char *const[]){"--help", "-h", "help", nullptr}, name)) {
        print_overview(stdout);
        return finish_output(EXIT_SUCCESS);
    }
    if (suggestion.best)
        return log_usage_error("there is no command \"%s\"; did you mean %s?", name,
                               suggestion.best);
    print_overview(stderr);
    return EXIT_USAGE;
}
