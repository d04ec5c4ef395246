#include "prompt.h"

#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "log.h"
#include "secret_file.h"

enum { MAX_LINE_SIZE = 4096 }; /* the line limit of a terminal in canonical mode */

static struct termios original_termios;

bool prompt_confirm(const char *prompt)
{
    char answer[16] = "";
    fprintf(stderr, "%s [y/N] ", prompt);
    if (!fgets(answer, sizeof answer, stdin))
        return false;
    g_strstrip(answer);
    return g_ascii_strcasecmp(answer, "y") == 0 || g_ascii_strcasecmp(answer, "yes") == 0;
}

static void restore_terminal_and_raise(int signal_number)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &original_termios);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

bool prompt_secret(const char *prompt, struct arena *arena, warren_bytes *secret)
{
    char *line = arena_alloc(arena, MAX_LINE_SIZE, 1);
    if (!line || tcgetattr(STDIN_FILENO, &original_termios) < 0)
        return false;
    struct termios no_echo = original_termios;
    no_echo.c_lflag = (no_echo.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    signal(SIGINT, restore_terminal_and_raise);
    signal(SIGTERM, restore_terminal_and_raise);
    tcsetattr(STDIN_FILENO, TCSANOW, &no_echo);
    fputs(prompt, stderr);
    ssize_t size = read(STDIN_FILENO, line, MAX_LINE_SIZE);
    tcsetattr(STDIN_FILENO, TCSANOW, &original_termios);
    *secret = secret_as_typed((warren_bytes){.data = line, .size = (uint64_t)MAX(size, 0)});
    return size > 0;
}
