# ---- What every input needs ----

noinst_LIBRARIES += libscheduler.a
scheduler_includes = -iquote $(srcdir)/plugin/scheduler $(runtime_includes)
libscheduler_a_CPPFLAGS = $(AM_CPPFLAGS) $(scheduler_includes)
libscheduler_a_SOURCES = \
	plugin/scheduler/execution_config.c \
	plugin/scheduler/execution_config.h \
	plugin/scheduler/job.h \
	plugin/scheduler/key_queues.c \
	plugin/scheduler/key_queues.h \
	plugin/scheduler/prefetch_estimator.c \
	plugin/scheduler/prefetch_estimator.h \
	plugin/scheduler/running_keys.c \
	plugin/scheduler/running_keys.h \
	plugin/scheduler/scheduler.c \
	plugin/scheduler/scheduler.h \
	plugin/scheduler/stall_detector.c \
	plugin/scheduler/stall_detector.h \
	plugin/scheduler/task.c \
	plugin/scheduler/task.h \
	plugin/scheduler/work_queue.c \
	plugin/scheduler/work_queue.h \
	plugin/scheduler/work_queue_deduplication.c \
	plugin/scheduler/work_queue_dispatch.c \
	plugin/scheduler/work_queue_private.h \
	plugin/scheduler/work_queue_results.c \
	plugin/scheduler/work_queue_snapshot.h
