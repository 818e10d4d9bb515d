#include "src/run/shard_lists.h"

#include "mpi/agree.h"
#include "src/base/files.h"
#include "src/sched/work_plan.h"

#include <string.h>
#include <unistd.h>

#define LIST_FILE EPOCH_FOLDER "/segment-%05lld.shards.json"

int shard_list_save(MPI_Comm comm, const char *folder, const struct schedule *schedule,
                    struct segment_location place, int64_t *shards, struct prong_error *err)
{
    bool is_root = comm_rank(comm) == 0;
    MPI_Reduce(is_root ? MPI_IN_PLACE : shards, is_root ? shards : NULL, (int)place.shards,
               MPI_INT64_T, MPI_MAX, 0, comm);
    if (!is_root)
        return 0;
    char name[PATH_MAX];
    snprintf(name, sizeof name, LIST_FILE, (long long)place.epoch, (long long)place.index);
    json_t *list = json_array();
    for (int64_t i = 0; i < place.shards; i++)
        json_array_append_new(list, json_integer(shards[i]));
    json_t *file = json_pack("{sI sI sI so}", "samples", (json_int_t)schedule->samples,
                             "batch_size", (json_int_t)schedule->batch_size, "segment_samples",
                             (json_int_t)schedule->segment_samples, "shards", list);
    int result = json_save(file, folder, name, err);
    json_decref(file);
    return result;
}

/* One epoch's order, while it is pieced together. A place that has no shard yet holds -1. */
struct puzzle {
    const struct schedule *schedule;
    struct epoch_order *order;
    struct buffer is_used;
};

static bool put_shard(struct puzzle *puzzle, int64_t place, int64_t shard)
{
    const struct schedule *schedule = puzzle->schedule;
    int64_t last = epoch_shards(schedule) - 1;
    bool last_is_short = schedule->samples % schedule->batch_size != 0;
    if (shard < 0 || shard > last || puzzle->is_used.data[shard] ||
        (last_is_short && (shard == last) != (place == last)))
        return false;
    puzzle->is_used.data[shard] = true;
    puzzle->order->shards[place] = shard;
    return true;
}

static json_t *load_list(const char *path, const struct schedule *schedule,
                         struct segment_location place)
{
    json_t *file = json_load_file(path, 0, NULL), *list = NULL;
    json_int_t samples, batch_size, segment_samples;
    bool fits = json_unpack(file, "{sI sI sI so}", "samples", &samples, "batch_size", &batch_size,
                            "segment_samples", &segment_samples, "shards", &list) == 0 &&
                samples == schedule->samples && batch_size == schedule->batch_size &&
                segment_samples == schedule->segment_samples &&
                json_array_size(list) == (size_t)place.shards;
    list = fits ? json_incref(list) : NULL;
    json_decref(file);
    return list;
}

/* Returns 1 if the segment has a list, 0 if not, or -1. One that is passed over and has no list may
 * never have been made, and gets what is left. */
static int put_segment(struct puzzle *puzzle, const char *folder, struct segment_location place,
                       int state, struct prong_error *err)
{
    char path[PATH_MAX];
    if (path_format(path, err, "%s/" LIST_FILE, folder, (long long)place.epoch,
                    (long long)place.index) < 0)
        return -1;
    bool has_list = path_exists(path);
    if (!has_list && state == SEGMENT_SKIPPED)
        return 0;
    json_t *list = has_list ? load_list(path, puzzle->schedule, place) : NULL;
    if (!list && state == SEGMENT_MISSING) {
        /* Any list here is from another job, which ended before it had published a segment. */
        if (has_list)
            unlink(path);
        return 0;
    }
    int64_t first = place.first_position / puzzle->schedule->batch_size;
    bool is_sound = list || !has_list;
    for (int64_t i = 0; is_sound && i < place.shards; i++) {
        json_t *shard = json_array_get(list, (size_t)i);
        is_sound = (!list || json_is_integer(shard)) &&
                   put_shard(puzzle, first + i, list ? json_integer_value(shard) : first + i);
    }
    json_decref(list);
    if (!is_sound)
        return fail_with(err,
                         "%s is missing or damaged, so it is not known which samples its epoch "
                         "still needs; restore it, or remove that epoch's folder",
                         path);
    puzzle->order->is_fixed |= state == SEGMENT_MISSING;
    return has_list;
}

/* Returns 1 if the epoch has lists. */
static int solve_epoch(struct puzzle *puzzle, const char *folder, const uint8_t *published,
                       struct prong_error *err)
{
    const struct schedule *schedule = puzzle->schedule;
    struct epoch_order *order = puzzle->order;
    int64_t segments = schedule_epoch_segments(schedule), shards = epoch_shards(schedule);
    memset(puzzle->is_used.data, false, (size_t)shards);
    for (int64_t place = 0; place < shards; place++)
        order->shards[place] = -1;
    int has_lists = 0;
    for (int64_t i = 0; has_lists >= 0 && i < segments; i++) {
        int result =
            put_segment(puzzle, folder, schedule_locate(schedule, order->epoch * segments + i),
                        published[i], err);
        has_lists = result < 0 ? -1 : has_lists | result;
    }
    for (int64_t place = 0, unused = 0; has_lists > 0 && place < shards; place++) {
        if (order->shards[place] >= 0)
            continue;
        while (puzzle->is_used.data[unused])
            unused++;
        order->shards[place] = unused++;
    }
    return has_lists;
}

static int find_orders(const char *folder, const struct output *output, struct buffer *orders,
                       struct prong_error *err)
{
    const struct schedule *schedule = &output->schedule;
    size_t segments = (size_t)schedule_epoch_segments(schedule), each = epoch_order_bytes(schedule);
    struct puzzle puzzle = {.schedule = schedule};
    int result = buffer_reserve(&puzzle.is_used, (size_t)epoch_shards(schedule), err);
    for (int64_t epoch = 0; result >= 0 && epoch < schedule->epochs; epoch++) {
        const uint8_t *published = output->published.data + (size_t)epoch * segments;
        char name[32];
        snprintf(name, sizeof name, EPOCH_FOLDER, (long long)epoch);
        if (!memchr(published, false, segments) || !folder_contains(folder, name))
            continue;
        result = buffer_append(orders, NULL, each, err);
        if (result < 0)
            break;
        puzzle.order = (struct epoch_order *)(orders->data + orders->size - each);
        puzzle.order->epoch = epoch;
        result = solve_epoch(&puzzle, folder, published, err);
        if (result == 0)
            orders->size -= each;
    }
    buffer_free(&puzzle.is_used);
    return MIN(result, 0);
}

int shard_lists_load(MPI_Comm comm, const char *folder, const struct output *output,
                     struct buffer *orders, struct prong_error *err)
{
    if (agree(comm, comm_rank(comm) == 0 ? find_orders(folder, output, orders, err) : 0, err) < 0)
        return fail_in(err, "output.path");
    return agree_on_bytes(comm, orders, err);
}
