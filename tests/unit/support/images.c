#include "tests/unit/support/images.h"

#include "tests/unit/support/harness.h"

struct planes random_image(struct rng *rng, struct buffer *memory, struct extent size, int channels)
{
    struct prong_error err;
    struct planes image;
    expect_success(planes_allocate(&image, memory, size, channels, &err));
    rng_pixels(rng, memory->data, memory->capacity + BUFFER_SLACK);
    return image;
}

void expect_same_image(const struct planes *actual, const struct planes *expected, const char *isa,
                       const char *description)
{
    expect(actual->width == expected->width && actual->height == expected->height,
           "%s, %s: the size is %d x %d, not %d x %d", isa, description, actual->width,
           actual->height, expected->width, expected->height);
    for (int c = 0; c < MAX(actual->channels, expected->channels); c++)
        for (int y = 0; y < expected->height; y++) {
            const uint8_t *got = pixel_at(actual, c, 0, y), *wanted = pixel_at(expected, c, 0, y);
            if (memcmp(got, wanted, (size_t)expected->width) == 0)
                continue;
            for (int x = 0; x < expected->width; x++)
                expect(got[x] == wanted[x], "%s, %s: channel %d at (%d, %d) is %d, not %d", isa,
                       description, c, x, y, got[x], wanted[x]);
        }
}
