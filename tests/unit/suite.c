/* usage: units        the tests that need no broker; run it in the build directory
 *        units URL    those that need one */
#include "suite.h"

#include <CUnit/Basic.h>
#include <inttypes.h>

static struct {
    const char *file, *name;
    void (*run)(void);
    bool needs_broker;
} tests[128];
static size_t test_count;
static uint64_t last_seed, random_state;

const char *broker_url;

void register_test(const char *file, const char *name, void (*test)(void), bool needs_broker)
{
    tests[test_count].file = strrchr(file, '/') + 1;
    tests[test_count].name = name;
    tests[test_count].run = test;
    tests[test_count++].needs_broker = needs_broker;
}

void set_random_seed(uint64_t seed)
{
    last_seed = random_state = seed;
}

uint32_t get_random_below(uint32_t bound)
{
    random_state = random_state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)((random_state >> 32) * bound >> 32);
}

static void print_seed_on_failure(void)
{
    static unsigned failures;
    if (CU_get_number_of_failures() > failures)
        printf("\nlast seed: %" PRIu64 "\n", last_seed);
    failures = CU_get_number_of_failures();
}

int main(int argc, char **argv)
{
    broker_url = argc > 1 ? argv[1] : nullptr;
    if (CU_initialize_registry() != CUE_SUCCESS)
        return 1;
    for (size_t i = 0; i < test_count; i++) {
        if (tests[i].needs_broker != (broker_url != nullptr))
            continue;
        CU_pSuite suite = CU_get_suite(tests[i].file);
        if (!suite)
            suite = CU_add_suite_with_setup_and_teardown(tests[i].file, nullptr, nullptr, nullptr,
                                                         print_seed_on_failure);
        CU_add_test(suite, tests[i].name, tests[i].run);
    }
    CU_basic_run_tests();
    bool passed = CU_get_number_of_tests_run() > 0 && CU_get_number_of_failures() == 0;
    CU_cleanup_registry();
    return passed ? 0 : 1;
}
