/* Compares our decoder of baseline JPEGs with libjpeg-turbo, on files that libjpeg-turbo makes. */
#include "io/decode/baseline.h"
#include "io/decode/decoder.h"
#include "tests/unit/support/harness.h"
#include "tests/unit/support/images.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SIDE = 150 };

struct file {
    unsigned char *bytes;
    unsigned long size;
    struct extent image;
    char description[96];
};

/* One decoder serves all files, as in a worker, so that stale state would show. */
static struct kernels kernels;
static struct decoder ours = {.kernels = &kernels},
                      libjpeg = {.kernels = &kernels, .libjpeg_only = true};
static struct buffer whole_memory, part_memory;

static struct file random_file(struct rng *rng)
{
    struct file file = {.image.width = rng_int(rng, 5, MAX_SIDE)};
    file.image.height = rng_int(rng, 1, MAX_SIDE);
    int sampling = rng_int(rng, 0, 3), quality = rng_int_or_edge(rng, 1, 100);
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&info);
    jpeg_mem_dest(&info, &file.bytes, &file.size);
    info.image_width = (JDIMENSION)file.image.width;
    info.image_height = (JDIMENSION)file.image.height;
    info.input_components = sampling ? RGB_CHANNELS : 1;
    info.in_color_space = sampling ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, quality, TRUE);
    info.comp_info[0].h_samp_factor = sampling == 1 ? 1 : 2;
    info.comp_info[0].v_samp_factor = sampling == 1 || sampling == 2 ? 1 : 2;
    info.optimize_coding = rng_int(rng, 0, 1);
    int interval = rng_int(rng, -20, 20);
    info.restart_interval = (unsigned)MAX(interval, 0);
    snprintf(file.description, sizeof file.description,
             "%d x %d, sampling %d, quality %d, restarts %u", file.image.width, file.image.height,
             sampling, quality, info.restart_interval);
    jpeg_start_compress(&info, TRUE);
    uint8_t pixels[MAX_SIDE * RGB_CHANNELS] = {0};
    for (JSAMPROW row = pixels; info.next_scanline < info.image_height;) {
        /* Repeated rows give the long runs of zeros that noise lacks. */
        if (rng_int(rng, 0, 7) == 0)
            rng_pixels(rng, pixels, sizeof pixels);
        jpeg_write_scanlines(&info, &row, 1);
    }
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    return file;
}

/* Returns false if the file is refused. */
static bool decode(struct decoder *decoder, const struct file *file, struct region region,
                   struct buffer *memory, struct planes *image)
{
    struct prong_error err;
    struct image_source *source = decoder_open(decoder, file->bytes, file->size, &err);
    if (source)
        assert_int_equal(image_read_region(source, region, memory, image, &err), 0);
    else
        assert_true(error_is_bad_image(&err));
    return source != NULL;
}

static bool regions_match_whole(struct rng *rng, const struct file *file, struct decoder *reference)
{
    struct planes whole, part;
    if (!decode(reference, file, (struct region){0, 0, file->image.width, file->image.height},
                &whole_memory, &whole))
        return false;
    for (int i = 0; i < 4; i++) {
        kernels_select(&kernels, rng_int(rng, 0, kernels_isa_count() - 1));
        struct region region = rng_region(rng, file->image);
        struct planes expected = planes_crop(whole, region);
        assert_true(decode(&ours, file, region, &part_memory, &part));
        expect_same_image(&part, &expected, kernels.isa, file->description);
    }
    return true;
}

static void regions_match_libjpeg_turbo(void **state)
{
    (void)state;
    struct rng rng = {.state = 1};
    struct prong_error err;
    for (int i = 0; i < 300; i++) {
        struct file file = random_file(&rng);
        struct image_source *source = decoder_open(&ours, file.bytes, file.size, &err);
        struct image_source *reference = decoder_open(&libjpeg, file.bytes, file.size, &err);
        assert_true(source && reference && source->next_strip != reference->next_strip);
        assert_true(regions_match_whole(&rng, &file, &libjpeg));
        free(file.bytes);
    }
}

static void corrupt_scans_decode_the_same_in_every_region(void **state)
{
    (void)state;
    struct rng rng = {.state = 2};
    int decoded = 0;
    for (int i = 0; i < 300; i++) {
        struct file file = random_file(&rng);
        unsigned char *scan = memmem(file.bytes, file.size, "\xFF\xDA", 2);
        assert_non_null(scan);
        int first = (int)(scan - file.bytes) + 2 + scan[3], last = (int)file.size - 3;
        for (int damage = rng_int(&rng, 1, 6); damage > 0; damage--) {
            int at = rng_int(&rng, first, last);
            file.bytes[at] = (unsigned char)rng_int_or_edge(&rng, 0, 254);
        }
        decoded += regions_match_whole(&rng, &file, &ours);
        free(file.bytes);
    }
    assert_in_range(decoded, 200, 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regions_match_libjpeg_turbo),
        cmocka_unit_test(corrupt_scans_decode_the_same_in_every_region),
    };
    kernels_select(&kernels, 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
