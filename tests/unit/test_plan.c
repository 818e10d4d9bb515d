/* Fused and narrowed passes against one step at a time on whole images. */
#include "src/render/render.h"
#include "tests/unit/support/harness.h"
#include "tests/unit/support/images.h"

enum { MAX_SIDE = 40, MAX_TAPS = 2048 };

/* An image that each step replaces, using the two buffers in turn. */
struct replay {
    struct planes image;
    struct buffer memory[2];
    int current;
};

/* Returns the old image. */
static struct planes replace_image(struct replay *replay, struct extent size)
{
    struct prong_error err;
    struct planes old = replay->image;
    replay->current ^= 1;
    expect_success(planes_allocate(&replay->image, &replay->memory[replay->current], size,
                                   RGB_CHANNELS, &err));
    return old;
}

/* Where numpy.pad takes a position from, or -1 for the fill. */
static int padded_position(int position, int length, enum padding_mode mode)
{
    int repeats = mode == PADDING_SYMMETRIC;
    while (position < 0 || position >= length) {
        if (mode == PADDING_CONSTANT)
            return -1;
        if (mode == PADDING_EDGE || length == 1)
            return position < 0 ? 0 : length - 1;
        position = position < 0 ? -position - repeats : 2 * (length - 1) + repeats - position;
    }
    return position;
}

/* Crops, pads or flips. */
static void replay_move(struct replay *replay, const struct step *step)
{
    struct region region = step->region;
    if (region.width == 0)
        region = (struct region){0, 0, replay->image.width, replay->image.height};
    struct planes in = replace_image(replay, (struct extent){region.width, region.height});
    for (int y = 0; y < region.height; y++)
        for (int x = 0; x < region.width; x++) {
            int from_x = step->kind == STEP_HORIZONTAL_FLIP ? in.width - 1 - x : region.left + x;
            int from_y = step->kind == STEP_VERTICAL_FLIP ? in.height - 1 - y : region.top + y;
            from_x = padded_position(from_x, in.width, step->padding_mode);
            from_y = padded_position(from_y, in.height, step->padding_mode);
            for (int c = 0; c < RGB_CHANNELS; c++)
                *pixel_at(&replay->image, c, x, y) =
                    from_x < 0 || from_y < 0 ? step->fill[c] : *pixel_at(&in, c, from_x, from_y);
        }
}

static struct tap_window output_weights(int32_t *weights, int output, int inputs, double scale,
                                        enum filter filter)
{
    if (filter == FILTER_NEAREST) {
        double input = scale * 0.5;
        for (int i = 0; i < output; i++)
            input += scale;
        weights[0] = 1 << WEIGHT_BITS;
        return (struct tap_window){.start = (int)input, .end = (int)input + 1};
    }
    double center = (output + 0.5) * scale, inverse_scale = 1.0 / MAX(scale, 1.0), sum = 0;
    struct tap_window window = filter_window(center, filter_support(filter, scale), inputs);
    for (int i = window.start; i < window.end; i++)
        sum += filter_weight(filter, i, center, inverse_scale);
    for (int i = window.start; i < window.end; i++)
        weights[i - window.start] =
            filter_fixed_weight(filter_weight(filter, i, center, inverse_scale), sum);
    return window;
}

static uint8_t *along_axis(const struct planes *image, int c, bool down, int along, int line)
{
    return down ? pixel_at(image, c, line, along) : pixel_at(image, c, along, line);
}

static void replay_resize_axis(struct replay *replay, bool down, int outputs, enum filter filter)
{
    int inputs = down ? replay->image.height : replay->image.width;
    int lines = down ? replay->image.width : replay->image.height;
    if (inputs == outputs)
        return;
    struct planes in = replace_image(replay, down ? (struct extent){lines, outputs}
                                                  : (struct extent){outputs, lines});
    static int32_t weights[MAX_TAPS];
    for (int o = 0; o < outputs; o++) {
        struct tap_window window =
            output_weights(weights, o, inputs, (double)inputs / outputs, filter);
        for (int c = 0; c < RGB_CHANNELS; c++)
            for (int line = 0; line < lines; line++) {
                int32_t sum = 0;
                for (int i = window.start; i < window.end; i++)
                    sum += *along_axis(&in, c, down, i, line) * weights[i - window.start];
                *along_axis(&replay->image, c, down, o, line) = filter_round(sum);
            }
    }
}

