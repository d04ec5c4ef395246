#include "abi.h"

#include <string.h>

#include "macros.h"

static size_t get_common_size(size_t local_size, const void *foreign)
{
    uint32_t foreign_size;
    memcpy(&foreign_size, foreign, sizeof foreign_size);
    return MIN(local_size, foreign_size);
}

void abi_read(void *local, size_t local_size, const void *foreign)
{
    memset(local, 0, local_size);
    memcpy(local, foreign, get_common_size(local_size, foreign));
}

void abi_write(void *foreign, const void *local, size_t local_size)
{
    size_t size = get_common_size(local_size, foreign), start = sizeof(uint32_t);
    if (size > start)
        memcpy((char *)foreign + start, (const char *)local + start, size - start);
}

void host_read_extension(const warren_host *host, const char *id, void *table, size_t table_size)
{
    const void *foreign = host->get_extension ? host->get_extension(host->context, id) : nullptr;
    if (foreign)
        abi_read(table, table_size, foreign);
    else
        memset(table, 0, table_size);
}
