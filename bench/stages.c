/* Times each kind of stage on an image of 224 x 224, with each instruction set in turn. */
#include "src/render/render.h"
#include "tests/unit/support/recipe_words.h"
#include "tests/unit/support/rng.h"

#include <stdlib.h>

enum { SIDE = 224, ROUNDS = 15, MAX_ISAS = 4 };

static const struct row {
    const char *name, *op;
    enum stage_kind kind;
} rows[] = {
    {"table", "invert gaussian_noise sigma=0", STAGE_TABLE},
    {"grey", "grayscale", STAGE_GREY},
    {"saturation", "color_jitter saturation=1.5,1.5", STAGE_SATURATION},
    {"hue", "color_jitter hue=0.1,0.1", STAGE_HUE},
    {"contrast", "color_jitter contrast=1.5,1.5", STAGE_CONTRAST},
    {"autocontrast", "autocontrast", STAGE_AUTOCONTRAST},
    {"equalize", "equalize", STAGE_EQUALIZE},
    {"noise", "gaussian_noise", STAGE_NOISE},
    {"sharpness", "sharpness sharpness_factor=2", STAGE_SHARPNESS},
    {"gaussian, sigma 1", "gaussian_blur kernel_size=23 sigma=1", STAGE_GAUSSIAN},
    {"box blur, radius 1", "pillow_gaussian_blur radius=1", STAGE_BOX_BLUR},
    {"box blur, radius 2", "pillow_gaussian_blur radius=2", STAGE_BOX_BLUR},
    {"rotate, nearest", "random_rotation degrees=20,20", STAGE_WARP},
    {"rotate, bilinear", "random_rotation degrees=20,20 interpolation=bilinear", STAGE_WARP},
    {"rotate, bicubic", "random_rotation degrees=20,20 interpolation=bicubic", STAGE_WARP},
    {"shear x, bicubic", "random_affine degrees=0 shear=15,15 interpolation=bicubic", STAGE_WARP},
    {"shear y, bicubic", "random_affine degrees=0 shear=0,0,15,15 interpolation=bicubic",
     STAGE_WARP},
    {"perspective", "random_perspective p=1", STAGE_WARP},
    {"elastic, sigma 5", "elastic_transform", STAGE_GRID},
};

static struct prong_error err;

static void require(int result)
{
    if (result == 0)
        return;
    fprintf(stderr, "%s\n", err.text);
    exit(EXIT_FAILURE);
}

static void time_row(const struct row *row, struct planes image, struct renderer *renderers,
                     int isa_count)
{
    static struct steps steps;
    static struct plan plan;
    static struct store store;
    static uint8_t sample[RGB_CHANNELS * SIDE * SIDE];
    char text[256];
    snprintf(text, sizeof text, "center_crop size=%d %s", SIDE, row->op);
    struct node *tree = recipe_from_words(text);
    struct recipe recipe;
    struct extent size = {SIDE, SIDE};
    require(recipe_read(&recipe, tree, true, NULL, &err));
    require(store_prepare(&store, &recipe, DTYPE_UINT8, LAYOUT_NCHW, &err));
    require(recipe_draw(&recipe, 0, (struct sample_key){0}, size, &steps, &err));
    plan_compile(&plan, size, &steps);
    double min[MAX_ISAS] = {0};
    for (int turn = 0; turn < ROUNDS * isa_count; turn++) {
        int isa = turn % isa_count;
        struct memory_source source;
        double *seconds = &renderers[isa].seconds[row->kind];
        for (int run = 0; run < 2; run++) {
            *seconds = 0;
            require(render_sample(&renderers[isa], memory_source_open(&source, image), &plan,
                                  &store, sample, &err));
        }
        min[isa] = turn < isa_count ? *seconds : MIN(min[isa], *seconds);
    }
    printf("\n| %-20s |", row->name);
    for (int isa = 0; isa < isa_count; isa++)
        printf(" %9.1f |", min[isa] * 1e6);
    recipe_free(&recipe);
    node_free(tree);
}

int main(void)
{
    static struct kernels kernels[MAX_ISAS];
    static struct renderer renderers[MAX_ISAS];
    int isa_count = MIN(kernels_isa_count(), MAX_ISAS);
    struct buffer memory = {0};
    struct planes image;
    require(planes_allocate(&image, &memory, (struct extent){SIDE, SIDE}, RGB_CHANNELS, &err));
    rng_bytes(&(struct rng){.state = 1}, memory.data, memory.capacity);
    printf("Microseconds for %d x %d pixels: the least of %d rounds\n\n| %-20s |", SIDE, SIDE,
           ROUNDS, "stage");
    for (int isa = 0; isa < isa_count; isa++) {
        kernels_select(&kernels[isa], isa);
        renderers[isa].kernels = &kernels[isa];
        printf(" %9s |", kernels[isa].isa);
    }
    printf("\n|----------------------|");
    for (int isa = 0; isa < isa_count; isa++)
        printf("----------:|");
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        time_row(&rows[i], image, renderers, isa_count);
    printf("\n");
    buffer_free(&memory);
    return EXIT_SUCCESS;
}