static void replay_step(struct replay *replay, const struct step *step)
{
    replay_move(replay, step);
    if (step->kind != STEP_RESIZE && step->kind != STEP_RESIZED_CROP)
        return;
    if (replay->image.height > 100 * replay->image.width &&
        step->size.height < replay->image.height)
        replay_resize_axis(replay, true, step->size.height, step->filter);
    replay_resize_axis(replay, false, step->size.width, step->filter);
    replay_resize_axis(replay, true, step->size.height, step->filter);
}

/* A side often stays as it is, because the planner treats that specially. */
static struct extent random_size(struct rng *rng, struct extent size)
{
    if (rng_int(rng, 0, 4))
        size.width = rng_int(rng, 1, MAX_SIDE);
    if (rng_int(rng, 0, 4))
        size.height = rng_int(rng, 1, MAX_SIDE);
    return size;
}

static void add_random_step(struct rng *rng, struct steps *steps)
{
    struct extent in = steps->size;
    static const enum step_kind kinds[] = {STEP_RESIZED_CROP, STEP_RESIZE, STEP_CROP,
                                           STEP_CROP,         STEP_CROP,   STEP_HORIZONTAL_FLIP,
                                           STEP_VERTICAL_FLIP};
    struct step step = {.kind = kinds[rng_int(rng, 0, COUNT_OF(kinds) - 1)]};
    enum {
        INSIDE,
        CENTERED,
        PADDED
    } crop = step.kind == STEP_CROP ? rng_int(rng, INSIDE, PADDED) : INSIDE;
    if (step.kind == STEP_RESIZED_CROP || step.kind == STEP_CROP)
        step.region = rng_region(rng, in);
    if (crop == CENTERED) {
        struct extent size = random_size(rng, in);
        step.region = (struct region){(in.width - size.width) / 2, (in.height - size.height) / 2,
                                      size.width, size.height};
    }
    if (crop == PADDED) {
        int sides[4];
        for (int i = 0; i < 4; i++)
            sides[i] = rng_int_or_edge(rng, 0, 12);
        step.region = (struct region){-sides[0], -sides[1], in.width + sides[0] + sides[2],
                                      in.height + sides[1] + sides[3]};
        step.padding_mode = rng_int(rng, PADDING_CONSTANT, PADDING_SYMMETRIC);
        rng_bytes(rng, step.fill, sizeof step.fill);
    }
    step.size = (struct extent){step.region.width, step.region.height};
    if (step.kind == STEP_RESIZED_CROP || step.kind == STEP_RESIZE) {
        step.size = random_size(rng, step.region.width ? step.size : in);
        step.filter = rng_int(rng, FILTER_NEAREST, FILTER_LANCZOS);
    }
    step.call = (struct call){.fn = "step",
                              .args = "kind=#, region=[#, #, #, #], size=[#, #], filter=#, mode=#",
                              .number = {step.kind, step.region.left, step.region.top,
                                         step.region.width, step.region.height, step.size.width,
                                         step.size.height, step.filter, step.padding_mode}};
    steps_add(steps, step);
}

/* Gives the renderer only the planned region, amid noise, so that reading outside it shows. */
static void check_isas(struct rng *rng, const struct planes *image, const struct steps *steps,
                       const struct planes *expected, const char *description)
{
    struct prong_error err;
    struct plan plan;
    plan_compile(&plan, (struct extent){image->width, image->height}, steps);
    struct region region = plan.region;
    expect(region.left >= 0 && region.top >= 0 && region.left + region.width <= image->width &&
               region.top + region.height <= image->height,
           "%s: the region is outside the image", description);
    struct buffer memory = {0}, out = {0};
    struct planes part =
        random_image(rng, &memory, (struct extent){image->width, image->height}, image->channels);
    for (int c = 0; c < image->channels; c++)
        for (int y = region.top; y < region.top + region.height; y++)
            memcpy(pixel_at(&part, c, region.left, y), pixel_at(image, c, region.left, y),
                   (size_t)region.width);

    struct store store;
    store_prepare_plain(&store, steps->size, DTYPE_UINT8, LAYOUT_NCHW);
    size_t pixels = (size_t)steps->size.width * (size_t)steps->size.height;
    expect_success(buffer_reserve(&out, RGB_CHANNELS * pixels, &err));
    struct planes actual = planes_without_gaps(out.data, steps->size);
    for (int isa = 0; isa < kernels_isa_count(); isa++) {
        struct kernels kernels;
        struct memory_source source;
        struct renderer renderer = {.kernels = &kernels};
        kernels_select(&kernels, isa);
        rng_bytes(rng, out.data, RGB_CHANNELS * pixels);
        expect_success(render_sample(&renderer, memory_source_open(&source, part), &plan, &store,
                                     out.data, &err));
        expect_same_image(&actual, expected, kernels.isa, description);
        renderer_free(&renderer);
    }
    buffer_free(&memory);
    buffer_free(&out);
}

