/* Text files that the build embeds in a binary, with tools/embed-files. */
#pragma once

/* A table of them is in the order in which they were given, and ends with an empty entry. */
struct embedded_file {
    const char *name, *text;
};
