/* The layout of a tiled record, which follows from its kind and the image's size. */
#ifndef PRONG_IO_DECODE_TILED_LAYOUT_H
#define PRONG_IO_DECODE_TILED_LAYOUT_H

#include "src/base/image.h"
#include "src/pixel/tile.h"

enum { RECORD_ALIGNMENT = 64 };

/* The forms in which a pack stores an image. The JPEG decoder makes the tiled ones too. */
enum record_kind {
    RECORD_BAD,      /* why the image is bad, as text */
    RECORD_ORIGINAL, /* the file's own bytes */
    RECORD_RAW_GREY,
    RECORD_RAW_RGB,
    RECORD_TILED_GREY,
    RECORD_TILED_444,
    RECORD_TILED_422,
    RECORD_TILED_420,
    RECORD_KIND_COUNT,
};

/* A row of tiles of one component: its `struct tile`s, then the lanes' words, each padded. */
struct tile_row {
    uint64_t checksum;
    uint32_t offset, size; /* within the record */
};

struct tiled_layout {
    int components;
    int chroma_shift_x, chroma_shift_y;
    struct tiled_component {
        struct extent samples;
        int tiles_across, tile_rows;
        int first_row;       /* in the head's list of rows */
        size_t words_offset; /* within each row */
    } component[RGB_CHANNELS];
    size_t rows_offset, head_bytes;
};

static inline struct tiled_layout tiled_layout_of(enum record_kind kind, struct extent size)
{
    struct tiled_layout layout = {.components = kind == RECORD_TILED_GREY ? 1 : RGB_CHANNELS,
                                  .chroma_shift_x = kind >= RECORD_TILED_422,
                                  .chroma_shift_y = kind == RECORD_TILED_420};
    int rows = 0;
    for (int c = 0; c < layout.components; c++) {
        struct tiled_component *component = &layout.component[c];
        component->samples.width =
            c ? DIVIDE_UP(size.width, 1 << layout.chroma_shift_x) : size.width;
        component->samples.height =
            c ? DIVIDE_UP(size.height, 1 << layout.chroma_shift_y) : size.height;
        component->tiles_across = DIVIDE_UP(component->samples.width, TILE_SIDE);
        component->tile_rows = DIVIDE_UP(component->samples.height, TILE_SIDE);
        component->first_row = rows;
        component->words_offset =
            ROUND_UP((size_t)component->tiles_across * sizeof(struct tile), RECORD_ALIGNMENT);
        rows += component->tile_rows;
    }
    layout.rows_offset = (size_t)layout.components * BLOCK_COEFFICIENTS * sizeof(uint16_t);
    layout.head_bytes =
        ROUND_UP(layout.rows_offset + (size_t)rows * sizeof(struct tile_row), RECORD_ALIGNMENT);
    return layout;
}

#endif
