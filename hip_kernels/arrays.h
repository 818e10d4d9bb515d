/* The kernel of the float path. A thread makes all channels of one point, so its neighbours read
 * and write beside it whether the channels come first or last. */
#ifndef PRONG_HIP_KERNELS_ARRAYS_H
#define PRONG_HIP_KERNELS_ARRAYS_H

#include "hip_kernels/grid.h"
#include "src/pixel/array/arithmetic.h"

DEVICE float load_element(const uint8_t *at, struct element_format format)
{
    int bytes = element_bytes(format.type);
    uint64_t bits = bytes == 1   ? *at
                    : bytes == 2 ? *(const uint16_t *)at
                    : bytes == 4 ? *(const uint32_t *)at
                                 : *(const uint64_t *)at;
    if (format.big_endian) {
        uint64_t swapped = 0;
        for (int i = 0; i < bytes; i++, bits >>= 8)
            swapped = swapped << 8 | (bits & 0xFF);
        bits = swapped;
    }
    double wide;
    switch (format.type) {
    case ELEMENT_FLOAT32:
        return float_of_bits((uint32_t)bits);
    case ELEMENT_INT8:
        return (int8_t)bits;
    case ELEMENT_INT16:
        return (int16_t)bits;
    case ELEMENT_INT32:
        return (float)(int32_t)bits;
    case ELEMENT_INT64:
        return (float)(int64_t)bits;
    case ELEMENT_FLOAT16:
        return float_of_float16((uint16_t)bits);
    case ELEMENT_FLOAT64:
        __builtin_memcpy(&wide, &bits, sizeof wide);
        return (float)wide;
    default:
        return (float)bits;
    }
}

DEVICE void store_element(uint8_t *out, int64_t index, enum stored_type type, float value)
{
    if (type == STORED_FLOAT32)
        ((uint32_t *)out)[index] = stored_float32(value);
    else if (type == STORED_UINT8)
        out[index] = (uint8_t)stored_whole(value);
    else
        ((uint16_t *)out)[index] =
            type == STORED_FLOAT16 ? stored_float16(value) : stored_bfloat16(value);
}

/* Adds the offset, within the input, of what `output` shows along an axis; for a resized axis, of
 * its first tap, and then sets `taps`. Returns false for padding. */
DEVICE bool locate_input(const struct gpu_array_task *task, const struct array_pass *pass,
                         const union array_word *words, int axis, int output, uint32_t *offset,
                         const union array_word **taps)
{
    int position = output;
    if (!pass->max_taps) {
        position = words[pass->map[axis] + output].index;
        axis = pass->source_axis[axis];
    } else if (axis == (int)pass->resized_axis) {
        *taps = words + pass->taps + output * (2 + pass->max_taps);
        position = (*taps)[0].index;
    }
    *offset += (uint32_t)(position - pass->in.start[axis]) * task->stride[axis];
    return position != MAP_PADDING;
}

DEVICE float weigh_taps(const uint8_t *first, uint32_t stride, const union array_word *taps)
{
    float sum = *(const float *)first * taps[2].value;
    for (int t = 1; t < taps[1].index; t++)
        sum += *(const float *)(first + (size_t)t * stride) * taps[2 + t].value;
    return sum;
}

LARGE_KERNEL make_array(struct grid grid)
{
    uint32_t thread;
    const struct gpu_task *found = find_task(grid, &thread);
    if (!found)
        return;
    const struct gpu_array_task *task = &found->array;
    const struct array_pass *pass = DEVICE_ARRAY(const struct array_pass, grid, task->pass);
    const union array_word *words = DEVICE_ARRAY(const union array_word, grid, task->words);
    const union array_word *taps = NULL;
    const int *start = pass->out.start, *size = pass->out.size;
    int row = (int)thread / size[AXIS_WIDTH],
        x = start[AXIS_WIDTH] + (int)thread % size[AXIS_WIDTH];
    int z = start[AXIS_DEPTH] + row / size[AXIS_HEIGHT];
    int y = start[AXIS_HEIGHT] + row % size[AXIS_HEIGHT];
    uint32_t point = task->in;
    bool is_inside = locate_input(task, pass, words, AXIS_DEPTH, z, &point, &taps) &&
                     locate_input(task, pass, words, AXIS_HEIGHT, y, &point, &taps) &&
                     locate_input(task, pass, words, AXIS_WIDTH, x, &point, &taps);
    uint8_t *out = (task->out.is_sample ? grid.samples : grid.memory) + task->out.first;

    for (int c = start[AXIS_CHANNEL]; c < start[AXIS_CHANNEL] + size[AXIS_CHANNEL]; c++) {
        uint32_t at = point;
        locate_input(task, pass, words, AXIS_CHANNEL, c, &at, &taps);
        float value = !is_inside ? words[pass->fill + c].value
                      : taps ? weigh_taps(grid.memory + at, task->stride[pass->resized_axis], taps)
                             : load_element(grid.memory + at, task->format);
        for (int i = is_inside ? 0 : pass->first_fill_op; i < pass->op_count; i++) {
            const union array_word *parameters = words + (pass->op[i].parameters + 2 * c);
            value =
                apply_value_op(pass->op[i].kind, value, parameters[0].value, parameters[1].value,
                               pass->op[i].seed, pass_noise_index(pass, c, z, y, x));
        }
        store_element(out, pass_output_index(pass, c, z, y, x), pass->stored_type, value);
    }
}

#endif
