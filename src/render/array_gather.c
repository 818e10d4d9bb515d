/* A gather, driven by its source: each piece is taken to all the outputs that show it, a line at a
 * time, so its values are converted, transposed, computed and stored while they are in cache. */
#include "src/pixel/array/kernels.h"
#include "src/recipe/array/foreground.h"
#include "src/render/array_copy.h"
#include "src/render/array_parts.h"

#include <string.h>

enum {
    TILE_VALUES = 2048, /* of all channels; with its copies, a tile stays in the first cache */
    MAX_LINE = 1024,
    MIN_LINE = 64,
    LINE_GAP = 16, /* between the channels of a tile, so that they use different cache sets */
    MIN_REGULAR_RUN = 32,
    /* A larger result would leave the cache before it is read, so it is written past it. */
    MIN_STREAMED_BYTES = 4 << 20,
    /* With fewer of a piece's interleaved channels in use, each is picked out on its own. */
    MAX_CHANNELS_PER_USED = 8,
};

/* Outputs along the width, whose inputs are consecutive if `step` is 1 or -1. */
struct run {
    int start, count, step;
};

struct gather {
    const struct array_kernels *kernels;
    const struct array_pass *pass;
    const union array_word *words, *map[ARRAY_AXES];
    int step[ARRAY_AXES]; /* of `find_step` */
    struct element_format format;
    uint8_t *out;
    struct buffer *foreground; /* takes the values if there is no `out` */
    struct prong_error *err;
    bool streams, fits, has_failed;

    /* The outputs that show the current piece: a list for each other axis, and runs. */
    int *outputs[AXIS_WIDTH], count[ARRAY_AXES];
    struct run *runs;
    int interleaved; /* how many channels are loaded at once */
    int line;        /* the longest run */

    /* Each has room for a tile. */
    uint8_t *picked, *swapped;
    float *converted, *planes, *results, *lines[2];
};

static int line_length(int channels)
{
    return CLAMP(TILE_VALUES / channels / MIN_LINE * MIN_LINE, MIN_LINE, MAX_LINE);
}

static int reserve_tiles(struct gather *gather, struct buffer *buffer, struct prong_error *err)
{
    const struct array_pass *pass = gather->pass;
    int channels = MAX(gather->interleaved, pass->channels_last ? pass->size[AXIS_CHANNEL] : 1);
    gather->line = line_length(channels);
    size_t line = (size_t)gather->line + LINE_GAP, tile = (size_t)channels * line;
    if (buffer_reserve(buffer, (7 * tile + 2 * line) * sizeof(float), err) < 0)
        return -1;
    gather->lines[0] = (float *)buffer->data;
    gather->lines[1] = gather->lines[0] + line;
    gather->converted = gather->lines[1] + line;
    gather->planes = gather->converted + tile;
    gather->results = gather->planes + tile;
    gather->picked = (uint8_t *)(gather->results + tile);
    gather->swapped = gather->picked + tile * sizeof(double);
    return 0;
}

static void store_values(struct gather *gather, int64_t index, const float *values, size_t count)
{
    enum stored_type type = gather->pass->stored_type;
    if (!gather->out) {
        gather->fits &= gather->kernels->store(gather->picked, values, count, type);
        gather->has_failed |= foreground_add(gather->foreground, index, (uint16_t *)gather->picked,
                                             count, gather->err) < 0;
        return;
    }
    uint8_t *out = gather->out + index * stored_bytes(type);
    if (!gather->streams) {
        gather->fits &= gather->kernels->store(out, values, count, type);
    } else if (type == STORED_FLOAT32) {
        gather->kernels->stream_floats((float *)out, values, count, NULL);
    } else {
        gather->fits &= gather->kernels->store(gather->picked, values, count, type);
        gather->kernels->stream(out, gather->picked, count * (size_t)stored_bytes(type));
    }
}

