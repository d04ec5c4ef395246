/* Starts a process in its own process group. It is killed when this process dies. */
#pragma once

#include <sys/types.h>

struct spawn_options {
    const char *program;
    char *const *arguments, *const *environment;
    const char *directory; /* may be null */
    int streams[3];        /* stdin, stdout and stderr */
};

/* Raises the soft limit on descriptors to the hard one. Children get the original limit, since a
 * program that uses select() depends on it. */
void raise_descriptor_limit(void);
/* Returns the child's process id, or -1 with errno set. */
pid_t spawn_process(const struct spawn_options *options);
