#include "io/decode/huffman.h"

#include "src/pixel/tile.h"

#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    /* An advance that leaves the block, and goes further than any run of zeros can. */
    END_OF_BLOCK = 80,
    /* Two codes of the lookup, with their values, fit in the 56 bits that a refill gives. */
    MAX_LOOKUP_VALUE_BITS = 11,
    /* An MCU that starts inside the data may read this far past it. */
    MCU_MAX_BYTES = MCU_MAX_BLOCKS * BLOCK_COEFFICIENTS * 4 + 16,
    FIRST_RESTART_MARKER = 0xD0,
};

/* An entry's four bytes, from the lowest: the bits of code and value together, how far to advance
 * to its coefficient, the bits of the code, and the bits of the value. */
static uint32_t make_entry(int code_bits, int symbol, bool is_dc)
{
    int value_bits = symbol & 15, zeros = symbol >> 4;
    int advance = is_dc || value_bits || zeros == 15 ? zeros + 1 : END_OF_BLOCK;
    return (uint32_t)(code_bits + value_bits) | (uint32_t)advance << 8 | (uint32_t)code_bits << 16 |
           (uint32_t)value_bits << 24;
}

void huffman_table_build(struct huffman_table *table, const uint8_t *counts, const uint8_t *symbols,
                         bool is_dc)
{
    memcpy(table->symbols, symbols, sizeof table->symbols);
    table->is_dc = is_dc;
    size_t filled = 0;
    for (int length = 1, code = 0, index = 0; length <= HUFFMAN_MAX_CODE_BITS;
         length++, code *= 2) {
        table->symbol_offset[length] = index - code;
        for (int i = 0; i < counts[length] && length <= HUFFMAN_LOOKUP_BITS; i++) {
            int symbol = symbols[index + i];
            uint32_t entry =
                (symbol & 15) <= MAX_LOOKUP_VALUE_BITS ? make_entry(length, symbol, is_dc) : 0;
            for (size_t end = filled + ((size_t)1 << (HUFFMAN_LOOKUP_BITS - length)); filled < end;
                 filled++)
                table->lookup[filled] = entry;
        }
        index += counts[length];
        code += counts[length];
        table->end_code[length] = code;
    }
    memset(table->lookup + filled, 0, (COUNT_OF(table->lookup) - filled) * sizeof *table->lookup);
}

/* A code that the table lacks reads as symbol 0, as in libjpeg-turbo. */
static uint32_t find_rare_entry(const struct huffman_table *table, uint64_t bits)
{
    for (int length = 1; length <= HUFFMAN_MAX_CODE_BITS; length++) {
        int32_t code = (int32_t)(bits >> (64 - length));
        if (code < table->end_code[length])
            return make_entry(length, table->symbols[code + table->symbol_offset[length]],
                              table->is_dc);
    }
    return make_entry(HUFFMAN_MAX_CODE_BITS + 1, 0, table->is_dc);
}

struct bit_reader {
    const uint8_t *next;
    uint64_t bits;  /* the next bit is the highest */
    uint32_t count; /* in its low 6 bits, so that a whole entry can be subtracted */
};

ALWAYS_INLINE void refill(struct bit_reader *reader)
{
    uint64_t word;
    memcpy(&word, reader->next, sizeof word);
    reader->bits |= __builtin_bswap64(word) >> (reader->count & 63);
    reader->next += (~reader->count & 63) >> 3;
    reader->count |= 56;
}

ALWAYS_INLINE void consume(struct bit_reader *reader, uint32_t entry)
{
    reader->bits <<= entry & 63;
    reader->count -= entry;
}

/* A value whose first bit is 0 is negative, and stored as its magnitude's complement. */
ALWAYS_INLINE int32_t value_of(uint64_t bits, uint32_t entry)
{
    bits <<= entry >> 16 & 63;
    uint64_t negative = (uint64_t)((int64_t)~bits >> 63);
    uint64_t magnitude = (bits ^ negative) >> 1 >> (~entry >> 24 & 63);
    return (int32_t)((magnitude ^ negative) - negative);
}

/* Returns how far the symbol advances in zigzag order. */
ALWAYS_INLINE uint32_t read_symbol(struct bit_reader *reader, const struct huffman_table *table,
                                   int32_t *value)
{
    uint32_t entry = table->lookup[reader->bits >> (64 - HUFFMAN_LOOKUP_BITS)];
    bool is_rare = entry == 0;
    if (__builtin_expect(is_rare, 0)) {
        refill(reader);
        entry = find_rare_entry(table, reader->bits);
    }
    *value = value_of(reader->bits, entry);
    consume(reader, entry);
    if (__builtin_expect(is_rare, 0))
        refill(reader);
    return entry >> 8 & 255;
}

/* The offset in a lane for each zigzag index. A corrupt run that overshoots writes the last
 * coefficient, as in libjpeg-turbo. An end of block writes the first, which DC then overwrites. */
#define AT(index) ((index) / 2 * 2 * TILE_LANES + (index) % 2)
static const uint16_t lane_offsets[BLOCK_COEFFICIENTS + END_OF_BLOCK] = {
    AT(0),  AT(8),  AT(4),  AT(2),  AT(12), AT(16), AT(24), AT(20), AT(10), AT(5),  AT(1),  AT(13),
    AT(18), AT(28), AT(32), AT(40), AT(36), AT(26), AT(21), AT(9),  AT(6),  AT(3),  AT(14), AT(17),
    AT(29), AT(34), AT(44), AT(48), AT(56), AT(52), AT(42), AT(37), AT(25), AT(22), AT(11), AT(7),
    AT(15), AT(19), AT(30), AT(33), AT(45), AT(50), AT(60), AT(58), AT(53), AT(41), AT(38), AT(27),
    AT(23), AT(31), AT(35), AT(46), AT(49), AT(61), AT(57), AT(54), AT(43), AT(39), AT(47), AT(51),
    AT(62), AT(59), AT(55), AT(63), AT(63), AT(63), AT(63), AT(63), AT(63), AT(63), AT(63), AT(63),
    AT(63), AT(63), AT(63), AT(63), AT(63), AT(63), AT(63),
};

