/* Every image format and its metadata: a file is refused with a reason, or else any crop of it is
 * part of the whole, whatever was decoded before. */
#include "io/decode/decoder.h"
#include "src/base/hash.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/rng.h"

/* A few bytes can declare an image that is valid, and takes a gigabyte and seconds to decode. */
enum { MAX_PIXELS = 1 << 15 };

static struct image_source *open_upright(struct decoder *decoder, const uint8_t *data, size_t size,
                                         struct prong_error *err)
{
    struct image_source *source = decoder_open(decoder, data, size, err);
    return source ? decoder_upright(decoder, source, err) : NULL;
}

static void require_same(const struct planes *a, const struct planes *b)
{
    require(a->channels == b->channels);
    for (int c = 0; c < a->channels; c++)
        for (int y = 0; y < a->height; y++)
            require(memcmp(a->plane[c] + y * a->stride, b->plane[c] + y * b->stride,
                           (size_t)a->width) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct kernels kernels;
    static struct decoder reused = {.kernels = &kernels, .max_pixels = MAX_PIXELS};
    static struct buffer whole_memory, crop_memory;
    struct prong_error err = {0};
    if (!kernels.isa)
        kernels_select(&kernels, kernels_isa_count() - 1);

    struct image_source *source = open_upright(&reused, data, size, &err);
    if (!source) {
        require(error_is_bad_image(&err));
        require_message(&err);
        return 0;
    }
    struct planes whole, crop;
    struct region region = {0, 0, source->size.width, source->size.height};
    require(image_read_region(source, region, &whole_memory, &whole, &err) == 0);

    struct rng rng = {.state = hash_bytes(data, size)};
    region = rng_region(&rng, source->size);
    struct decoder fresh = {.kernels = &kernels, .max_pixels = MAX_PIXELS};
    source = open_upright(&fresh, data, size, &err);
    require(source && image_read_region(source, region, &crop_memory, &crop, &err) == 0);
    struct planes expected = planes_crop(whole, region);
    require_same(&crop, &expected);
    decoder_free(&fresh);
    return 0;
}