/* Takes one channel of a run through the ops from `first_op`. `values` must not be `lines[0]`. */
static void finish_line(struct gather *gather, const float *values, int first_op, int channel,
                        int z, int y, struct run run)
{
    const struct array_pass *pass = gather->pass;
    size_t count = (size_t)run.count;
    int64_t index = pass_output_index(pass, channel, z, y, run.start);
    bool streams_floats =
        gather->streams && pass->stored_type == STORED_FLOAT32 && !pass->channels_last;
    for (int i = first_op; i < pass->op_count; i++) {
        const struct value_op *op = &pass->op[i];
        const union array_word *parameters = gather->words + op->parameters + 2 * (size_t)channel;
        if (streams_floats && op->kind == VALUE_NORMALIZE && i == pass->op_count - 1) {
            gather->kernels->stream_floats((float *)gather->out + index, values, count, parameters);
            return;
        }
        float *result = gather->lines[(i - first_op) % 2];
        gather->kernels->apply(result, values, count, op, parameters,
                               pass_noise_index(pass, channel, z, y, run.start));
        values = result;
    }
    if (pass->channels_last)
        memcpy(gather->results + (size_t)channel * (size_t)(gather->line + LINE_GAP), values,
               count * sizeof *values);
    else
        store_values(gather, index, values, count);
}

/* After `finish_line` for every channel. */
static void finish_tile(struct gather *gather, int z, int y, struct run run)
{
    size_t channels = (size_t)gather->pass->size[AXIS_CHANNEL], count = (size_t)run.count;
    if (!gather->pass->channels_last)
        return;
    gather->kernels->transpose(gather->converted, channels, gather->results,
                               (size_t)gather->line + LINE_GAP, channels, count);
    store_values(gather, pass_output_index(gather->pass, 0, z, y, run.start), gather->converted,
                 channels * count);
}

static inline void pick_items(uint8_t *out, const uint8_t *row, const union array_word *map,
                              int count, int first, ptrdiff_t stride, size_t bytes)
{
    for (int i = 0; i < count; i++)
        memcpy(out + (size_t)i * bytes, row + (map[i].index - first) * stride, bytes);
}

/* For a run with a step, whose inputs are consecutive. */
static const uint8_t *first_input(const struct gather *gather, const struct array_piece *piece,
                                  const uint8_t *row, struct run run)
{
    int axis = gather->pass->source_axis[AXIS_WIDTH];
    int output = run.step > 0 ? run.start : run.start + run.count - 1;
    return row +
           (gather->map[AXIS_WIDTH][output].index - piece->box.start[axis]) * piece->stride[axis];
}

static bool are_zeros(const uint8_t *bytes, size_t count)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, count - 1) == 0;
}

/* Gives the run's inputs as floats, with `interleaved` channels side by side. A run with a step of
 * -1 is left in the input's order. */
static const float *load(const struct gather *gather, const struct array_piece *piece,
                         const uint8_t *row, struct run run)
{
    const union array_word *map = gather->map[AXIS_WIDTH] + run.start;
    int axis = gather->pass->source_axis[AXIS_WIDTH], first = piece->box.start[axis];
    int size = element_bytes(gather->format.type);
    ptrdiff_t stride = piece->stride[axis];
    size_t item = (size_t)size * (size_t)gather->interleaved;
    const uint8_t *in = gather->picked;
    if (run.step)
        in = first_input(gather, piece, row, run);
    else if (item == 1)
        pick_items(gather->picked, row, map, run.count, first, stride, 1);
    else if (item == 2)
        pick_items(gather->picked, row, map, run.count, first, stride, 2);
    else if (item == 4)
        pick_items(gather->picked, row, map, run.count, first, stride, 4);
    else if (item == 8)
        pick_items(gather->picked, row, map, run.count, first, stride, 8);
    else
        pick_items(gather->picked, row, map, run.count, first, stride, item);

    size_t count = (size_t)run.count * (size_t)gather->interleaved;
    if (gather->format.big_endian && size > 1) {
        gather->kernels->swap_bytes(gather->swapped, in, count, size);
        in = gather->swapped;
    }
    if (gather->format.type == ELEMENT_FLOAT32 && in != gather->picked &&
        (uintptr_t)in % sizeof(float) == 0)
        return (const float *)in;
    gather->kernels->convert(gather->converted, in, count, gather->format.type);
    return gather->converted;
}

