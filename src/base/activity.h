/* What each thread is doing, so that the watchdog can tell a hang from a wait, and name it. An
 * activity lasts until the thread's next, or its end. `verb` is a literal such as "making", and
 * `object` is copied. */
#ifndef PRONG_BASE_ACTIVITY_H
#define PRONG_BASE_ACTIVITY_H

#include <stdbool.h>
#include <stddef.h>

/* For a program with a watchdog, before it starts any worker. Until then the calls below do
 * nothing, so libprong keeps no list of threads. */
void activity_enable(void);

/* Something short, such as one image. It hangs if it lasts for the timeout. */
void activity_short(const char *verb, const char *object);

/* Something of any length, such as a scan, or polling for others. It hangs if the thread neither
 * runs nor has anyone call `stop_check` for the timeout, as when a system call does not return. */
void activity_long(const char *verb, const char *object);

/* Something short that needs the other ranks. It hangs as a long activity does, or else after twice
 * the timeout, by when a rank that is at fault has been named. */
void activity_collective(const char *verb, const char *object);

/* Waiting for another thread, which is never a hang. A thread starts as idle. */
void activity_idle(void);

/* For one thread to call regularly. Returns true, with a description, if an activity hangs. */
bool activity_find_hang(double seconds_passed, double timeout, char *text, size_t size);

#endif
