/* Fuzzes the stdout of <run format="json">: each message must survive a round trip through a memo.
 */
#include "result_json.h"
#include "result_message.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct connector_instance input = {.descriptor.properties =
                                           &(struct listed_value){.value = "type"}};
    struct flow_config config = {
        .input = &input, .outputs = {&(struct connector_instance){.name = "a"}}, .output_count = 1};
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    warren_result result = {.verdict = WARREN_DONE};
    result_read_text((warren_bytes){.data = (const char *)data, .size = size}, &config, &arena,
                     &result);
    for (uint64_t i = 0; i < result.message_count; i++) {
        g_autoptr(GString) memo = g_string_new(nullptr);
        REQUIRE(memo_append(memo, &(struct result_message){.message = result.messages[i]}));
        warren_bytes remaining = {.data = memo->str, .size = memo->len};
        struct result_message taken = memo_take_message(&remaining, &arena);
        json_auto_t *before = message_to_json(&result.messages[i]);
        json_auto_t *after = message_to_json(&taken.message);
        REQUIRE(!remaining.size && json_equal(before, after));
    }
    return 0;
}
