/* Writes the fuzzers' first inputs to seeds/pack and seeds/job, in the current folder. */
#include "src/base/files.h"
#include "tests/fuzz/pack_input.h"
#include "tests/unit/support/index_bytes.h"
#include "tests/unit/support/synthetic_jpeg.h"

#include <jpeglib.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 19, HEIGHT = 17 };

static struct prong_error err;
static uint8_t pixels[4 * WIDTH * HEIGHT];

static void require(bool success)
{
    if (success)
        return;
    fprintf(stderr, "cannot make the seeds: %s\n", err.text);
    exit(EXIT_FAILURE);
}

static void save_seed(const char *target, const void *bytes, size_t size)
{
    static int number;
    char path[PATH_MAX];
    require(path_format(path, &err, "seeds/%s/%d", target, number++) == 0 &&
            file_save(path, bytes, size, &err) == 0);
}

/* The target fills in the record's checksum. */
static void save_pack(enum record_kind kind, struct extent image, const void *record, size_t size)
{
    static uint8_t count;
    struct pack_entry entry = {.size = (uint32_t)size,
                               .kind = kind,
                               .width = (uint32_t)image.width,
                               .height = (uint32_t)image.height};
    struct buffer index = {0}, seed = {0};
    require(index_bytes_make(&index, &entry, 1, &err) == 0);
    struct pack_choices choices = {.index_bytes = (uint16_t)index.size,
                                   .isa = count,
                                   .filter = count,
                                   .width = 255,
                                   .height = 255};
    count++;
    require(buffer_append(&seed, &choices, sizeof choices, &err) == 0 &&
            buffer_append(&seed, index.data, index.size, &err) == 0 &&
            buffer_append(&seed, record, size, &err) == 0);
    save_seed("pack", seed.data, seed.size);
    buffer_free(&index);
    buffer_free(&seed);
}

static void save_tiled(struct rng *rng, enum record_kind kind, struct extent size)
{
    struct kernels plain;
    struct synthetic_jpeg jpeg;
    struct buffer record = {0};
    struct pack_entry entry;
    kernels_select(&plain, 0);
    synthetic_jpeg_random(&jpeg, rng, kind, size);
    require(tiled_encode(&jpeg.image, &plain, &record, &entry, &err) == 1);
    save_pack(kind, size, record.data, record.size);
    synthetic_jpeg_free(&jpeg);
    buffer_free(&record);
}

static void save_jpeg(J_COLOR_SPACE space, int components, bool progressive)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&info);
    jpeg_mem_dest(&info, &bytes, &size);
    info.image_width = WIDTH;
    info.image_height = HEIGHT;
    info.in_color_space = space;
    info.input_components = components;
    jpeg_set_defaults(&info);
    info.optimize_coding = TRUE;
    if (progressive)
        jpeg_simple_progression(&info);
    jpeg_start_compress(&info, TRUE);
    for (ptrdiff_t y = 0; y < HEIGHT; y++)
        jpeg_write_scanlines(&info, &(JSAMPROW){pixels + y * WIDTH * components}, 1);
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    save_pack(RECORD_ORIGINAL, (struct extent){WIDTH, HEIGHT}, bytes, size);
    free(bytes);
}

static void save_png(png_uint_32 format)
{
    png_image image = {
        .version = PNG_IMAGE_VERSION, .width = WIDTH, .height = HEIGHT, .format = format};
    uint8_t bytes[2 * sizeof pixels];
    png_alloc_size_t size = sizeof bytes;
    require(png_image_write_to_memory(&image, bytes, &size, 0, pixels, 0, NULL));
    save_pack(RECORD_ORIGINAL, (struct extent){WIDTH, HEIGHT}, bytes, size);
}

static void save_packs(void)
{
    struct rng rng = {.state = 1};
    rng_bytes(&rng, pixels, sizeof pixels);
    save_pack(RECORD_BAD, (struct extent){0, 0}, "a reason", strlen("a reason"));
    save_pack(RECORD_RAW_GREY, (struct extent){5, 4}, pixels, 20);
    save_pack(RECORD_RAW_RGB, (struct extent){5, 4}, pixels, 60);
    save_jpeg(JCS_GRAYSCALE, 1, false);
    save_jpeg(JCS_RGB, 3, false);
    save_jpeg(JCS_RGB, 3, true);
    save_jpeg(JCS_CMYK, 4, false);
    save_png(PNG_FORMAT_GRAY);
    save_png(PNG_FORMAT_RGBA);
    for (int kind = RECORD_TILED_GREY; kind < RECORD_KIND_COUNT; kind++) {
        save_tiled(&rng, kind, (struct extent){9, 9});
        save_tiled(&rng, kind, (struct extent){66, 7});
        save_tiled(&rng, kind, (struct extent){7, 66});
    }
}

