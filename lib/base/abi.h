/* Reads and writes the ABI's size-prefixed structs, whose other side may know fewer members or
 * more. */
#pragma once

#include <stddef.h>

#include <warren/plugin.h>

/* Copies `foreign` to `local`, and zeroes the members that lie beyond its `size`. */
void abi_read(void *local, size_t local_size, const void *foreign);
/* Copies the members of `local` that fit the `size` of `foreign`, which is left as it is. */
void abi_write(void *foreign, const void *local, size_t local_size);

/* Copies the host's extension `id` to `table`, or zeroes `table` if the host lacks it. */
void host_read_extension(const warren_host *host, const char *id, void *table, size_t table_size);