static ptrdiff_t input_offset(const struct gather *gather, const struct array_piece *piece,
                              int axis, int output)
{
    int source_axis = gather->pass->source_axis[axis];
    return (gather->map[axis][output].index - piece->box.start[source_axis]) *
           piece->stride[source_axis];
}

static void gather_tile(struct gather *gather, const struct array_piece *piece, int z, int y,
                        struct run run)
{
    const uint8_t *row = piece->data + input_offset(gather, piece, AXIS_DEPTH, z) +
                         input_offset(gather, piece, AXIS_HEIGHT, y);
    if (!gather->out && run.step &&
        are_zeros(first_input(gather, piece, row, run),
                  (size_t)run.count * (size_t)element_bytes(gather->format.type)))
        return;
    size_t interleaved = (size_t)gather->interleaved, pitch = (size_t)gather->line + LINE_GAP;
    if (interleaved > 1)
        gather->kernels->transpose(gather->planes, pitch, load(gather, piece, row, run),
                                   interleaved, (size_t)run.count, interleaved);
    for (int i = 0; i < gather->count[AXIS_CHANNEL]; i++) {
        int channel = gather->outputs[AXIS_CHANNEL][i];
        int plane = gather->map[AXIS_CHANNEL][channel].index - piece->box.start[AXIS_CHANNEL];
        const float *values =
            interleaved > 1 ? gather->planes + (size_t)plane * pitch
                            : load(gather, piece, row + plane * piece->stride[AXIS_CHANNEL], run);
        if (run.step < 0) {
            gather->kernels->reverse(gather->lines[1], values, (size_t)run.count);
            values = gather->lines[1];
        }
        finish_line(gather, values, 0, channel, z, y, run);
    }
    finish_tile(gather, z, y, run);
}

static bool shows(const struct gather *gather, const struct array_piece *piece, int axis,
                  int output)
{
    int source_axis = gather->pass->source_axis[axis];
    return (unsigned)(gather->map[axis][output].index - piece->box.start[source_axis]) <
           (unsigned)piece->box.size[source_axis];
}

/* The step of the whole map of an axis, if that is 1 or -1, or else 0. */
static int find_step(const struct gather *gather, int axis)
{
    const union array_word *map = gather->map[axis] + gather->pass->out.start[axis];
    int count = gather->pass->out.size[axis];
    int step = count > 1 && map[1].index < map[0].index ? -1 : 1;
    for (int i = 0; i < count; i++)
        if (map[i].index == MAP_PADDING || map[i].index != map[0].index + step * i)
            return 0;
    return step;
}

/* Sets the outputs among which are all that show the piece. With a step, all of them do. */
static void bound_outputs(const struct gather *gather, const struct array_piece *piece, int axis,
                          int *start, int *end)
{
    int source_axis = gather->pass->source_axis[axis], step = gather->step[axis];
    *start = gather->pass->out.start[axis];
    *end = *start + gather->pass->out.size[axis];
    if (!step)
        return;
    int size = piece->box.size[source_axis];
    int nearest = piece->box.start[source_axis] + (step < 0 ? size - 1 : 0);
    int first = *start + step * (nearest - gather->map[axis][*start].index);
    *start = MAX(*start, first);
    *end = MIN(*end, first + size);
}

static int list_outputs(struct gather *gather, const struct array_piece *piece, int axis)
{
    int start, end, count = 0;
    bound_outputs(gather, piece, axis, &start, &end);
    for (int i = start; i < end; i++)
        if (shows(gather, piece, axis, i))
            gather->outputs[axis][count++] = i;
    return gather->count[axis] = count;
}

