#include "tests/unit/support/random_array.h"

#include "src/base/text.h"
#include "src/pixel/floats.h"
#include "src/render/array_copy.h"
#include "tests/unit/support/recipe_words.h"

#include <stdlib.h>
#include <string.h>

#define ONE_OF(rng, list) (list)[rng_int(rng, 0, (int)COUNT_OF(list) - 1)]

static int select_chunks(struct array_source *source, const struct array_box *box,
                         const bool *wanted, struct prong_error *err)
{
    (void)wanted, (void)err;
    struct chunked_array *array = (struct chunked_array *)source;
    array->box = *box;
    array->is_done = false;
    array->selected += array_elements(box->size);
    for (int axis = 0; axis < ARRAY_AXES; axis++)
        array->at[axis] = box->start[axis] - box->start[axis] % array->chunk[axis];
    return 0;
}

static int next_chunk(struct array_source *source, struct array_piece *piece,
                      struct prong_error *err)
{
    struct chunked_array *array = (struct chunked_array *)source;
    free(array->copy);
    array->copy = NULL;
    if (array->is_done)
        return 0;
    struct array_box chunk;
    memcpy(chunk.start, array->at, sizeof chunk.start);
    memcpy(chunk.size, array->chunk, sizeof chunk.size);
    *piece = array->memory.whole;
    array_piece_clip(piece, &chunk);
    chunk = piece->box;
    if (!(array->copy =
              malloc(array_copy_bytes(&chunk, source->format.type) + array->misalignment)))
        return fail_memory(err);
    struct memory_array nothing_more;
    memory_array_open(&nothing_more, NULL, source->shape, source->format, false);
    nothing_more.is_given = true;
    if (array_copy_pieces(&nothing_more.source, &chunk, piece, array->copy + array->misalignment,
                          err) < 0)
        return -1;

    const struct array_box *box = &array->box;
    int axis = ARRAY_AXES - 1;
    for (;
         axis >= 0 && (array->at[axis] += array->chunk[axis]) >= box->start[axis] + box->size[axis];
         axis--)
        array->at[axis] = box->start[axis] - box->start[axis] % array->chunk[axis];
    array->is_done = axis < 0;
    return 1;
}

/* In an op, S stands for a size, # for a digit, V for a value for each channel and C for a list of
 * channels. */
static void add_op(struct random_array *array, struct rng *rng, const char *op, int *channels)
{
    static const int widths[] = {1, 7, 33, 70, 150};
    char *words = array->words;
    size_t room = sizeof array->words;
    text_append(words, room, "%s", *words ? " " : "");
    for (; *op; op++) {
        if (*op == 'S') {
            for (int axis = array->shape.has_depth ? 0 : 1; axis < 2; axis++)
                text_append(words, room, "%d,", rng_int(rng, 1, 9));
            text_append(words, room, "%d", ONE_OF(rng, widths));
        } else if (*op == '#') {
            text_append(words, room, "%d", rng_int(rng, 0, 4));
        } else if (*op == 'V' || *op == 'C') {
            int count = *op == 'V' ? *channels : rng_int(rng, 1, 9);
            for (int c = 0; c < count; c++)
                text_append(words, room, "%s%d", c ? "," : "",
                            *op == 'V' ? rng_int(rng, 1, 9) : rng_int(rng, 0, *channels - 1));
            *channels = count;
        } else {
            text_append(words, room, "%c", *op);
        }
    }
}

int random_array_read(struct random_array *array, struct prong_error *err)
{
    array_recipe_free(&array->recipe);
    node_free(array->list);
    array->list = recipe_from_words(array->words);
    struct attachments no_files = {.is_closed = true};
    struct array_contents contents = {array->shape, array->format.type, true, array->form.dtype};
    if (array_recipe_read(&array->recipe, array->list, &no_files, err) < 0)
        return -1;
    return array_recipe_check(&array->recipe, contents, &array->result, err);
}

