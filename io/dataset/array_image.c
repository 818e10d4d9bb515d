#include "io/dataset/array_image.h"

#include "io/decode/decoder.h"

#include <math.h>

static struct array_box box_of(const struct array_source *array, struct region region)
{
    return (struct array_box){{0, 0, region.top, region.left},
                              {array->shape.size[AXIS_CHANNEL], 1, region.height, region.width}};
}

static void paste(const struct array_image *image, struct array_piece piece, struct array_box box)
{
    const struct planes *planes = &image->planes;
    const int *size = piece.box.size;
    struct array_piece to = {
        .data = planes->plane[0],
        .box = box,
        .stride = {planes->channels > 1 ? planes->plane[1] - planes->plane[0] : 0, 0,
                   planes->stride, 1}};
    if (size[AXIS_CHANNEL] != RGB_CHANNELS || piece.stride[AXIS_CHANNEL] != 1 ||
        piece.stride[AXIS_WIDTH] != RGB_CHANNELS) {
        array_piece_copy(to, piece, ELEMENT_UINT8);
        return;
    }
    array_piece_clip(&to, &piece.box);
    for (int y = 0; y < size[AXIS_HEIGHT]; y++)
        image->kernels->split_rgb((uint8_t *)array_piece_row(&to, 0, 0, y),
                                  (uint8_t *)array_piece_row(&to, 1, 0, y),
                                  (uint8_t *)array_piece_row(&to, 2, 0, y),
                                  array_piece_row(&piece, 0, 0, y), (size_t)size[AXIS_WIDTH]);
}

static int select_region(struct image_source *source, struct region region, struct prong_error *err)
{
    struct array_image *image = (struct array_image *)source;
    struct array_source *array = image->array;
    struct array_box box = box_of(array, region);
    struct array_piece piece;
    if (planes_allocate(&image->planes, &image->pixels,
                        (struct extent){region.width, region.height}, source->channels, err) < 0)
        return -1;
    int more = array->select(array, &box, NULL, err);
    while (more >= 0 && (more = array->next_piece(array, &piece, err)) > 0)
        if (array_piece_clip(&piece, &box))
            paste(image, piece, box);
    return more;
}

static int next_strip(struct image_source *source, struct planes *strip, struct prong_error *err)
{
    (void)err;
    *strip = ((struct array_image *)source)->planes;
    return 0;
}

bool array_fits_image(struct array_shape shape)
{
    int64_t width = shape.size[AXIS_WIDTH], height = shape.size[AXIS_HEIGHT];
    return MAX(width, height) <= IMAGE_MAX_SIDE && width * height <= IMAGE_MAX_PIXELS;
}

struct image_source *array_image_open(struct array_image *image, struct array_source *array,
                                      const struct kernels *kernels, struct prong_error *err)
{
    struct extent size = {array->shape.size[AXIS_WIDTH], array->shape.size[AXIS_HEIGHT]};
    if (!array_fits_image(array->shape)) {
        error_set(err, PRONG_ERROR_OTHER,
                  "its %d x %d pixels are more than an 8-bit image may have: %d, and %d along a "
                  "side; split it into tiles",
                  size.width, size.height, IMAGE_MAX_PIXELS, IMAGE_MAX_SIDE);
        return NULL;
    }
    image->array = array;
    image->kernels = kernels;
    image->source =
        (struct image_source){size, array->shape.size[AXIS_CHANNEL], select_region, next_strip};
    return &image->source;
}

static int read_class_row(const uint8_t *in, ptrdiff_t step, struct element_format format,
                          int count, uint16_t *out, struct prong_error *err)
{
    for (int x = 0; format.type == ELEMENT_UINT8 && x < count; x++)
        out[x] = in[x * step];
    for (int x = 0; format.type != ELEMENT_UINT8 && x < count; x++) {
        double value = element_value(in + x * step, format);
        if (!(value >= 0 && value <= UINT16_MAX) || value != floor(value))
            return fail_with(err, "its mask has the value %g; give it class numbers from 0 to %d",
                             value, UINT16_MAX);
        out[x] = (uint16_t)value;
    }
    return 0;
}

int array_read_classes(struct array_source *mask, struct region region, uint16_t *out,
                       struct prong_error *err)
{
    struct array_box box = box_of(mask, region);
    struct array_piece piece;
    int more = mask->select(mask, &box, NULL, err);
    while (more >= 0 && (more = mask->next_piece(mask, &piece, err)) > 0) {
        if (!array_piece_clip(&piece, &box))
            continue;
        const int *start = piece.box.start, *size = piece.box.size;
        uint16_t *row = out + (ptrdiff_t)(start[AXIS_HEIGHT] - region.top) * region.width +
                        (start[AXIS_WIDTH] - region.left);
        for (int y = 0; y < size[AXIS_HEIGHT]; y++, row += region.width)
            if (read_class_row(array_piece_row(&piece, 0, 0, y), piece.stride[AXIS_WIDTH],
                               mask->format, size[AXIS_WIDTH], row, err) < 0)
                return -1;
    }
    return more;
}
