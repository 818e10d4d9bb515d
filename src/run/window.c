#include "src/run/window.h"

#include "io/output/cursors.h"
#include "io/output/folder.h"
#include "io/output/segment.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/stop.h"
#include "src/engine/trace.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

/* Looks at the cursors take at most a small share of the time, however many ranks have one. */
static const double min_rest = 0.025, max_rest = 1, rest_for_each_second_looking = 200;

static const double quiet_seconds = 3;

/* A cursor that is being replaced may be unreadable for a moment on NFS. That must not look like a
 * rank that has gone back to its start. */
static int look_at_consumer(struct window *window, int index, struct prong_error *err)
{
    struct consumer now, *known = &window->consumers[index];
    if (consumer_read(&now, window->folder, window->settings->consumers[index], err) < 0)
        return -1;
    if (now.ranks_seen >= known->ranks_seen ||
        (now.ranks_seen &&
         (now.world_size != known->world_size || now.global_batch != known->global_batch)))
        *known = now;
    known->is_released = now.is_released;
    return 0;
}

static int look_at_consumers(struct window *window, struct prong_error *err)
{
    const struct schedule *schedule = &window->schedule;
    int64_t segments = schedule_segments(schedule), step_end = 0;
    /* With no window, what was staged and is gone now has been taken away by the user. */
    window->first = window->schedule.window ? segments : window->staged;
    window->end = segments;
    if (!window->schedule.window)
        return 0;
    double start = clock_now();
    for (int i = 0; i < window->settings->consumer_count; i++) {
        if (look_at_consumer(window, i, err) < 0)
            return -1;
        struct consumer consumer = window->consumers[i];
        int64_t first = schedule_segment_at(schedule, consumer.position);
        if (consumer.is_released || first > window->first)
            continue;
        /* A step may be larger than the window, and the slowest must be able to finish it. */
        int64_t end = schedule_segment_at(schedule, MAX(consumer.until, 1) - 1) + 1;
        step_end = first < window->first ? end : MAX(step_end, end);
        window->first = first;
    }
    window->end = MIN(MAX(window->first + window->schedule.window, step_end), segments);
    double now = clock_now();
    window->next_look =
        now + CLAMP((now - start) * rest_for_each_second_looking, min_rest, max_rest);
    return 0;
}

/* Removes the segments before `end`, and the folders that this leaves empty. */
static int sweep(struct window *window, int64_t end, struct prong_error *err)
{
    for (; window->swept < end; window->swept++) {
        char path[PATH_MAX];
        struct segment_location place = schedule_locate(&window->schedule, window->swept);
        if (segment_path(path, window->folder, place, err) < 0)
            return -1;
        if (unlink(path) < 0 && errno != ENOENT)
            return fail_errno(err, "remove", path);
        segment_discard(window->folder, place);
        if (place.index == schedule_epoch_segments(&window->schedule) - 1)
            rmdir(dirname(path));
    }
    return 0;
}

void window_end_wait(struct window *window)
{
    if (window->waiting_since == 0)
        return;
    trace_note(TRACE_WAIT_FOR_TRAINERS, window->waiting_since, 0, NULL);
    window->waiting_seconds += clock_now() - window->waiting_since;
    window->waiting_since = 0;
}

/* Waiting for a trainer that never comes looks like a hang in a log. */
static void name_absentees(struct window *window)
{
    for (int i = 0; i < window->settings->consumer_count; i++)
        if (!window->consumers[i].world_size && !window->consumers[i].is_released)
            log_info(window->log,
                     "waiting for consumer %s, which has not started; see prong status %s",
                     window->settings->consumers[i], window->folder);
    window->has_named_absentees = true;
}

static void report_state(struct window *window, bool is_waiting)
{
    double now = clock_now();
    window->busy_seconds += is_waiting ? 0 : now - window->last_poll;
    window->last_poll = now;
    if (!is_waiting)
        window_end_wait(window);
    else if (window->waiting_since == 0)
        window->waiting_since = now;
    else if (!window->has_named_absentees && now - window->waiting_since > quiet_seconds)
        name_absentees(window);
    double samples = (double)(window->earlier_samples + window->pass_samples);
    heartbeat_set(window->heartbeat, is_waiting ? RUNTIME_WAITING : RUNTIME_RUNNING,
                  window->busy_seconds > 0 ? samples / window->busy_seconds : 0);
}

static int await_pass(struct window *window, struct buffer *skipped, int64_t *segment,
                      struct prong_error *err)
{
    int64_t segments = schedule_segments(&window->schedule);
    window->earlier_samples += window->pass_samples;
    window->pass_samples = 0;
    if (output_find_published(window->folder, &window->schedule, skipped, err) < 0)
        return -1;
    for (;;) {
        int64_t swept = window->swept;
        if (look_at_consumers(window, err) < 0 ||
            (window->schedule.window && sweep(window, window->first, err) < 0))
            return -1;
        memset(skipped->data + swept, false, (size_t)(window->swept - swept));
        window->swept = window->first;
        const uint8_t *missing =
            memchr(skipped->data + window->first, false, (size_t)(window->end - window->first));
        if (missing) {
            *segment = missing - skipped->data;
            for (int64_t passed = 0; passed < window->first; passed++)
                if (!skipped->data[passed])
                    skipped->data[passed] = SEGMENT_SKIPPED;
            window->last_poll = clock_now();
            return 1;
        }
        if (!window->schedule.window || window->first == segments)
            return 0;
        if (stop_check(err) < 0)
            return -1;
        report_state(window, true);
        clock_sleep(MAX(window->next_look - clock_now(), 0));
    }
}

int window_await_pass(struct window *window, struct buffer *skipped, int64_t *segment,
                      struct prong_error *err)
{
    double earlier = window->waiting_seconds;
    int result = await_pass(window, skipped, segment, err);
    window_end_wait(window);
    window->seconds_between_passes += window->waiting_seconds - earlier;
    return result;
}

int window_poll(struct window *window, struct pass_state pass, struct prong_error *err)
{
    window->pass_samples = pass.samples;
    report_state(window,
                 window->schedule.window && pass.is_idle && pass.unpublished >= window->end);
    if (!window->schedule.window || clock_now() < window->next_look)
        return 0;
    if (look_at_consumers(window, err) < 0)
        return -1;
    if (window->first < window->swept || window->first > pass.unpublished)
        return 1;
    return sweep(window, window->first, err);
}
