/* Renders seeded recipes from seeded tiled records, and prints one digest of all the samples. It
 * must be the same on every processor, compiler and isa: CMakeLists.txt here holds the value.
 * A second argument chooses the heavy recipes. */
#include "io/pack/tiled_source.h"
#include "src/base/hash.h"
#include "src/recipe/recipe.h"
#include "src/render/render.h"
#include "tests/unit/support/recipe_words.h"
#include "tests/unit/support/synthetic_jpeg.h"

#include <inttypes.h>
#include <stdlib.h>

enum { IMAGES = 12, SAMPLES = 16 };

static const char *const light_recipes[] = {
    "random_resized_crop size=64 random_horizontal_flip "
    "normalize mean=0.485,0.456,0.406 std=0.229,0.224,0.225",
    "random_resized_crop size=13,21 scale=0.01,1 ratio=0.2,5 interpolation=bicubic",
    "resize size=48 center_crop size=42 random_vertical_flip",
    "resize size=37 interpolation=nearest random_crop size=40 padding=5 padding_mode=reflect "
    "resize size=75,9 interpolation=bicubic",
    "random_crop size=70 pad_if_needed=true fill=10,20,30 normalize mean=0.1 std=0.003",
    NULL,
};

static const char *const heavy_recipes[] = {
    "random_resized_crop size=48 color_jitter brightness=0.8 contrast=0.8 saturation=0.8 hue=0.2 "
    "random_grayscale gaussian_blur kernel_size=23 pillow_gaussian_blur gaussian_noise",
    "random_resized_crop size=40 timm_rand_augment num_layers=8 magnitude=7 magnitude_std=1 "
    "normalize mean=0.5 std=0.25 random_erasing value=random cutout",
    "random_rotation degrees=180 expand=true center_crop size=50 rand_augment num_ops=6 "
    "trivial_augment_wide interpolation=bilinear auto_augment",
    "random_affine degrees=9 translate=0.1,0.1 scale=0.5,2 shear=9 interpolation=bicubic "
    "center_crop size=30 grayscale pad padding=3",
    NULL,
};

static struct prong_error err;

static void require(bool success)
{
    if (success)
        return;
    fprintf(stderr, "%s\n", err.text);
    exit(EXIT_FAILURE);
}

static uint64_t digest_recipe(uint64_t digest, const char *text, const struct record *records,
                              const struct kernels *kernels)
{
    struct node *tree = recipe_from_words(text);
    struct tiled_source tiled = {0};
    struct renderer renderer = {.kernels = kernels};
    struct buffer sample = {0};
    for (int i = 0; i < SAMPLES; i++) {
        struct sample_key key = {
            .seed = (int64_t)(digest >> 1), .epoch = i / IMAGES, .position = i % IMAGES};
        struct image_source *source =
            tiled_source_open(&tiled, &records[random_shuffle(key, IMAGES)], kernels);
        struct recipe recipe;
        require(recipe_read(&recipe, tree, i % DTYPE_COUNT == DTYPE_UINT8, NULL, &err) == 0);
        struct steps steps;
        struct plan plan;
        struct store store;
        require(store_prepare(&store, &recipe, i % DTYPE_COUNT, i / DTYPE_COUNT % 2, &err) == 0);
        require(recipe_draw(&recipe, 0, key, source->size, &steps, &err) == 0);
        plan_compile(&plan, source->size, &steps);
        require(buffer_reserve(&sample, store.sample_bytes, &err) == 0 &&
                render_sample(&renderer, source, &plan, &store, sample.data, &err) == 0);
        digest = hash_extend(digest, sample.data, store.sample_bytes);
        recipe_free(&recipe);
    }
    buffer_free(&sample);
    renderer_free(&renderer);
    tiled_source_free(&tiled);
    node_free(tree);
    return digest;
}

/* The records count too: a pack must not depend on the machine that made it. */
static uint64_t digest_isa(const struct kernels *kernels, const char *const *recipes)
{
    struct rng rng = {.state = 1};
    struct buffer memory[IMAGES] = {{0}};
    struct record records[IMAGES];
    uint64_t digest = 0;
    for (int i = 0; i < IMAGES; i++) {
        struct synthetic_jpeg jpeg;
        int width = rng_int(&rng, 20, 300), height = rng_int(&rng, 20, 300);
        synthetic_jpeg_random(&jpeg, &rng, RECORD_TILED_GREY + i % 4,
                              (struct extent){width, height});
        records[i] = (struct record){.path = "the records", .fd = -1};
        require(tiled_encode(&jpeg.image, kernels, &memory[i], &records[i].entry, &err) == 1);
        records[i].memory = memory[i].data;
        digest = hash_extend(digest, memory[i].data, memory[i].size);
        synthetic_jpeg_free(&jpeg);
    }
    for (size_t i = 0; recipes[i]; i++)
        digest = digest_recipe(digest, recipes[i], records, kernels);
    for (int i = 0; i < IMAGES; i++)
        buffer_free(&memory[i]);
    return digest;
}

int main(int argc, char **argv)
{
    int status = EXIT_SUCCESS;
    for (int isa = 0; isa < kernels_isa_count(); isa++) {
        struct kernels kernels;
        kernels_select(&kernels, isa);
        uint64_t digest = digest_isa(&kernels, argc > 2 ? heavy_recipes : light_recipes);
        printf("%016" PRIx64 " %s\n", digest, kernels.isa);
        if (argc > 1 && digest != strtoull(argv[1], NULL, 16)) {
            printf("expected %s\n", argv[1]);
            status = EXIT_FAILURE;
        }
    }
    return status;
}
