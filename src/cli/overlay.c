#include "src/cli/overlay.h"

#include <math.h>
#include <string.h>

/* A picture gets one more pixel of line width for each this many of its shorter side. */
enum { PIXELS_PER_LINE_WIDTH = 256 };

struct color {
    uint8_t value[RGB_CHANNELS];
};

/* Full hues, about a golden angle apart, so that neighbouring numbers differ most. */
static struct color color_of(int64_t number)
{
    enum { SECTOR = 255, HUES = 6 * SECTOR, STEP = 583 };
    int hue = (int)((uint64_t)number * STEP % HUES);
    struct color color;
    for (int c = 0; c < RGB_CHANNELS; c++) {
        int distance = (hue + HUES - 2 * SECTOR * c) % HUES;
        color.value[c] = (uint8_t)CLAMP(2 * SECTOR - MIN(distance, HUES - distance), 0, SECTOR);
    }
    return color;
}

static void tint(struct canvas canvas, int x, int y, struct color color)
{
    uint8_t *pixel = canvas_at(canvas, x, y).origin;
    for (int c = 0; c < RGB_CHANNELS; c++)
        pixel[c] = (uint8_t)((pixel[c] + color.value[c]) / 2);
}

/* Right and bottom are exclusive. What lies outside the picture is left out. */
static void fill(struct canvas canvas, struct extent size, int left, int top, int right, int bottom,
                 struct color color)
{
    for (int y = MAX(top, 0); y < MIN(bottom, size.height); y++)
        for (int x = MAX(left, 0); x < MIN(right, size.width); x++)
            memcpy(canvas_at(canvas, x, y).origin, color.value, RGB_CHANNELS);
}

void overlay_mask(struct canvas canvas, struct extent size, const uint8_t *mask)
{
    for (int y = 0; y < size.height; y++)
        for (int x = 0; x < size.width; x++, mask += sizeof(uint16_t)) {
            uint16_t class;
            memcpy(&class, mask, sizeof class);
            if (class)
                tint(canvas, x, y, color_of(class));
        }
}

/* Returns the end of its bits. */
static const uint8_t *draw_instance(struct canvas canvas, const int32_t *rectangle,
                                    const uint8_t *bits, struct color color)
{
    for (int y = 0; y < rectangle[3]; y++, bits += DIVIDE_UP(rectangle[2], 8))
        for (int x = 0; x < rectangle[2]; x++)
            if (bits[x / 8] & 0x80 >> x % 8)
                tint(canvas, rectangle[0] + x, rectangle[1] + y, color);
    return bits;
}

static int pixel_of(float coordinate)
{
    return (int)CLAMP(coordinate, -MAX_COORDINATE, MAX_COORDINATE);
}

/* The line lies within the box. */
static void draw_box(struct canvas canvas, struct extent size, const float *box, int line,
                     struct color color)
{
    int left = pixel_of(floorf(box[0])), top = pixel_of(floorf(box[1]));
    int right = pixel_of(ceilf(box[2])), bottom = pixel_of(ceilf(box[3]));
    fill(canvas, size, left, top, right, MIN(top + line, bottom), color);
    fill(canvas, size, left, MAX(bottom - line, top), right, bottom, color);
    fill(canvas, size, left, top, MIN(left + line, right), bottom, color);
    fill(canvas, size, MAX(right - line, left), top, right, bottom, color);
}

/* Each keypoint has a colour of its own, which shows whether a flip has mixed up left and right. */
static void draw_keypoints(struct canvas canvas, struct extent size, const float *point, int count,
                           int line)
{
    for (int k = 0; k < count; k++, point += KEYPOINT_VALUES) {
        int x = pixel_of(floorf(point[0])), y = pixel_of(floorf(point[1]));
        if (point[2] > 0)
            fill(canvas, size, x - line, y - line, x + line + 1, y + line + 1, color_of(k));
    }
}

void overlay_objects(struct canvas canvas, struct extent size, const struct prong_objects *objects,
                     int64_t sample)
{
    int64_t first = objects->offsets[sample], end = objects->offsets[sample + 1];
    int line = 1 + MIN(size.width, size.height) / PIXELS_PER_LINE_WIDTH;
    int count = objects->keypoint_count;
    if (objects->mask_rectangles) {
        const uint8_t *bits = objects->mask_bits + objects->mask_offsets[sample];
        for (int64_t i = first; i < end; i++)
            bits = draw_instance(canvas, objects->mask_rectangles + 4 * i, bits,
                                 color_of(objects->labels[i]));
    }
    for (int64_t i = first; i < end; i++)
        draw_box(canvas, size, objects->boxes + 4 * i, line, color_of(objects->labels[i]));
    for (int64_t i = first; objects->keypoints && i < end; i++)
        draw_keypoints(canvas, size, objects->keypoints + i * count * KEYPOINT_VALUES, count, line);
}