static void list_runs(struct gather *gather, const struct array_piece *piece)
{
    const struct array_pass *pass = gather->pass;
    const union array_word *map = gather->map[AXIS_WIDTH];
    bool has_no_gaps = piece->stride[pass->source_axis[AXIS_WIDTH]] ==
                       (ptrdiff_t)element_bytes(gather->format.type) * gather->interleaved;
    int x, end, count = 0;
    bound_outputs(gather, piece, AXIS_WIDTH, &x, &end);
    while (x < end) {
        int limit = MIN(end - x, gather->line);
        int shown = gather->step[AXIS_WIDTH] ? limit : 0, regular = MAX(shown, 1);
        while (shown < limit && shows(gather, piece, AXIS_WIDTH, x + shown))
            shown++;
        if (shown == 0) {
            x++;
            continue;
        }
        int step = shown > 1 && map[x + 1].index < map[x].index ? -1 : 1;
        while (regular < shown && map[x + regular].index == map[x].index + step * regular)
            regular++;
        bool is_regular = has_no_gaps && regular >= MIN(shown, MIN_REGULAR_RUN);
        gather->runs[count] =
            is_regular ? (struct run){x, regular, step} : (struct run){x, MIN(shown, MIN_LINE), 0};
        x += gather->runs[count++].count;
    }
    gather->count[AXIS_WIDTH] = count;
}

/* Follows the input's order, so that after a turn each cache line is used up while it is there. */
static void gather_tiles(struct gather *gather, const struct array_piece *piece)
{
    int order[ARRAY_AXES], at[ARRAY_AXES];
    for (int axis = AXIS_DEPTH; axis < ARRAY_AXES; axis++)
        order[gather->pass->source_axis[axis]] = axis;
    int outer = order[AXIS_DEPTH], middle = order[AXIS_HEIGHT], inner = order[AXIS_WIDTH];
    for (at[outer] = 0; at[outer] < gather->count[outer]; at[outer]++)
        for (at[middle] = 0; at[middle] < gather->count[middle]; at[middle]++)
            for (at[inner] = 0; at[inner] < gather->count[inner]; at[inner]++)
                gather_tile(gather, piece, gather->outputs[AXIS_DEPTH][at[AXIS_DEPTH]],
                            gather->outputs[AXIS_HEIGHT][at[AXIS_HEIGHT]],
                            gather->runs[at[AXIS_WIDTH]]);
}

static int gather_piece(struct gather *gather, const struct array_piece *piece,
                        struct buffer *tiles, struct prong_error *err)
{
    for (int axis = 0; axis < AXIS_WIDTH; axis++)
        if (list_outputs(gather, piece, axis) == 0)
            return 0;
    int channels = piece->box.size[AXIS_CHANNEL], used = gather->count[AXIS_CHANNEL];
    if (gather->pass->channels_last && used < gather->pass->size[AXIS_CHANNEL])
        return fail_with(err, "its source gave pieces with different channels");
    bool is_interleaved = piece->stride[AXIS_CHANNEL] == element_bytes(gather->format.type);
    gather->interleaved = is_interleaved && channels <= used * MAX_CHANNELS_PER_USED ? channels : 1;
    if (reserve_tiles(gather, tiles, err) < 0)
        return -1;
    list_runs(gather, piece);
    gather_tiles(gather, piece);
    return 0;
}

static void fill_run(struct gather *gather, int z, int y, struct run run)
{
    const struct array_pass *pass = gather->pass;
    int first = pass->out.start[AXIS_CHANNEL];
    for (int channel = first; channel < first + pass->out.size[AXIS_CHANNEL]; channel++) {
        float fill = gather->words[pass->fill + (uint32_t)channel].value;
        for (int i = 0; i < run.count; i++)
            gather->converted[i] = fill;
        finish_line(gather, gather->converted, pass->first_fill_op, channel, z, y, run);
    }
    finish_tile(gather, z, y, run);
}

static void fill_row(struct gather *gather, int z, int y)
{
    const struct array_box *out = &gather->pass->out;
    bool is_all = gather->map[AXIS_DEPTH][z].index == MAP_PADDING ||
                  gather->map[AXIS_HEIGHT][y].index == MAP_PADDING;
    int end = out->start[AXIS_WIDTH] + out->size[AXIS_WIDTH];
    for (int x = out->start[AXIS_WIDTH]; x < end;) {
        struct run run = {.start = x};
        while (run.count < MIN(end - x, gather->line) &&
               (is_all || gather->map[AXIS_WIDTH][x + run.count].index == MAP_PADDING))
            run.count++;
        if (run.count)
            fill_run(gather, z, y, run);
        x += MAX(run.count, 1);
    }
}

