#include "io/decode/jpeg.h"

#include "io/decode/baseline.h"

#include <stdlib.h>
#include <string.h>

enum {
    STRIP_ROWS = 16,
    /* Upsampling treats the edge of a cropped scanline as the edge of the image, and switches
     * method when it is very narrow. So subsampled images are decoded this much wider. */
    UPSAMPLING_MARGIN = 4,
};

enum marker {
    MARKER_TEM = 0x01,
    MARKER_DHT = 0xC4,
    MARKER_DAC = 0xCC,
    MARKER_RST0 = 0xD0,
    MARKER_RST7 = 0xD7,
    MARKER_EOI = 0xD9,
    MARKER_DQT = 0xDB,
    MARKER_DRI = 0xDD,
    MARKER_APP0 = 0xE0,
    MARKER_APP15 = 0xEF,
    MARKER_COM = 0xFE,
};

struct jpeg_source {
    struct image_source source;
    struct jpeg_session session;
    struct decoder *decoder;
    struct region region;
    int skipped_columns; /* that libjpeg decodes left of the region */
    struct planes scanlines, strip;
    struct baseline_source baseline;
};

static bool may_follow_scan(int marker)
{
    return marker == MARKER_DHT || marker == MARKER_DAC || marker == MARKER_COM ||
           (marker >= MARKER_DQT && marker <= MARKER_DRI) ||
           (marker >= MARKER_APP0 && marker <= MARKER_APP15);
}

/* A crop near the top never reads the end of a single-scan file, where Pillow would find it cut
 * short or holding a stray marker. This looks there without decoding. */
static int check_markers(const uint8_t *at, const uint8_t *end, struct prong_error *err)
{
    bool scan_ended = false;
    while (end - at > 1 && (at = memchr(at, 0xFF, (size_t)(end - at - 1)))) {
        int marker = *++at;
        if (marker == MARKER_EOI)
            return 0;
        if (marker <= MARKER_TEM || marker == 0xFF ||
            (marker >= MARKER_RST0 && marker <= MARKER_RST7))
            continue;
        if (!may_follow_scan(marker))
            return fail_bad_image(err, "it has a stray marker 0x%02X in its data", marker);
        scan_ended = true;
        at += end - at > 2 ? MIN(1 + (at[1] << 8 | at[2]), end - at) : 0;
    }
    return scan_ended ? 0 : fail_bad_image(err, "the file is cut short");
}

static int select_region(struct image_source *source, struct region region, struct prong_error *err)
{
    struct jpeg_source *jpeg = (struct jpeg_source *)source;
    struct jpeg_decompress_struct *info = &jpeg->session.info;
    jpeg->region = region;
    jpeg->session.err = err;
    if (setjmp(jpeg->session.escape))
        return -1;
    int margin = info->max_h_samp_factor > 1 ? UPSAMPLING_MARGIN : 0;
    JDIMENSION left = (JDIMENSION)MAX(region.left - margin, 0);
    JDIMENSION width =
        (JDIMENSION)MIN(region.left + region.width + margin, source->size.width) - left;
    jpeg_crop_scanline(info, &left, &width);
    jpeg_skip_scanlines(info, (JDIMENSION)region.top);
    jpeg->skipped_columns = region.left - (int)left;

    struct extent scanlines = {(int)width * info->output_components, STRIP_ROWS};
    struct extent strip = {region.width, STRIP_ROWS};
    if (planes_allocate(&jpeg->scanlines, &jpeg->decoder->interleaved, scanlines, 1, err) < 0)
        return -1;
    return planes_allocate(&jpeg->strip, &jpeg->decoder->planar, strip, source->channels, err);
}

/* Pillow takes CMYK in a JPEG to be inverted, as Adobe writes it. */
static void split_cmyk(const struct planes *out, ptrdiff_t row, const uint8_t *in)
{
    for (int x = 0; x < out->width; x++, in += 4)
        for (int c = 0; c < RGB_CHANNELS; c++) {
            int ink = (255 - in[c]) * in[3] + 128;
            out->plane[c][row + x] = (uint8_t)(in[3] - ((ink + (ink >> 8)) >> 8));
        }
}

