/* File access in the console's directory. Only regular files directly in it are read or written: a
 * name has no slash, and no symbolic link is followed. */
#pragma once

#include <sys/types.h>

#include "flow_names.h"
#include "value.h"

struct flow_directory_file {
    char *path;
    struct arena arena;
    warren_bytes content; /* data is null if there is no such file */
    char *version;        /* a keyed hash of `content`; "" if there is no such file */
    mode_t mode;
};

/* A missing file is not an error. The caller must release `file` even on failure. */
bool flow_directory_read(const char *directory, const char *name, struct flow_directory_file *file,
                         GError **error);
void flow_directory_file_release(struct flow_directory_file *file);

/* Replaces or creates `file` atomically and durably. Fails if it has changed since it was read. */
bool flow_directory_write(const struct flow_directory_file *file, warren_bytes content, mode_t mode,
                          GError **error);
