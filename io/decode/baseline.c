#include "io/decode/baseline.h"

#include <string.h>

enum { TILE_BLOCKS = TILE_SIDE / BLOCK_SIDE };

enum record_kind jpeg_tiled_kind(const struct jpeg_decompress_struct *info)
{
    const jpeg_component_info *components = info->comp_info;
    if (info->num_components == 1)
        return RECORD_TILED_GREY;
    if (info->jpeg_color_space != JCS_YCbCr ||
        components[1].h_samp_factor != components[2].h_samp_factor ||
        components[1].v_samp_factor != components[2].v_samp_factor)
        return RECORD_ORIGINAL;
    bool same_width = components[0].h_samp_factor == components[1].h_samp_factor;
    /* libjpeg-turbo merely repeats the chroma of an image narrower than this. */
    bool half_width =
        components[0].h_samp_factor == 2 * components[1].h_samp_factor && info->image_width > 4;
    if (components[0].v_samp_factor == components[1].v_samp_factor)
        return same_width ? RECORD_TILED_444 : half_width ? RECORD_TILED_422 : RECORD_ORIGINAL;
    bool half_height = components[0].v_samp_factor == 2 * components[1].v_samp_factor;
    return half_width && half_height ? RECORD_TILED_420 : RECORD_ORIGINAL;
}

/* A component has 1 << shift blocks in an MCU, on each axis. */
static int shift_x(const struct baseline_source *baseline, int component)
{
    return component ? 0 : baseline->layout.chroma_shift_x;
}

static int shift_y(const struct baseline_source *baseline, int component)
{
    return component ? 0 : baseline->layout.chroma_shift_y;
}

/* At 4:2:0 a row of chroma tiles spans two of luma, so two rows of each are kept. */
static struct unpacked_tile *ring_row(const struct baseline_source *baseline, int component,
                                      int tile_row)
{
    return baseline->ring[component] + (ptrdiff_t)(tile_row & baseline->layout.chroma_shift_y) *
                                           baseline->tiles[component].width;
}

/* The tiles that hold a row of blocks, zeroed on first use, or NULL outside the region. */
static struct unpacked_tile *tiles_for_blocks(struct baseline_source *baseline, int component,
                                              int block_row)
{
    struct region tiles = baseline->tiles[component];
    int tile_row = block_row / TILE_BLOCKS;
    if (tile_row < tiles.top || tile_row >= tiles.top + tiles.height)
        return NULL;
    struct unpacked_tile *row = ring_row(baseline, component, tile_row);
    if (tile_row >= baseline->cleared_rows[component])
        memset(row, 0, (size_t)tiles.width * sizeof *row);
    baseline->cleared_rows[component] = tile_row + 1;
    return row;
}

static void decode_mcu_row(struct baseline_source *baseline)
{
    struct huffman_scan *scan = &baseline->scan;
    struct {
        struct unpacked_tile *tiles;
        int shift, offset, end, y; /* a block's column in `tiles` is (mcu << shift) + offset */
    } rows[MCU_MAX_BLOCKS];
    int blocks = scan->blocks, mcu_row = baseline->mcus.top++;
    baseline->mcus.height--;
    for (int b = 0; b < blocks; b++) {
        int c = scan->block[b].component, within = c ? 0 : b, shift = shift_x(baseline, c);
        int block_row = (mcu_row << shift_y(baseline, c)) + (within >> shift);
        rows[b].tiles = tiles_for_blocks(baseline, c, block_row);
        rows[b].shift = shift;
        rows[b].offset = (within & shift) - baseline->tiles[c].left * TILE_BLOCKS;
        rows[b].end = rows[b].tiles ? baseline->tiles[c].width * TILE_BLOCKS : 0;
        rows[b].y = block_row % TILE_BLOCKS;
    }
    for (int x = baseline->mcus.left; x < baseline->mcus.left + baseline->mcus.width; x++) {
        int16_t *lanes[MCU_MAX_BLOCKS];
        for (int b = 0; b < blocks; b++) {
            unsigned column = (unsigned)((x << rows[b].shift) + rows[b].offset);
            lanes[b] = column < (unsigned)rows[b].end
                           ? rows[b]
                                 .tiles[column / TILE_BLOCKS]
                                 .pairs[0][tile_lane(column % TILE_BLOCKS, rows[b].y)]
                           : NULL;
        }
        huffman_scan_decode(scan, (int64_t)mcu_row * baseline->mcus_across + x, lanes);
    }
}

static void decode_row(void *context, int component, int tile_row, uint8_t *out, ptrdiff_t stride)
{
    struct baseline_source *baseline = context;
    int end_mcu_row = (tile_row + 1) * TILE_BLOCKS >> shift_y(baseline, component);
    while (baseline->mcus.height && baseline->mcus.top < end_mcu_row)
        decode_mcu_row(baseline);
    struct tile_run run =
        tiles_run(baseline->samples[component], baseline->tiles[component], tile_row);
    run.quant = baseline->quant[component];
    baseline->kernels->transform_tiles(out, stride, ring_row(baseline, component, tile_row), &run);
}