int random_array_recipe(struct random_array *array, struct rng *rng, struct prong_error *err)
{
    static const char *const ops[] = {
        "center_crop size=S",
        "random_crop size=S pad_if_needed=true fill=V",
        "pad padding=#,#,#,# fill=V",
        "pad padding=# padding_mode=reflect",
        "pad padding=#,1# padding_mode=edge",
        "random_horizontal_flip",
        "random_vertical_flip",
        "rot90 k=1",
        "rot90 k=3",
        "random_roll axes=height,width",
        "resize size=S",
        "resize size=S antialias=false",
        "resize size=S interpolation=nearest",
        "select_channels channels=C",
        "clip min=V max=9#",
        "log1p",
        "gain factor=-2,#",
        "gaussian_noise sigma=0,#",
        "nan_to_num nan=V fill_values=#,#",
        "normalize mean=V std=V",
        /* For volumes. */
        "random_depth_flip",
        "rot90 axes=width,depth",
        "rot90 axes=depth,height",
        "pad padding=#,#,# padding_mode=symmetric",
    };
    static const int channel_counts[] = {1, 2, 3, 4, 5, 16, 21}, widths[] = {1, 5, 40, 128, 200};
    array->shape.has_depth = rng_int(rng, 0, 1);
    int channels = array->shape.size[AXIS_CHANNEL] = ONE_OF(rng, channel_counts);
    array->shape.size[AXIS_DEPTH] = array->shape.has_depth ? rng_int(rng, 1, 4) : 1;
    array->shape.size[AXIS_HEIGHT] = rng_int(rng, 1, 9);
    array->shape.size[AXIS_WIDTH] = ONE_OF(rng, widths);
    array->format.type = (enum element_type)rng_int(rng, 0, ELEMENT_TYPE_COUNT - 1);
    array->format.big_endian = rng_int(rng, 0, 1) && element_bytes(array->format.type) > 1;
    array->channels_last = rng_int(rng, 0, 1);
    array->form.role = rng_int(rng, 0, 2) ? ARRAY_INPUT : rng_int(rng, ARRAY_LATER, ARRAY_TARGET);
    array->form.dtype = (enum dtype)rng_int(rng, DTYPE_FLOAT32, DTYPE_BFLOAT16);
    array->form.channels_last = rng_int(rng, 0, 1);
    strcpy(array->words, "");
    for (int left = rng_int(rng, 0, 5); left > 0; left--) {
        int op = rng_int(rng, 0, (int)COUNT_OF(ops) - (array->shape.has_depth ? 1 : 5));
        add_op(array, rng, ops[op], &channels);
    }
    if (random_array_read(array, err) < 0)
        return -1;
    if (array->format.type == ELEMENT_UINT8 && !array->recipe.computes)
        array->form.dtype = DTYPE_UINT8;
    return 0;
}

/* Little-endian. Most are ordinary, so that a resize leaves some results finite. */
static uint64_t random_element(struct rng *rng, enum element_type type)
{
    static const float specials[] = {0.0f, -0.0f, -1.0f, 1e-42f, 3e38f, 65520.0f, 1.0f / 0.0f};
    uint64_t bits;
    rng_bytes(rng, &bits, sizeof bits);
    if (bits >> 58 == 0 || (!element_is_float(type) && bits >> 62 == 0))
        return bits * 0x9E3779B97F4A7C15;
    if (!element_is_float(type))
        return bits % 100;
    float value = bits >> 58 == 1 ? specials[bits % COUNT_OF(specials)] : (float)(bits % 9000) / 77;
    double wide = value / 3.0;
    memcpy(&bits, &wide, sizeof bits);
    return type == ELEMENT_FLOAT16   ? float16_bits(value)
           : type == ELEMENT_FLOAT32 ? bits_of_float(value)
                                     : bits;
}

int random_array_elements(struct random_array *array, struct rng *rng, struct prong_error *err)
{
    static const int chunks[] = {3, 8, 50, MAX_ARRAY_SIDE, MAX_ARRAY_SIDE};
    size_t size = (size_t)element_bytes(array->format.type);
    size_t count = (size_t)array_elements(array->shape.size);
    if (buffer_reserve(&array->elements, count * size, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = random_element(rng, array->format.type);
        for (size_t b = 0; b < size; b++, bits >>= 8)
            array->elements.data[i * size + (array->format.big_endian ? size - 1 - b : b)] =
                (uint8_t)bits;
    }
    memory_array_open(&array->whole, array->elements.data, array->shape, array->format,
                      array->channels_last);
    struct chunked_array *chunked = &array->chunked;
    free(chunked->copy);
    *chunked = (struct chunked_array){array->whole, .misalignment = rng_int(rng, 0, 3) == 0};
    chunked->memory.source.select = select_chunks;
    chunked->memory.source.next_piece = next_chunk;
    for (int axis = 0; axis < ARRAY_AXES; axis++)
        chunked->chunk[axis] =
            axis < AXIS_WIDTH && rng_int(rng, 0, 3) == 0 ? 1 : ONE_OF(rng, chunks);
    return 0;
}

size_t random_array_result_bytes(const struct random_array *array)
{
    struct array_shape result = array->result;
    if (array->form.role >= ARRAY_TARGET)
        result.size[AXIS_CHANNEL] = array->shape.size[AXIS_CHANNEL];
    int bytes = stored_bytes(array->form.role == ARRAY_MASK ? STORED_UINT16
                                                            : (enum stored_type)array->form.dtype);
    return (size_t)array_elements(result.size) * (size_t)bytes;
}

void random_array_free(struct random_array *array)
{
    array_recipe_free(&array->recipe);
    node_free(array->list);
    buffer_free(&array->elements);
    free(array->chunked.copy);
    *array = (struct random_array){0};
}
