/* Reads secrets so that no copy is left outside the caller's arena. */
#pragma once

#include "value.h"

enum { MAX_SECRET_FILE_SIZE = 64 << 20 };

/* These read to the end of the file. On failure they return false with `errno` set. */
bool read_secret_fd(int fd, struct arena *arena, warren_bytes *content);
bool read_secret_file(const char *path, struct arena *arena, warren_bytes *content);
/* Returns `content` without a leading byte-order mark and the trailing line ends that editors and
 * echo add. */
warren_bytes secret_as_typed(warren_bytes content);