ALWAYS_INLINE void read_block(struct bit_reader *reader, const struct huffman_table *dc,
                              const struct huffman_table *ac, uint32_t *prediction, int16_t *lane)
{
    int32_t value;
    refill(reader);
    read_symbol(reader, dc, &value);
    *prediction += (uint32_t)value;
    for (size_t index = 0;;) {
        index += read_symbol(reader, ac, &value);
        if (lane)
            lane[lane_offsets[index]] = (int16_t)value;
        if (index >= BLOCK_COEFFICIENTS - 1)
            break;
        refill(reader);
        index += read_symbol(reader, ac, &value);
        if (lane)
            lane[lane_offsets[index]] = (int16_t)value;
        if (index >= BLOCK_COEFFICIENTS - 1)
            break;
    }
    if (lane)
        lane[0] = (int16_t)*prediction;
}

ALWAYS_INLINE uint64_t bits_read(const struct bit_reader *reader, const uint8_t *data)
{
    return (uint64_t)(reader->next - data) * 8 - (reader->count & 63);
}

/* Once an interval's data has run out, the rest of its blocks stay zero. */
ALWAYS_INLINE void read_up_to(struct huffman_scan *scan, int64_t mcu, int16_t *const *lanes,
                              uint64_t end_bit)
{
    const uint8_t *data = scan->data.data;
    struct bit_reader reader = {.next = data + scan->bit / 8};
    refill(&reader);
    consume(&reader, scan->bit % 8);
    for (int64_t at = scan->next_mcu; at <= mcu && bits_read(&reader, data) <= end_bit; at++)
        for (int b = 0; b < scan->blocks; b++) {
            uint32_t *prediction = &scan->prediction[scan->block[b].component];
            if (at == mcu && lanes[b])
                read_block(&reader, scan->block[b].dc, scan->block[b].ac, prediction, lanes[b]);
            else
                read_block(&reader, scan->block[b].dc, scan->block[b].ac, prediction, NULL);
        }
    scan->bit = bits_read(&reader, data);
    scan->next_mcu = mcu + 1;
}

#ifdef __x86_64__
/* Each symbol waits for a shift by a variable count, which BMI2 makes cheaper. */
__attribute__((target("bmi,bmi2"))) static void
read_with_bmi2(struct huffman_scan *scan, int64_t mcu, int16_t *const *lanes, uint64_t end_bit)
{
    read_up_to(scan, mcu, lanes, end_bit);
}
#endif

void huffman_scan_decode(struct huffman_scan *scan, int64_t mcu,
                         int16_t *const lanes[MCU_MAX_BLOCKS])
{
    const size_t *starts = (const size_t *)scan->intervals.data + mcu / scan->interval_mcus;
    int64_t first = mcu - mcu % scan->interval_mcus;
    if (scan->next_mcu <= first) {
        scan->next_mcu = first;
        scan->bit = starts[0] * 8;
        memset(scan->prediction, 0, sizeof scan->prediction);
    }
#ifdef __x86_64__
    if (__builtin_cpu_supports("bmi2")) {
        read_with_bmi2(scan, mcu, lanes, starts[1] * 8);
        return;
    }
#endif
    read_up_to(scan, mcu, lanes, starts[1] * 8);
}

int huffman_scan_load(struct huffman_scan *scan, const uint8_t **at, const uint8_t *end,
                      int64_t mcus, int64_t restart_interval, struct prong_error *err)
{
    scan->interval_mcus = restart_interval ? restart_interval : mcus;
    scan->next_mcu = 0;
    size_t intervals = (size_t)DIVIDE_UP(mcus, scan->interval_mcus), found = 1, size = 0;
    if (buffer_reserve(&scan->data, (size_t)(end - *at) + MCU_MAX_BYTES, err) < 0 ||
        buffer_reserve(&scan->intervals, (intervals + 1) * sizeof(size_t), err) < 0)
        return -1;
    size_t *starts = (size_t *)scan->intervals.data;
    starts[0] = 0;
    for (const uint8_t *from = *at, *marker; (marker = memchr(from, 0xFF, (size_t)(end - from)));
         from++) {
        memcpy(scan->data.data + size, from, (size_t)(marker - from) + 1);
        size += (size_t)(marker - from);
        for (from = marker; from < end && *from == 0xFF;)
            from++;
        if (from == end)
            break;
        if (*from == 0) {
            size++;
        } else if (*from / 8 == FIRST_RESTART_MARKER / 8) {
            if (found == intervals || *from % 8 != (found - 1) % 8)
                break;
            starts[found++] = size;
        } else if (found == intervals) {
            starts[found] = size;
            memset(scan->data.data + size, 0, MCU_MAX_BYTES);
            *at = marker;
            return 1;
        } else {
            break;
        }
    }
    return 0;
}

void huffman_scan_free(struct huffman_scan *scan)
{
    buffer_free(&scan->data);
    buffer_free(&scan->intervals);
}
