/*
 * Names a gap between two durable steps. In a test build, WEIR_CRASH_AT=name or name:N kills the process, as kill -9
 * would, the first or Nth time that it gets there. With WEIR_CRASH_PAUSES set, it waits for SIGCONT instead, so that a
 * test can act in the gap. A release build compiles the name away.
 */
#pragma once

#ifdef WEIR_TEST_BUILD
void crash_point_reached(const char *name);
#define CRASH_POINT(name) crash_point_reached(name)
#else
#define CRASH_POINT(name) ((void)0)
#endif
