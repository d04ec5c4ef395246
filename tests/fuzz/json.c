/* Fuzzes the input of `warren send --json`: each parsed message must survive a JSON round trip. */
#include "macros.h"
#include "message_json.h"
#include "record_reader.h"
#include "target.h"

static json_t *round_trip_message(const json_t *json)
{
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    warren_message message;
    return message_from_json(json, &arena, &message, nullptr) ? message_to_json(&message) : nullptr;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct record_reader reader;
    record_reader_init(&reader, RECORD_JSON, -1);
    buffer_append(&reader.bytes, data, size);
    reader.at_eof = true;
    for (warren_bytes record; record_reader_peek(&reader, &record);
         record_reader_advance(&reader)) {
        json_auto_t *first = round_trip_message(reader.json);
        json_auto_t *second = round_trip_message(first);
        REQUIRE(!first || json_equal(first, second));
    }
    record_reader_release(&reader);
    return 0;
}
