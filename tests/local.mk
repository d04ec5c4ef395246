# ---- Tests that need no broker; `./dev test` runs these and all the others ----

EXTRA_DIST += tests/conftest.py tests/e2e tests/fault_injection tests/fuzz/words tests/plugins \
	tests/support
EXTRA_DIST += tests/fixtures/0.1.0/node-red
EXTRA_DIST += tests/fixtures/0.1.0/examples tests/fixtures/0.1.0/include
EXTRA_DIST += tests/fixtures/0.1.0/state tests/fixtures/0.1.0/write_state.py
EXTRA_DIST += tests/fixtures/0.1.0/parked.json tests/fixtures/0.1.0/write_parked.py

check_PROGRAMS = tests/units
TESTS = tests/units
tests_units_SOURCES = \
	tests/unit/abi_test.c \
	tests/unit/broker_error_test.c \
	tests/unit/ack_batcher_test.c \
	tests/unit/codec_test.c \
	tests/unit/confirm_tracker_test.c \
	tests/unit/newer_broker_test.c \
	tests/unit/poller_test.c \
	tests/unit/prefetch_controller_test.c \
	tests/unit/prefetch_estimator_test.c \
	tests/unit/scheduler_test.c \
	tests/unit/settings_test.c \
	tests/unit/stall_detector_test.c \
	tests/unit/step_reporter_test.c \
	tests/unit/suite.c \
	tests/unit/suite.h \
	tests/unit/text_test.c
tests_units_CPPFLAGS = $(rabbitmq_so_CPPFLAGS)
tests_units_LDADD = $(rabbitmq_libs) $(CUNIT_LIBS)

EXTRA_PROGRAMS += tests/fuzz/frames tests/fuzz/headers tests/fuzz/settings tests/fuzz/json \
	tests/fuzz/bodies tests/fuzz/results
tests_fuzz_frames_SOURCES = tests/fuzz/frames.c tests/fuzz/target.h
tests_fuzz_frames_CPPFLAGS = $(rabbitmq_so_CPPFLAGS)
tests_fuzz_frames_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_frames_LDADD = $(rabbitmq_libs)
tests_fuzz_headers_SOURCES = tests/fuzz/headers.c tests/fuzz/target.h
tests_fuzz_headers_CPPFLAGS = $(rabbitmq_so_CPPFLAGS)
tests_fuzz_headers_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_headers_LDADD = $(rabbitmq_libs)
tests_fuzz_settings_SOURCES = tests/fuzz/settings.c tests/fuzz/target.h
tests_fuzz_settings_CPPFLAGS = $(rabbitmq_so_CPPFLAGS)
tests_fuzz_settings_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_settings_LDADD = $(rabbitmq_libs)
tests_fuzz_bodies_SOURCES = tests/fuzz/bodies.c tests/fuzz/target.h
tests_fuzz_bodies_CPPFLAGS = $(warren_CPPFLAGS)
tests_fuzz_bodies_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_bodies_LDADD = $(command_libs)
tests_fuzz_results_SOURCES = tests/fuzz/results.c tests/fuzz/target.h
tests_fuzz_results_CPPFLAGS = $(warren_CPPFLAGS)
tests_fuzz_results_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_results_LDADD = $(command_libs)
tests_fuzz_json_SOURCES = tests/fuzz/json.c tests/fuzz/target.h
tests_fuzz_json_CPPFLAGS = $(warren_CPPFLAGS)
tests_fuzz_json_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_json_LDADD = $(command_libs)
