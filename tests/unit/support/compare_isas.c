#include "tests/unit/support/compare_isas.h"

#include "tests/unit/support/harness.h"
#include "tests/unit/support/images.h"

enum { GUARD_COLUMNS = 64, GUARD_ROWS = 4 };

static void copy_image(const struct planes *to, const struct planes *from)
{
    for (int c = 0; c < from->channels; c++)
        for (int y = 0; y < from->height; y++)
            memcpy(pixel_at(to, c, 0, y), pixel_at(from, c, 0, y), (size_t)from->width);
}

void expect_isas_agree(struct rng *rng, const struct kernel_case *test)
{
    int alignment = MAX(test->alignment, 1);
    struct region writable = {GUARD_COLUMNS + rng_int(rng, 0, 63) / alignment * alignment,
                              GUARD_ROWS, test->size.width, test->size.height};
    struct extent whole = {writable.left + writable.width + GUARD_COLUMNS,
                           writable.height + 2 * GUARD_ROWS};
    struct buffer memory[3] = {{0}};
    struct planes before = random_image(rng, &memory[0], whole, test->channels);
    struct planes after = random_image(rng, &memory[1], whole, test->channels);
    struct planes plain = random_image(rng, &memory[2], test->size, test->channels);
    struct planes out = planes_crop(after, writable), unwritten = planes_crop(before, writable);
    struct planes actual = planes_crop(out, test->defined);
    struct planes expected = planes_crop(plain, test->defined);
    char guards[sizeof test->description + 32];
    snprintf(guards, sizeof guards, "%s, guard bytes", test->description);

    for (int isa = 0; isa < kernels_isa_count(); isa++) {
        struct kernels kernels;
        kernels_select(&kernels, isa);
        copy_image(&after, &before);
        test->call(&kernels, &out, test->arguments);
        if (isa == 0)
            copy_image(&plain, &out);
        else
            expect_same_image(&actual, &expected, kernels.isa, test->description);
        copy_image(&out, &unwritten);
        expect_same_image(&after, &before, kernels.isa, guards);
    }
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        buffer_free(&memory[i]);
}
