/* A test registers itself, under the name of its file. */
#pragma once

#include <CUnit/CUnit.h>
#include <stddef.h>
#include <stdint.h>

/* The broker's URL, for the tests that need one. */
extern const char *broker_url;

void register_test(const char *file, const char *name, void (*test)(void), bool needs_broker);

#define DEFINE_TEST(name, needs_broker)                                                            \
    static void name(void);                                                                        \
    [[gnu::constructor]] static void register_##name(void)                                         \
    {                                                                                              \
        register_test(__FILE__, #name, name, needs_broker);                                        \
    }                                                                                              \
    static void name(void)

#define TEST(name) DEFINE_TEST(name, false)
#define BROKER_TEST(name) DEFINE_TEST(name, true)

/* Ends the test if it does not hold. */
#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)

static inline void check(bool holds, const char *text, const char *file, unsigned line)
{
    CU_assertImplementation(holds, line, text, file, "", CU_TRUE);
    if (!holds)
        unreachable();
}

/* Seeded, so that a failure is reproducible. A failure's report names the last seed. */
void set_random_seed(uint64_t seed);
uint32_t get_random_below(uint32_t bound);
