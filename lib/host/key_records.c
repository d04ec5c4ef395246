#include "key_records.h"

/* The keys that are checked for expiry for each new one. This replaces an index on `recorded_at`,
 * and at a steady rate leaves about one expired key for every seven that are valid. */
enum { SWEEP_FACTOR = 4 };

struct key_digest {
    int64_t high, low;
};

static struct key_digest digest_key(warren_bytes key)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    int64_t words[4];
    g_checksum_update(checksum, (const guchar *)key.data, (gssize)key.size);
    g_checksum_get_digest(checksum, (guint8 *)words, &(gsize){sizeof words});
    return (struct key_digest){.high = GINT64_FROM_BE(words[0]), .low = GINT64_FROM_BE(words[1])};
}

static int64_t get_time(void)
{
    return g_get_real_time() / 1000;
}

bool keys_find(struct database *database, int64_t flow, warren_bytes key, int64_t window)
{
    struct key_digest digest = digest_key(key);
    return database_run(
        database, "SELECT 1 FROM keys WHERE flow = ? AND high = ? AND low = ? AND recorded_at > ?",
        "iiii", flow, digest.high, digest.low, get_time() - window);
}

static void delete_expired(struct database *database, int64_t flow, int64_t row_count,
                           int64_t expiry_time, int64_t *cursor)
{
    int64_t end = database_run(
        database,
        "SELECT high FROM keys WHERE flow = ? AND high >= ? ORDER BY high LIMIT 1 OFFSET ?", "iii",
        flow, *cursor, row_count);
    database_run(database,
                 "DELETE FROM keys WHERE flow = ? AND high BETWEEN ? AND ? AND recorded_at <= ?",
                 "iiii", flow, *cursor, end ? end : INT64_MAX, expiry_time);
    *cursor = end ? end : INT64_MIN;
}

void keys_record(struct database *database, int64_t flow, const warren_bytes *keys, uint64_t count,
                 int64_t window, int64_t *cursor)
{
    int64_t now = get_time();
    for (uint64_t i = 0; i < count; i++) {
        struct key_digest digest = digest_key(keys[i]);
        database_run(database, "REPLACE INTO keys VALUES (?, ?, ?, ?)", "iiii", flow, digest.high,
                     digest.low, now);
        /* A random start, so that short-lived processes cover the whole table. */
        *cursor = *cursor ? *cursor : digest.high;
    }
    delete_expired(database, flow, (int64_t)count * SWEEP_FACTOR, now - window, cursor);
}
