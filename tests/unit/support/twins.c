#include "tests/unit/support/twins.h"

#include "tests/unit/support/harness.h"
#include "tests/unit/support/pictures.h"

enum { GUARD_COLUMNS = 64, GUARD_ROWS = 4 };

static void copy_picture(const struct planes *to, const struct planes *from)
{
    for (int c = 0; c < from->channels; c++)
        for (int y = 0; y < from->height; y++)
            memcpy(pixel_at(to, c, 0, y), pixel_at(from, c, 0, y), (size_t)from->width);
}

void expect_twins(struct rng *rng, const struct twin_case *twin)
{
    int alignment = MAX(twin->alignment, 1);
    struct region writable = {GUARD_COLUMNS + rng_int(rng, 0, 63) / alignment * alignment,
                              GUARD_ROWS, twin->size.width, twin->size.height};
    struct extent whole = {writable.left + writable.width + GUARD_COLUMNS,
                           writable.height + 2 * GUARD_ROWS};
    struct buffer memory[3] = {{0}};
    struct planes before = roll_picture(rng, &memory[0], whole, twin->channels);
    struct planes after = roll_picture(rng, &memory[1], whole, twin->channels);
    struct planes plain = roll_picture(rng, &memory[2], twin->size, twin->channels);
    struct planes out = planes_crop(after, writable), unwritten = planes_crop(before, writable);
    struct planes actual = planes_crop(out, twin->defined);
    struct planes expected = planes_crop(plain, twin->defined);
    char guards[sizeof twin->description + 32];
    snprintf(guards, sizeof guards, "%s, guard bytes", twin->description);

    for (int level = 0; level < kernels_isa_count(); level++) {
        struct kernels kernels;
        kernels_select(&kernels, level);
        copy_picture(&after, &before);
        twin->call(&kernels, &out, twin->arguments);
        if (level == 0)
            copy_picture(&plain, &out);
        else
            expect_same_picture(&actual, &expected, kernels.isa, twin->description);
        copy_picture(&out, &unwritten);
        expect_same_picture(&after, &before, kernels.isa, guards);
    }
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        buffer_free(&memory[i]);
}
