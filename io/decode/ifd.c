#include "io/decode/ifd.h"

enum { BIG_TIFF = 43, TYPE_RATIONAL = 5, TYPE_SIGNED_RATIONAL = 10 };

/* Indexed by TIFF type. Pillow skips the types that have no size here, and treats BYTE as text. */
static const struct {
    uint8_t size;
    bool is_integer, is_signed;
} types[] = {
    [1] = {1},
    [2] = {1},
    [3] = {2, true},
    [4] = {4, true},
    [5] = {8},
    [6] = {1, true, true},
    [7] = {1},
    [8] = {2, true, true},
    [9] = {4, true, true},
    [10] = {8},
    [11] = {4},
    [12] = {8},
    [13] = {4, true},
    [16] = {8, true},
};

bool ifd_has_signature(struct bytes file)
{
    return bytes_start_with(file, "II*\0") || bytes_start_with(file, "MM\0*") ||
           bytes_start_with(file, "II\0*") || bytes_start_with(file, "MM*\0") ||
           bytes_start_with(file, "II+\0") || bytes_start_with(file, "MM\0+");
}

static size_t entry_size(const struct ifd *ifd)
{
    return 4 + 2 * (size_t)ifd->word;
}

/* Returns false if the entry or its values lie past the end. */
static bool read_entry(const struct ifd *ifd, size_t index, int *tag, struct ifd_field *field)
{
    size_t at = ifd->first + index * entry_size(ifd);
    if (!bytes_in_bounds(ifd->file, at, entry_size(ifd)))
        return false;
    const uint8_t *entry = ifd->file.data + at;
    size_t type = number_at(entry + 2, 2, ifd->big_endian);
    size_t unit = type < sizeof types / sizeof *types ? types[type].size : 0;
    uint64_t count = unit ? number_at(entry + 4, ifd->word, ifd->big_endian) : 0;
    if (count > ifd->file.size)
        return false;
    uint64_t offset = at + 4 + (size_t)ifd->word, size = count * unit;
    if (size > (size_t)ifd->word)
        offset = number_at(ifd->file.data + offset, ifd->word, ifd->big_endian);
    if (!bytes_in_bounds(ifd->file, offset, size))
        return false;
    *tag = (int)number_at(entry, 2, ifd->big_endian);
    *field = (struct ifd_field){.data = {.data = ifd->file.data + offset, .size = size},
                                .count = count,
                                .type = (int)type,
                                .big_endian = ifd->big_endian};
    return true;
}

/* `pointer` is where the file has the directory's offset. */
static void read_directory(struct ifd *ifd, size_t pointer)
{
    uint64_t at = number_at(ifd->file.data + pointer, ifd->word, ifd->big_endian);
    int count_size = ifd->word == 8 ? 8 : 2, tag;
    ifd->entries = 0;
    if (!bytes_in_bounds(ifd->file, at, (size_t)count_size))
        return;
    ifd->first = at + (size_t)count_size;
    uint64_t claimed = number_at(ifd->file.data + at, count_size, ifd->big_endian);
    struct ifd_field field;
    while (ifd->entries < claimed && read_entry(ifd, ifd->entries, &tag, &field))
        ifd->entries++;
}

bool ifd_open(struct ifd *ifd, struct bytes file)
{
    if (!ifd_has_signature(file))
        return false;
    bool is_big = file.data[2] == BIG_TIFF || file.data[3] == BIG_TIFF;
    *ifd = (struct ifd){.file = file, .big_endian = file.data[0] == 'M', .word = is_big ? 8 : 4};
    if (file.size < 2 * (size_t)ifd->word)
        return false;
    read_directory(ifd, (size_t)ifd->word);
    return true;
}

bool ifd_next(struct ifd *ifd)
{
    size_t pointer = ifd->first + ifd->entries * entry_size(ifd);
    if (!bytes_in_bounds(ifd->file, pointer, (size_t)ifd->word) ||
        !number_at(ifd->file.data + pointer, ifd->word, ifd->big_endian))
        return false;
    read_directory(ifd, pointer);
    return ifd->entries > 0;
}

/* The last entry for a tag is the one that counts. */
struct ifd_field ifd_find(const struct ifd *ifd, int tag)
{
    struct ifd_field field;
    int found;
    for (size_t index = ifd->entries; index-- > 0;)
        if (read_entry(ifd, index, &found, &field) && found == tag && field.count)
            return field;
    return (struct ifd_field){0};
}

int64_t ifd_field_value(struct ifd_field field, size_t index)
{
    if (index >= field.count)
        return -1;
    int size = types[field.type].size;
    const uint8_t *at = field.data.data + index * (size_t)size;
    if (field.type == TYPE_RATIONAL || field.type == TYPE_SIGNED_RATIONAL) {
        uint64_t numerator = number_at(at, 4, field.big_endian);
        uint64_t denominator = number_at(at + 4, 4, field.big_endian);
        return denominator && numerator % denominator == 0 ? (int64_t)(numerator / denominator)
                                                           : -1;
    }
    uint64_t value = number_at(at, size, field.big_endian);
    bool is_negative = value >> (types[field.type].is_signed ? 8 * size - 1 : 63);
    return types[field.type].is_integer && !is_negative ? (int64_t)value : -1;
}

int64_t ifd_value(const struct ifd *ifd, int tag, int64_t if_absent)
{
    struct ifd_field field = ifd_find(ifd, tag);
    return field.count ? ifd_field_value(field, 0) : if_absent;
}