#define PATHS "dataset: {path: in}\noutput: {path: out}\n"
#define SAVE_JOB(text) save_seed("job", text, sizeof(text) - 1)

static void save_jobs(void)
{
    SAVE_JOB("dataset: {path: ~/in, on_error: fail, cache: c}\n"
             "seed: 1_000\nepochs: 2\nshuffle: no\nbatch_size: 4\nthreads: auto\n"
             "recipe:\n"
             "  - random_resized_crop: {size: 24, scale: [0.1, 1], ratio: [3/4, 4/3]}\n"
             "  - random_horizontal_flip\n"
             "  - normalize: {mean: [0.4, 0.5, 0.6], std: 0.2}\n"
             "output: {path: out, dtype: float16, layout: nhwc, segment_samples: 64}\n");
    SAVE_JOB(PATHS "recipe: [resize: {size: 16, max_size: 90, interpolation: bicubic},\n"
                   "  center_crop: &size {size: [20, 9]}, Resize: *size]\n");
    SAVE_JOB(PATHS "recipe: [random_crop: {size: 30, padding: [1, 2, 3, 4], pad_if_needed: true,\n"
                   "  fill: [1, 2, 3], padding_mode: reflect}, random_vertical_flip: {p: 1},\n"
                   "  resize: {size: 7, interpolation: nearest, antialias: false}]\n");
    SAVE_JOB(PATHS "recipe: [center_crop, random_horizontal_flip]\0recipe.center_crop.size=[8, 9]\0"
                   "recipe.1.random_horizontal_flip.p=1\0output.dtype=bfloat16");
    SAVE_JOB(PATHS
             "repeats: 2\nplan: {fuse: no, strip_kib: 1}\n"
             "recipe: [center_crop: {size: 19}, views: [{count: 2, recipe: [grayscale]},\n"
             "  {recipe: [random_apply: {p: 0.9, transforms: [invert, equalize]},\n"
             "  random_choice: {p: [1, 2], transforms: [autocontrast, pad: {padding: 0}]}]}],\n"
             "  normalize: {mean: 0, std: 1}, random_erasing: {value: random, p: 1}, cutout]\n");
    SAVE_JOB(PATHS
             "recipe: [random_rotation: {degrees: 90, expand: true, center: [1, 2]},\n"
             "  random_affine: {degrees: [0, 9], translate: [0.1, 1], scale: [1, 2], shear: 5,\n"
             "  interpolation: bicubic, fill: 9}, resize: {size: [12, 20]}, gaussian_noise,\n"
             "  gaussian_blur: {kernel_size: 5, sigma: 1}, pillow_gaussian_blur: {radius: 3}]\n");
    SAVE_JOB(PATHS
             "recipe: [center_crop: {size: 9}, color_jitter: {brightness: 1, contrast: 2,\n"
             "  saturation: [0, 3], hue: 0.5}, rand_augment: {num_ops: 5, magnitude: 30},\n"
             "  timm_rand_augment: {p: 1, magnitude_std: 9, magnitude_max: 20}, auto_augment,\n"
             "  trivial_augment_wide: {num_magnitude_bins: 2}, solarize: {threshold: 9},\n"
             "  posterize: {bits: 0}, sharpness: {sharpness_factor: 9}, cutout: {value: 7}]\n");
    SAVE_JOB(
        PATHS
        "recipe: [resize: {size: [14, 19], interpolation: lanczos}, random_order: {transforms: [\n"
        "  pad: {padding: [-2, 1, 3, -1], padding_mode: edge}, random_photometric_distort,\n"
        "  random_perspective: {distortion_scale: 1, p: 1}]}, ten_crop: {size: 9},\n"
        "  elastic_transform: {alpha: 90, sigma: [1, 2]}, aug_mix: {severity: 10, alpha: 0.1}]\n");
    SAVE_JOB(PATHS "recipe: [center_crop: {size: 9}, timm_auto_augment: {config: v0r-mstd0.5},\n"
                   "  timm_auto_augment: {config: rand-m9-n3-p0.9-mstd0.5-mmax12-inc1-t3aw}]\n");
    SAVE_JOB(PATHS "recipe: [ToImage, center_crop: {size: 9}, ToDtype: {dtype: half, scale: yes},\n"
                   "  pad: {padding: 1}, cutout, to_tensor, normalize: {mean: 128, std: 64}]\n");
    SAVE_JOB(PATHS "recipe: [pad: {padding: (1, 1, 1, 1), fill: (0, 9, 0)}, MixUp]\n");
    SAVE_JOB("\0dataset.path='in'\0output={path: out}\0recipe=[resize: {size: [2, 3]}]\0seed=");
}

int main(void)
{
    require(folder_make("seeds/pack", &err) == 0 && folder_make("seeds/job", &err) == 0);
    save_packs();
    save_jobs();
    return EXIT_SUCCESS;
}
