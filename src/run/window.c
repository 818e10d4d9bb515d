#include "src/run/window.h"

#include "io/output/cursors.h"
#include "io/output/folder.h"
#include "io/output/segment.h"
#include "src/base/activity.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/stop.h"
#include "src/engine/trace.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

/* The interval grows with the time that reading the cursors takes, so that it stays a small share
 * however many ranks have one. */
static const double min_interval = 0.025, max_interval = 1, interval_per_second_of_reading = 200;

/* A window that moves quickly is followed more closely, and at a greater cost: the cursors are read
 * several times between two of its moves. */
static const double reads_per_move = 4, min_quick_interval = 0.002,
                    quick_interval_per_second_of_reading = 30;

static const double seconds_before_logging = 3;

/* A cursor that is being replaced may be unreadable for a moment on NFS. That must not look like a
 * rank that has gone back to its start. */
static int read_consumer(struct window *window, int index, struct prong_error *err)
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

static void plan_next_read(struct window *window, double start, bool has_moved)
{
    double now = clock_now(), reading = now - start;
    if (has_moved) {
        window->seconds_per_move = now - window->last_move;
        window->last_move = now;
    }
    double usual = CLAMP(reading * interval_per_second_of_reading, min_interval, max_interval);
    double quick = MAX(window->seconds_per_move, now - window->last_move) / reads_per_move;
    quick = MAX(quick, MAX(min_quick_interval, reading * quick_interval_per_second_of_reading));
    window->next_read = now + MIN(usual, quick);
}

static int follow_consumers(struct window *window, struct prong_error *err)
{
    const struct schedule *schedule = &window->schedule;
    int64_t segments = schedule_segments(schedule), batch_end = 0, earlier_first = window->first;
    /* With no window, a staged segment that is gone was removed by the user, and is not made again
     * in this run. */
    window->first = window->schedule.window ? segments : window->pass_end;
    window->end = segments;
    if (!window->schedule.window)
        return 0;
    double start = clock_now();
    for (int i = 0; i < window->settings->consumer_count; i++) {
        if (read_consumer(window, i, err) < 0)
            return -1;
        struct consumer consumer = window->consumers[i];
        int64_t first = schedule_segment_at(schedule, consumer.position);
        if (consumer.is_released || first > window->first)
            continue;
        /* A global batch may be larger than the window, and the slowest consumer must be able to
         * finish it. */
        int64_t end = schedule_segment_at(schedule, MAX(consumer.until, 1) - 1) + 1;
        batch_end = first < window->first ? end : MAX(batch_end, end);
        window->first = first;
    }
    window->end = MIN(MAX(window->first + window->schedule.window, batch_end), segments);
    plan_next_read(window, start, window->first != earlier_first);
    return 0;
}

static int remove_segment(const struct window *window, int64_t segment, struct prong_error *err)
{
    char path[PATH_MAX];
    struct segment_location location = schedule_locate(&window->schedule, segment);
    if (segment_path(path, window->folder, location, err) < 0)
        return -1;
    activity_short("removing", path);
    if (!file_pool_retire(window->pool, location, path) && unlink(path) < 0 && errno != ENOENT)
        return fail_errno(err, "remove", path);
    segment_discard(window->folder, location);
    if (location.index == schedule_epoch_segments(&window->schedule) - 1)
        rmdir(dirname(path));
    return 0;
}

static void run_removal(void *argument)
{
    struct window *window = argument;
    struct removal *removal = &window->removal;
    for (int64_t segment = removal->first; removal->result == 0 && segment < removal->end;
         segment++)
        removal->result = remove_segment(window, segment, &removal->error);
}

/* Deleting a large file takes long, so another thread removes the segments that are no longer
 * needed. The window opens further only once they are gone. */
