# ---- The benchmark ----

EXTRA_PROGRAMS = bench/abi bench/baseline_raw bench/baseline_rabbitmq_c
bench_workload = bench/workload.c bench/workload.h
bench_client = $(bench_workload) bench/client.c bench/client.h
bench_abi_SOURCES = bench/abi.c $(bench_workload)
bench_abi_CPPFLAGS = $(AM_CPPFLAGS) $(base_includes)
bench_baseline_raw_SOURCES = bench/baseline_raw.c $(bench_client)
bench_baseline_raw_CPPFLAGS = $(librabbitmq_amqp_a_CPPFLAGS)
bench_baseline_raw_LDADD = $(RABBITMQ_LIBS)
bench_baseline_rabbitmq_c_SOURCES = bench/baseline_rabbitmq_c.c $(bench_client)
bench_baseline_rabbitmq_c_CPPFLAGS = $(bench_baseline_raw_CPPFLAGS)
bench_baseline_rabbitmq_c_LDADD = $(RABBITMQ_LIBS)
CLEANFILES += $(EXTRA_PROGRAMS)
EXTRA_DIST += bench/amqplib.js bench/harness.py bench/inputs.py bench/main.py bench/node-red.js \
	bench/noop_worker.py bench/results.py bench/splitting_worker.py bench/targets.py \
	bench/timing.py bench/webhook.js bench/workflows.py