static void check_random_steps(struct rng *rng, struct extent size, int count)
{
    struct buffer memory = {0};
    struct planes image = random_image(rng, &memory, size, rng_int(rng, 0, 3) ? RGB_CHANNELS : 1);
    struct replay replay = {.image = image};
    struct steps steps = {.size = size};
    while (steps.count < count) {
        add_random_step(rng, &steps);
        replay_step(&replay, &steps.step[steps.count - 1]);
    }
    char description[2048] = "";
    FILE *stream = fmemopen(description, sizeof description - 1, "w");
    expect(stream, "out of memory");
    fprintf(stream, "%d x %d ", size.width, size.height);
    steps_write_json(stream, &steps);
    fclose(stream);
    check_isas(rng, &image, &steps, &replay.image, description);
    buffer_free(&memory);
    buffer_free(&replay.memory[0]);
    buffer_free(&replay.memory[1]);
}

TEST(random_steps_give_the_same_pixels_fused)
{
    struct rng rng = {.state = 1};
    for (int trial = 0; trial < 2000; trial++) {
        struct extent size = random_size(&rng, (struct extent){1, 1});
        check_random_steps(&rng, size, trial % 100 ? rng_int(&rng, 1, 6) : MAX_STEPS);
    }
}

TEST(very_tall_images_resize_down_first)
{
    struct rng rng = {.state = 2};
    for (int trial = 0; trial < 150; trial++) {
        int width = rng_int(&rng, 2, 4), height = 100 * width + rng_int(&rng, -1, 2);
        check_random_steps(&rng, (struct extent){width, height}, rng_int(&rng, 1, 2));
    }
}

static void expect_one_pass(const struct steps *steps, struct region region)
{
    struct plan plan;
    plan_compile(&plan, (struct extent){512, 512}, steps);
    assert_int_equal(plan.stage_count, 1);
    expect(memcmp(&plan.region, &region, sizeof region) == 0, "it decodes %d x %d at (%d, %d)",
           plan.region.width, plan.region.height, plan.region.left, plan.region.top);
}

TEST(the_usual_recipes_take_one_pass_and_decode_no_more_than_it_reads)
{
    struct region crop = {9, 4, 280, 300};
    struct steps training = {.size = {512, 512}}, evaluation = training;
    steps_add(&training, (struct step){.kind = STEP_RESIZED_CROP,
                                       .size = {224, 224},
                                       .region = crop,
                                       .filter = FILTER_BILINEAR});
    steps_add(&training, (struct step){.kind = STEP_HORIZONTAL_FLIP});
    steps_add(&training, (struct step){.kind = STEP_STORE});
    expect_one_pass(&training, crop);

    steps_add(&evaluation,
              (struct step){.kind = STEP_RESIZE, .size = {256, 256}, .filter = FILTER_BILINEAR});
    steps_add(&evaluation,
              (struct step){.kind = STEP_CROP, .size = {224, 224}, .region = {16, 16, 224, 224}});
    expect_one_pass(&evaluation, (struct region){31, 31, 450, 450});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_steps_give_the_same_pixels_fused),
        cmocka_unit_test(very_tall_images_resize_down_first),
        cmocka_unit_test(the_usual_recipes_take_one_pass_and_decode_no_more_than_it_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
