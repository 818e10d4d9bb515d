#include "io/decode/jpeg.h"

#include "io/decode/baseline.h"
#include "io/decode/formats.h"
#include "io/decode/jpeg_markers.h"

#include <stdlib.h>

enum {
    STRIP_ROWS = 16,
    /* Upsampling treats the edge of a cropped scanline as the edge of the image, and switches
     * method when it is very narrow. So subsampled images are decoded this much wider. */
    UPSAMPLING_MARGIN = 4,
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

static int select_region(struct image_source *source, struct region region, struct prong_error *err)
{
    struct jpeg_source *jpeg = (struct jpeg_source *)source;
    struct jpeg_decompress_struct *info = &jpeg->session.info;
    jpeg->region = region;
    jpeg->session.err = err;
    if (setjmp(jpeg->session.error_jump))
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
    if (planes_allocate(&jpeg->scanlines, &jpeg->decoder->pixels, scanlines, 1, err) < 0)
        return -1;
    return planes_allocate(&jpeg->strip, &jpeg->decoder->scratch, strip, source->channels, err);
}

/* Pillow assumes that CMYK in a JPEG is inverted, as Adobe writes it. */
static void split_cmyk(const struct planes *out, ptrdiff_t row, const uint8_t *in)
{
    for (int x = 0; x < out->width; x++, in += 4)
        for (int c = 0; c < RGB_CHANNELS; c++)
            out->plane[c][row + x] = cmyk_to_rgb_channel(255 - in[c], in[3]);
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
    if (setjmp(jpeg->session.error_jump))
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

/* A crop near the top never reads the end of a single scan, where Pillow may find the file
 * truncated, or a stray marker. For nearly every file the markers alone rule both out. The others
 * get a dry run. */
static int open_single_scan(struct jpeg_source *jpeg, struct bytes file, struct bytes scan,
                            struct prong_error *err)
{
    const uint8_t *at = scan.data;
    int is_baseline = jpeg->decoder->libjpeg_only
                          ? 0
                          : baseline_open(&jpeg->baseline, &jpeg->session.info, &at,
                                          scan.data + scan.size, jpeg->decoder->kernels, err);
    if (is_baseline < 0 || jpeg_markers_end_cleanly(bytes_after(scan, (size_t)(at - scan.data))))
        return is_baseline;
    jpeg->session.allows_missing_eoi = true;
    return jpeg_session_dry_run(file, err) < 0 ? -1 : is_baseline;
}

/* Returns 1 if the baseline decoder has taken over, 0 if not, or -1. */
static int start(struct jpeg_source *jpeg, struct bytes file, struct prong_error *err)
{
    struct jpeg_decompress_struct *info = &jpeg->session.info;
    struct decoder *decoder = jpeg->decoder;
    int orientation = jpeg_markers_read_header(file, &decoder->exif, err);
    if (orientation < 0)
        return -1;
    decoder->orientation = orientation;
    jpeg->session.err = err;
    if (setjmp(jpeg->session.error_jump))
        return -1;
    jpeg_session_start(&jpeg->session, file);
    int components = info->num_components;
    if (components != 1 && components != RGB_CHANNELS && components != 4)
        return fail_bad_image(err, "it has %d colour components", components);
    struct bytes scan = jpeg_session_rest(&jpeg->session);
    bool has_multiple_scans = jpeg_has_multiple_scans(info);
    struct extent size;
    if (decoder_check_size(decoder, info->image_width, info->image_height, &size, err) < 0 ||
        (has_multiple_scans && jpeg_markers_check_scans(scan, err) < 0))
        return -1;
    jpeg_session_start_decompress(&jpeg->session); /* reads a file of several scans to its end */
    jpeg->source = (struct image_source){.size = size,
                                         .channels = MIN(components, RGB_CHANNELS),
                                         .select = select_region,
                                         .next_strip = next_strip};
    return has_multiple_scans ? 0 : open_single_scan(jpeg, file, scan, err);
}

struct image_source *jpeg_source_open(struct decoder *decoder, struct bytes file,
                                      struct prong_error *err)
{
    if (!decoder->jpeg)
        decoder->jpeg = calloc(1, sizeof *decoder->jpeg);
    if (!decoder->jpeg) {
        (void)fail_memory(err);
        return NULL;
    }
    decoder->jpeg->decoder = decoder;
    int is_baseline = start(decoder->jpeg, file, err);
    return is_baseline < 0 ? NULL
           : is_baseline   ? &decoder->jpeg->baseline.source
                           : &decoder->jpeg->source;
}

void jpeg_source_free(struct jpeg_source *jpeg)
{
    if (!jpeg)
        return;
    jpeg_session_end(&jpeg->session);
    baseline_free(&jpeg->baseline);
    free(jpeg);
}
