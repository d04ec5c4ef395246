#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dialogs.h"
#include "settings.h"
#include "suite.h"

/* Reads the setting `name` of an output in a child process, and returns its wait status. */
static int read_setting_in_child(const char *name)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        struct settings settings;
        warren_config config = {.size = sizeof config, .role = WARREN_OUTPUT};
        close(STDERR_FILENO);
        settings_load(&settings, dialogs_describe, &config, &(warren_host){}, true);
        _exit(settings_get_number(&settings, name) != 0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

TEST(setting_of_other_role_reads_as_absent)
{
    CHECK(read_setting_in_child("attempts") == 0);
}

#ifdef WARREN_ASSERTIONS
TEST(misspelt_setting_name_fails_assertion)
{
    int status = read_setting_in_child("atempts");
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}
#endif