static int fill_padding(struct gather *gather, struct buffer *tiles, struct prong_error *err)
{
    const struct array_box *out = &gather->pass->out;
    gather->interleaved = 1;
    if (reserve_tiles(gather, tiles, err) < 0)
        return -1;
    for (int z = 0; z < out->size[AXIS_DEPTH]; z++)
        for (int y = 0; y < out->size[AXIS_HEIGHT]; y++)
            fill_row(gather, out->start[AXIS_DEPTH] + z, out->start[AXIS_HEIGHT] + y);
    return 0;
}

/* Whether pieces like this one would each give only a few bytes of many output lines. */
static bool needs_whole_input(struct gather *gather, const struct array_piece *piece)
{
    const struct array_pass *pass = gather->pass;
    struct array_piece part = *piece;
    bool is_whole = array_piece_clip(&part, &pass->in) &&
                    array_elements(part.box.size) == array_elements(pass->in.size);
    if (is_whole)
        return false;
    return pass->source_axis[AXIS_WIDTH] != AXIS_WIDTH ||
           (pass->channels_last &&
            list_outputs(gather, piece, AXIS_CHANNEL) < pass->size[AXIS_CHANNEL]);
}

static int gather_pieces(struct gather *gather, struct array_renderer *renderer,
                         struct array_source *source, struct prong_error *err)
{
    const struct array_box *in = &gather->pass->in;
    struct array_piece piece;
    if (array_first_piece(source, &piece, err) < 0)
        return -1;
    if (needs_whole_input(gather, &piece)) {
        size_t bytes = array_copy_bytes(in, source->format.type);
        if (buffer_reserve(&renderer->copy, bytes, err) < 0 ||
            array_copy_pieces(source, in, &piece, renderer->copy.data, err) < 0)
            return -1;
        return gather_piece(gather, &piece, &renderer->tiles, err);
    }
    int result = 1;
    for (; result > 0; result = source->next_piece(source, &piece, err))
        if (gather_piece(gather, &piece, &renderer->tiles, err) < 0)
            return -1;
    return result;
}

int array_gather(struct array_renderer *renderer, const struct array_pass *pass,
                 struct array_source *source, void *out, struct prong_error *err)
{
    struct gather gather = {.kernels = array_kernels_for(renderer->kernels),
                            .pass = pass,
                            .words = array_plan_words(&renderer->plan),
                            .format = source->format,
                            .out = out,
                            .foreground = &renderer->foreground,
                            .err = err,
                            .fits = true};
    const int *size = pass->out.size;
    gather.streams = out && gather.kernels->stream &&
                     array_elements(size) * stored_bytes(pass->stored_type) >= MIN_STREAMED_BYTES;
    size_t lists =
        (size_t)size[AXIS_CHANNEL] + (size_t)size[AXIS_DEPTH] + (size_t)size[AXIS_HEIGHT];
    if (buffer_reserve(&renderer->runs,
                       lists * sizeof(int) + (size_t)size[AXIS_WIDTH] * sizeof(struct run),
                       err) < 0)
        return -1;
    int *list = (int *)renderer->runs.data;
    for (int axis = 0; axis < ARRAY_AXES; axis++) {
        gather.map[axis] = gather.words + pass->map[axis];
        gather.step[axis] = find_step(&gather, axis);
    }
    for (int axis = 0; axis < AXIS_WIDTH; list += size[axis++])
        gather.outputs[axis] = list;
    gather.runs = (struct run *)list;

    int result = gather_pieces(&gather, renderer, source, err);
    if (result == 0 && pass->pads)
        result = fill_padding(&gather, &renderer->tiles, err);
    if (gather.streams)
        gather.kernels->end_streaming();
    if (result == 0 && !gather.fits)
        return fail_bad_image(err,
                              "its mask has a value that is not a whole number from 0 to 65535; "
                              "store a class such as -1 as 255");
    return gather.has_failed ? -1 : result;
}