static int select_region(struct image_source *source, struct region region, struct prong_error *err)
{
    struct baseline_source *baseline = (struct baseline_source *)source;
    const struct tiled_layout *layout = &baseline->layout;
    tiles_locate(layout, region, baseline->samples, baseline->tiles);
    /* The last component has one block in an MCU, and with its margin covers the others. */
    struct region samples = baseline->samples[layout->components - 1];
    int left = samples.left / BLOCK_SIDE, top = samples.top / BLOCK_SIDE;
    baseline->mcus =
        (struct region){left, top, DIVIDE_UP(samples.left + samples.width, BLOCK_SIDE) - left,
                        DIVIDE_UP(samples.top + samples.height, BLOCK_SIDE) - top};

    size_t ring_start[RGB_CHANNELS + 1] = {0};
    for (int c = 0; c < layout->components; c++)
        ring_start[c + 1] =
            ring_start[c] + ((size_t)baseline->tiles[c].width << layout->chroma_shift_y);
    if (buffer_reserve(&baseline->ring_memory,
                       ring_start[layout->components] * sizeof(struct unpacked_tile), err) < 0)
        return -1;
    for (int c = 0; c < layout->components; c++) {
        baseline->ring[c] = (struct unpacked_tile *)baseline->ring_memory.data + ring_start[c];
        baseline->cleared_rows[c] = 0;
    }
    return tile_strips_begin(&baseline->strips,
                             (struct tile_provider){.kernels = baseline->kernels,
                                                    .layout = layout,
                                                    .samples = baseline->samples,
                                                    .tiles = baseline->tiles,
                                                    .decode_row = decode_row,
                                                    .context = baseline},
                             err);
}

static int next_strip(struct image_source *source, struct planes *strip, struct prong_error *err)
{
    (void)err;
    *strip = tile_strips_next(&((struct baseline_source *)source)->strips);
    return 0;
}

static bool is_supported_scan(const struct jpeg_decompress_struct *info)
{
    if (info->arith_code || info->progressive_mode || jpeg_tiled_kind(info) == RECORD_ORIGINAL)
        return false;
    for (int c = 0; c < info->num_components; c++)
        if (info->cur_comp_info[c] != &info->comp_info[c] || !info->comp_info[c].quant_table ||
            (c && info->comp_info[c].MCU_blocks != 1))
            return false;
    return true;
}

/* Cb and Cr usually name the same table. Building it only once saves time and cache. */
static const struct huffman_table *build_table(struct huffman_table *tables,
                                               const JHUFF_TBL **built, int component,
                                               const JHUFF_TBL *table, bool is_dc)
{
    built[component] = table;
    for (int c = 0; c < component; c++)
        if (built[c] == table)
            return &tables[c];
    huffman_table_build(&tables[component], table->bits, table->huffval, is_dc);
    return &tables[component];
}

static void load_tables(struct baseline_source *baseline, const struct jpeg_decompress_struct *info)
{
    struct huffman_scan *scan = &baseline->scan;
    const JHUFF_TBL *dc_built[RGB_CHANNELS], *ac_built[RGB_CHANNELS];
    scan->blocks = 0;
    for (int c = 0; c < baseline->layout.components; c++) {
        const jpeg_component_info *component = &info->comp_info[c];
        for (int i = 0; i < BLOCK_COEFFICIENTS; i++)
            baseline->quant[c][i] = component->quant_table->quantval[tile_coefficient(i)];
        struct mcu_block block = {
            .dc = build_table(baseline->dc_tables, dc_built, c,
                              info->dc_huff_tbl_ptrs[component->dc_tbl_no], true),
            .ac = build_table(baseline->ac_tables, ac_built, c,
                              info->ac_huff_tbl_ptrs[component->ac_tbl_no], false),
            .component = c};
        for (int b = 0; b < component->MCU_blocks; b++)
            scan->block[scan->blocks++] = block;
    }
}

int baseline_open(struct baseline_source *baseline, const struct jpeg_decompress_struct *info,
                  const uint8_t **at, const uint8_t *end, const struct kernels *kernels,
                  struct prong_error *err)
{
    if (!is_supported_scan(info))
        return 0;
    struct extent size = {(int)info->image_width, (int)info->image_height};
    baseline->source = (struct image_source){.size = size,
                                             .channels = info->num_components,
                                             .select = select_region,
                                             .next_strip = next_strip};
    baseline->kernels = kernels;
    baseline->layout = tiled_layout_of(jpeg_tiled_kind(info), size);
    baseline->mcus_across = (int)info->MCUs_per_row;
    load_tables(baseline, info);
    return huffman_scan_load(&baseline->scan, at, end,
                             (int64_t)info->MCUs_per_row * info->MCU_rows_in_scan,
                             info->restart_interval, err);
}

void baseline_free(struct baseline_source *baseline)
{
    huffman_scan_free(&baseline->scan);
    buffer_free(&baseline->ring_memory);
    tile_strips_free(&baseline->strips);
}
