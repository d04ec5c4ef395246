/* Values as users type them, and as they are shown. */
#include "parse.h"
#include "suite.h"
#include "template.h"
#include "value.h"

TEST(duration_requires_unambiguous_unit)
{
    static const struct {
        const char *text;
        usec value; /* -1 if it is refused */
    } cases[] = {{"500ms", 500 * MILLISECOND},
                 {"1.5s", 1500 * MILLISECOND},
                 {"0.3S", 300 * MILLISECOND},
                 {"1h 30m", 90 * MINUTE},
                 {"5 min", 5 * MINUTE},
                 {"0", 0},
                 {"30", -1},
                 {"1M", -1},
                 {"1m30", -1},
                 {"-1s", -1},
                 {"1,5s", -1},
                 {"", -1},
                 {"99999999999999999999d", -1}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        usec value = -1;
        CHECK(parse_duration(cases[i].text, 0, &value) == (cases[i].value >= 0));
        CHECK(value == cases[i].value);
    }
}

TEST(time_requires_zone_and_valid_date)
{
    int64_t seconds;
    CHECK(parse_time("2030-01-31T12:00:00Z", &seconds) && seconds == 1896091200);
    CHECK(parse_time("2030-01-31 06:30:00.25-05:30", &seconds) && seconds == 1896091200);
    CHECK(!parse_time("2030-01-31T12:00:00", &seconds));
    CHECK(!parse_time("2030-02-31T12:00:00Z", &seconds));
}

TEST(numbers_are_formatted_with_fewest_exact_digits)
{
    char buffer[SCALAR_TEXT_SIZE];
    CHECK(bytes_equal_string(
        value_to_text(&(warren_value){WARREN_DECIMAL, 2, .as.natural = 110}, buffer), "1.10"));
    CHECK(bytes_equal_string(
        value_to_text(&(warren_value){WARREN_DECIMAL, 3, .as.natural = 5}, buffer), "0.005"));
    CHECK(bytes_equal_string(value_to_text(&(warren_value){WARREN_FLOAT64, .as.real = 0.1}, buffer),
                             "0.1"));
    CHECK(bytes_equal_string(
        value_to_text(&(warren_value){WARREN_FLOAT32, .as.real = 0.1F}, buffer), "0.1"));
}

TEST(variable_value_is_not_expanded_again)
{
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    warren_field header = make_field("h", value_from_text(bytes_from_string("${type}")));
    warren_message message = {.headers = {&header, 1}};
    struct error error;
    warren_value value;
    struct variable_scope scope = {.message = &message, .arena = &arena};
    CHECK(template_expand(bytes_from_string("$5 $${x} ${header.h}$"), &scope, &value, &error));
    CHECK(bytes_equal_string(value.as.bytes, "$5 ${x} ${type}$"));
    CHECK(!template_expand(bytes_from_string("${type}"), &scope, &value, &error));
}

static unsigned describe_count;

static const char *describe_one_field(uint32_t index)
{
    describe_count += index == 0;
    return index ? nullptr
                 : "<dialog label='D'><field name='f' role='input'><help>h</help></field></dialog>";
}

TEST(descriptor_is_parsed_once_per_role_and_cached)
{
    struct error error;
    for (int round = 0; round < 3; round++)
        for (uint32_t role = WARREN_INPUT; role <= WARREN_OUTPUT; role++) {
            [[gnu::cleanup(descriptor_release)]] struct descriptor descriptor;
            CHECK(descriptor_load(&descriptor, describe_one_field, role, &error));
            CHECK((descriptor_find_setting(&descriptor, "f") != nullptr) == (role == WARREN_INPUT));
        }
    CHECK(describe_count == 2);
}
