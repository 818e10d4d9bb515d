#include "io/decode/jpeg_markers.h"

#include "io/decode/exif.h"
#include "io/decode/formats.h"
#include "src/base/numbers.h"

#define XMP_PREFIX "http://ns.adobe.com/xap/1.0/\0"

enum marker {
    NO_MARKER = -1,
    MARKER_SOF0 = 0xC0,
    MARKER_SOF_LOSSLESS = 0xC3,
    MARKER_DHT = 0xC4,
    MARKER_JPG = 0xC8,
    MARKER_DAC = 0xCC,
    MARKER_RST0 = 0xD0,
    MARKER_RST7 = 0xD7,
    MARKER_EOI = 0xD9,
    MARKER_SOS = 0xDA,
    MARKER_APP0 = 0xE0,
    MARKER_APP1 = 0xE1,
    MARKER_APP2 = 0xE2,
    MARKER_APP14 = 0xEE,
};

/* Moves `rest` past the next marker. Stray bytes, fill bytes and stuffed zeros are skipped. */
static int next_marker(struct bytes *rest)
{
    for (const uint8_t *at; rest->size > 1 && (at = memchr(rest->data, 0xFF, rest->size - 1));) {
        bool is_marker = at[1] != 0 && at[1] != 0xFF;
        *rest = bytes_after(*rest, (size_t)(at - rest->data) + 1 + is_marker);
        if (is_marker)
            return at[1];
    }
    return NO_MARKER;
}

static bool has_segment(int marker)
{
    return marker >= MARKER_SOF0 && (marker < MARKER_RST0 || marker > MARKER_EOI);
}

/* Returns false if the segment is truncated. */
static bool read_segment(struct bytes *rest, struct bytes *segment)
{
    size_t size = rest->size < 2 ? 2 : MAX(big_endian_at(rest->data, 2), 2);
    if (size > rest->size)
        return false;
    *segment = (struct bytes){.data = rest->data + 2, .size = size - 2};
    *rest = bytes_after(*rest, size);
    return true;
}

bool jpeg_marker_is_frame(int marker)
{
    return marker >= MARKER_SOF0 && marker < MARKER_RST0 && marker != MARKER_DHT &&
           marker != MARKER_JPG && marker != MARKER_DAC;
}

static int check_segment(int marker, struct bytes segment, struct prong_error *err)
{
    if (jpeg_marker_is_frame(marker) && segment.size && segment.data[0] != 8)
        return fail_bad_image(err, "it is a JPEG of %d bits a sample, and only 8 can be read",
                              segment.data[0]);
    if (marker == MARKER_SOF_LOSSLESS)
        return fail_unsupported(err, "a lossless JPEG");
    if ((marker == MARKER_APP0 && bytes_start_with(segment, "JFIF") && segment.size < 7) ||
        (marker == MARKER_APP14 && bytes_start_with(segment, "Adobe") && segment.size < 7) ||
        (marker == MARKER_APP2 && bytes_start_with(segment, "ICC_PROFILE\0") && segment.size < 14))
        return fail_bad_image(err, "its %.4s segment is too short", (const char *)segment.data);
    return 0;
}

int jpeg_markers_read_header(struct bytes file, struct buffer *exif, struct prong_error *err)
{
    struct bytes rest = bytes_after(file, 2), xmp = {0}, segment;
    exif->size = 0;
    for (int marker; (marker = next_marker(&rest)) != MARKER_SOS;) {
        if (marker == NO_MARKER)
            return fail_truncated(err);
        if (marker < MARKER_SOF0)
            return fail_bad_image(err, "it has a stray marker 0x%02X in its header", marker);
        if (!has_segment(marker))
            continue;
        if (!read_segment(&rest, &segment))
            return fail_truncated(err);
        if (check_segment(marker, segment, err) < 0)
            return -1;
        if (marker == MARKER_APP1 && bytes_start_with(segment, XMP_PREFIX))
            xmp = segment;
        /* Long EXIF continues in further segments. */
        struct bytes more = bytes_after(segment, BYTES_OF(EXIF_PREFIX).size);
        if (marker == MARKER_APP1 && bytes_start_with(segment, EXIF_PREFIX) &&
            buffer_append(exif, more.data, more.size, err) < 0)
            return -1;
    }
    return exif_orientation((struct bytes){.data = exif->data, .size = exif->size}, xmp);
}

bool jpeg_markers_end_cleanly(struct bytes scan)
{
    int marker = next_marker(&scan);
    while (marker >= MARKER_RST0 && marker <= MARKER_RST7)
        marker = next_marker(&scan);
    return marker == MARKER_EOI;
}

int jpeg_markers_check_scans(struct bytes scans, struct prong_error *err)
{
    struct bytes segment;
    for (int marker, count = 1; (marker = next_marker(&scans)) != MARKER_EOI;) {
        if (marker == NO_MARKER || (has_segment(marker) && !read_segment(&scans, &segment)))
            return fail_truncated(err);
        if (marker == MARKER_SOS && ++count > JPEG_MAX_SCANS)
            return fail_bad_image(err, "it has more than the limit of %d scans", JPEG_MAX_SCANS);
    }
    return 0;
}