static int advance_removal(struct window *window, struct prong_error *err)
{
    struct removal *removal = &window->removal;
    if (task_queue_is_idle(&removal->thread)) {
        if (removal->result < 0) {
            *err = removal->error;
            return -1;
        }
        bool has_work = window->schedule.window && window->removed < window->first;
        window->open_end = has_work ? MAX(window->open_end, removal->window_end) : window->end;
        removal->window_end = window->end;
        if (has_work) {
            removal->first = window->removed;
            removal->end = window->removed = window->first;
            task_queue_add(&removal->thread, run_removal, window);
        }
    }
    window->open_end = MIN(window->open_end, window->end);
    return 0;
}

static int finish_removal(struct window *window, struct prong_error *err)
{
    activity_idle();
    task_queue_finish(&window->removal.thread);
    activity_long("looking at", window->folder);
    if (window->removal.result < 0)
        *err = window->removal.error;
    return window->removal.result;
}

int window_end_pass(struct window *window, struct prong_error *err)
{
    int result = finish_removal(window, err);
    window->pool = NULL;
    return result;
}

void window_end_wait(struct window *window)
{
    if (window->waiting_since == 0)
        return;
    trace_note(TRACE_WAIT_FOR_TRAINERS, window->waiting_since, 0, NULL);
    window->waiting_seconds += clock_now() - window->waiting_since;
    window->waiting_since = 0;
}

/* Without this message, waiting for a trainer that never starts would look like a hang. */
static void log_unstarted_consumers(struct window *window)
{
    for (int i = 0; i < window->settings->consumer_count; i++)
        if (!window->consumers[i].world_size && !window->consumers[i].is_released)
            log_info(window->log,
                     "waiting for consumer %s, which has not started; see prong status %s",
                     window->settings->consumers[i], window->folder);
    window->has_logged_unstarted = true;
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
    else if (!window->has_logged_unstarted && now - window->waiting_since > seconds_before_logging)
        log_unstarted_consumers(window);
    double samples = (double)(window->earlier_samples + window->pass_samples);
    heartbeat_set(window->heartbeat, is_waiting ? RUNTIME_WAITING : RUNTIME_RUNNING,
                  window->busy_seconds > 0 ? samples / window->busy_seconds : 0);
}

static int wait_for_pass(struct window *window, struct buffer *states, int64_t *segment,
                         struct prong_error *err)
{
    int64_t segments = schedule_segments(&window->schedule);
    window->earlier_samples += window->pass_samples;
    window->pass_samples = 0;
    if (output_find_published(window->folder, &window->schedule, states, err) < 0)
        return -1;
    for (;;) {
        int64_t removed = window->removed;
        if (follow_consumers(window, err) < 0 || advance_removal(window, err) < 0 ||
            finish_removal(window, err) < 0)
            return -1;
        window->open_end = window->end;
        memset(states->data + removed, false, (size_t)(window->removed - removed));
        window->removed = window->first;
        const uint8_t *missing =
            memchr(states->data + window->first, false, (size_t)(window->end - window->first));
        if (missing) {
            *segment = missing - states->data;
            for (int64_t earlier = 0; earlier < window->first; earlier++)
                if (!states->data[earlier])
                    states->data[earlier] = SEGMENT_SKIPPED;
            window->last_poll = clock_now();
            return 1;
        }
        if (!window->schedule.window || window->first == segments)
            return 0;
        if (stop_check(err) < 0)
            return -1;
        report_state(window, true);
        clock_sleep(MAX(window->next_read - clock_now(), 0));
    }
}

int window_wait_for_pass(struct window *window, struct buffer *states, int64_t *segment,
                         struct prong_error *err)
{
    double earlier = window->waiting_seconds;
    int result = wait_for_pass(window, states, segment, err);
    window_end_wait(window);
    window->seconds_between_passes += window->waiting_seconds - earlier;
    return result;
}

int window_poll(struct window *window, struct pass_state pass, struct prong_error *err)
{
    window->pass_samples = pass.samples;
    report_state(window,
                 window->schedule.window && pass.is_idle && pass.unpublished >= window->end);
    if (window->schedule.window && clock_now() >= window->next_read) {
        if (follow_consumers(window, err) < 0)
            return -1;
        if (window->first < window->removed || window->first > pass.unpublished)
            return 1;
    }
    return advance_removal(window, err);
}