static void split_scanlines(struct jpeg_source *jpeg, struct planes *strip, int rows)
{
    int components = jpeg->session.info.output_components;
    struct region wanted = {jpeg->skipped_columns * components, 0, jpeg->region.width, rows};
    struct planes in = planes_crop(jpeg->scanlines, wanted);
    *strip = components == 1 ? in : jpeg->strip;
    strip->height = rows;
    for (int y = 0; y < rows && components > 1; y++) {
        ptrdiff_t row = y * strip->stride;
        if (components == RGB_CHANNELS)
            jpeg->decoder->kernels->split_rgb(strip->plane[0] + row, strip->plane[1] + row,
                                              strip->plane[2] + row, in.plane[0] + y * in.stride,
                                              (size_t)in.width);
        else
            split_cmyk(strip, row, in.plane[0] + y * in.stride);
    }
}

static int next_strip(struct image_source *source, struct planes *strip, struct prong_error *err)
{
    struct jpeg_source *jpeg = (struct jpeg_source *)source;
    struct jpeg_decompress_struct *info = &jpeg->session.info;
    jpeg->session.err = err;
    if (setjmp(jpeg->session.escape))
        return -1;
    int rows = MIN(jpeg->region.top + jpeg->region.height - (int)info->output_scanline, STRIP_ROWS);
    JSAMPROW scanlines[STRIP_ROWS];
    for (int y = 0; y < rows; y++)
        scanlines[y] = jpeg->scanlines.plane[0] + y * jpeg->scanlines.stride;
    for (int done = 0; done < rows;)
        done += (int)jpeg_read_scanlines(info, scanlines + done, (JDIMENSION)(rows - done));
    split_scanlines(jpeg, strip, rows);
    return 0;
}

/* Returns 1 if the baseline decoder has taken over, 0 if not, or -1. */
static int start(struct jpeg_source *jpeg, const uint8_t *bytes, size_t size,
                 struct prong_error *err)
{
    struct jpeg_decompress_struct *info = &jpeg->session.info;
    jpeg->session.err = err;
    if (setjmp(jpeg->session.escape))
        return -1;
    jpeg_session_start(&jpeg->session, bytes, size);
    int components = info->num_components;
    if (components != 1 && components != RGB_CHANNELS && components != 4)
        return fail_bad_image(err, "it has %d colour components", components);
    const uint8_t *scan = info->src->next_input_byte;
    jpeg_start_decompress(info); /* reads a file of several scans to its end */
    jpeg->source = (struct image_source){{(int)info->image_width, (int)info->image_height},
                                         MIN(components, RGB_CHANNELS),
                                         select_region,
                                         next_strip};
    if (jpeg_has_multiple_scans(info))
        return 0;
    int taken = jpeg->decoder->libjpeg_only
                    ? 0
                    : baseline_open(&jpeg->baseline, info, &scan, bytes + size,
                                    jpeg->decoder->kernels, err);
    return taken < 0 || check_markers(scan, bytes + size, err) < 0 ? -1 : taken;
}

struct image_source *jpeg_source_open(struct decoder *decoder, const uint8_t *bytes, size_t size,
                                      struct prong_error *err)
{
    if (!decoder->jpeg)
        decoder->jpeg = calloc(1, sizeof *decoder->jpeg);
    if (!decoder->jpeg) {
        (void)fail_memory(err);
        return NULL;
    }
    decoder->jpeg->decoder = decoder;
    int taken = start(decoder->jpeg, bytes, size, err);
    return taken < 0 ? NULL : taken ? &decoder->jpeg->baseline.source : &decoder->jpeg->source;
}

void jpeg_source_free(struct jpeg_source *jpeg)
{
    if (!jpeg)
        return;
    jpeg_session_end(&jpeg->session);
    baseline_free(&jpeg->baseline);
    free(jpeg);
}
