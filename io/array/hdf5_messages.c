#include "io/array/hdf5_messages.h"

#include "src/base/text.h"

#include <inttypes.h>

enum { CLASS_INTEGER, CLASS_FLOAT, CLASS_BITS = 4, CLASS_ENUM = 8 };
enum { IS_BIG_ENDIAN = 1, IS_SIGNED = 8, IS_VAX = 64 };
enum { COMPACT, CONTIGUOUS, CHUNKED, VIRTUAL };
enum { HAS_PLAIN_EDGES = 1, SINGLE_IS_FILTERED = 2 };
enum { NULL_SPACE = 2, FILL_IS_DEFINED = 32, FIRST_NAMED_FILTER = 256 };

#define REWRITE "copy it to an ordinary dataset, in h5py with `new[name] = old[name][...]`"

/* The first reason stays. */
#define refuse(dataset, ...) \
    ((dataset)->refusal[0]   \
         ? (void)0           \
         : text_append((dataset)->refusal, sizeof(dataset)->refusal, __VA_ARGS__))

static const char *parse_float(struct hdf5_cursor cursor, uint64_t size, enum element_type *type)
{
    static const uint8_t mantissas[] = {10, 23, 52};
    int index = hdf5_log2(size) - 1;
    uint64_t exponent_at = hdf5_number(&cursor, 1), exponent_bits = hdf5_number(&cursor, 1);
    uint64_t mantissa_at = hdf5_number(&cursor, 1), mantissa_bits = hdf5_number(&cursor, 1);
    if (size == 2 && mantissa_bits == 7)
        return "bfloat16";
    if (index < 0 || mantissa_at || mantissa_bits != mantissas[index] ||
        exponent_at != mantissa_bits || exponent_bits != 8 * size - 1 - mantissa_bits ||
        hdf5_number(&cursor, 4) != (UINT64_C(1) << (exponent_bits - 1)) - 1)
        return "floats of an unusual form";
    *type = ELEMENT_FLOAT16 + index;
    return NULL;
}

const char *hdf5_parse_type(struct hdf5_cursor cursor, struct element_format *format)
{
    static const char *const others[16] = {[2] = "times",
                                           [3] = "strings",
                                           [5] = "opaque bytes",
                                           [6] = "compound or complex values",
                                           [7] = "references",
                                           [9] = "strings or lists of varying length",
                                           [10] = "values of an array type",
                                           [11] = "complex numbers"};
    uint64_t class = hdf5_number(&cursor, 1) & 15;
    bool is_enum = class == CLASS_ENUM;
    if (is_enum) { /* its integer type follows */
        hdf5_take(&cursor, 7);
        class = hdf5_number(&cursor, 1) & 15;
    }
    if (class != CLASS_INTEGER && class != CLASS_FLOAT && class != CLASS_BITS)
        return others[class] ? others[class] : "values of an unknown type";
    uint64_t flags = hdf5_number(&cursor, 3), size = hdf5_number(&cursor, 4);
    uint64_t offset = hdf5_number(&cursor, 2), precision = hdf5_number(&cursor, 2);
    if (!size || size > 8 || size & (size - 1) || offset || precision != 8 * size)
        return "numbers of an unusual width";
    format->big_endian = size > 1 && flags & IS_BIG_ENDIAN;
    if (class == CLASS_FLOAT)
        return flags & IS_VAX ? "VAX floats" : parse_float(cursor, size, &format->type);
    /* That is how h5py stores NumPy's booleans. */
    bool is_boolean = is_enum && size == 1 && bytes_start_with(cursor.rest, "FALSE\0");
    format->type = 2 * hdf5_log2(size) + (flags & IS_SIGNED && !is_boolean);
    return NULL;
}

static bool parse_datatype(struct hdf5_cursor *cursor, struct hdf5_dataset *dataset)
{
    dataset->other_type = hdf5_parse_type(*cursor, &dataset->format);
    if (dataset->other_type)
        refuse(dataset, "holds %s: store it as integers, float16, float32 or float64",
               dataset->other_type);
    return true;
}

static bool parse_space(struct hdf5_cursor *cursor, struct hdf5_dataset *dataset)
{
    uint64_t version = hdf5_number(cursor, 1), rank = hdf5_number(cursor, 1);
    bool has_limits = hdf5_number(cursor, 1) & 1;
    if (hdf5_number(cursor, version == 1 ? 5 : 1) == NULL_SPACE && version > 1)
        refuse(dataset, "is empty, with no shape: name another dataset");
    if (rank > HDF5_MAX_RANK) {
        refuse(dataset, "has %" PRIu64 " axes: reshape it to at most five", rank);
        return true;
    }
    dataset->rank = (int)rank;
    for (int axis = 0; axis < dataset->rank; axis++)
        dataset->size[axis] = dataset->max_size[axis] = hdf5_length(cursor);
    for (int axis = 0; axis < dataset->rank; axis++) {
        if (has_limits)
            dataset->max_size[axis] = hdf5_optional(cursor, cursor->file->length_bytes);
        if (dataset->size[axis] > MIN(dataset->max_size[axis], UINT64_C(1) << 62))
            return false;
    }
    return version == 1 || version == 2;
}

static bool parse_old_fill(struct hdf5_cursor *cursor, struct hdf5_dataset *dataset)
{
    uint64_t size = hdf5_optional(cursor, 4);
    if (size == 0 || size == UINT64_MAX)
        return true;
    struct bytes value = hdf5_take(cursor, size);
    if (value.size != (size_t)element_bytes(dataset->format.type))
        return false;
    memcpy(dataset->fill, value.data, value.size);
    return true;
}

static bool parse_fill(struct hdf5_cursor *cursor, struct hdf5_dataset *dataset)
{
    bool is_defined = hdf5_number(cursor, 1) < 3 ? hdf5_number(cursor, 3) >> 16
                                                 : hdf5_number(cursor, 1) & FILL_IS_DEFINED;
    return !is_defined || parse_old_fill(cursor, dataset);
}

static void refuse_filter(struct hdf5_dataset *dataset, uint64_t id, struct bytes stored_name)
{
    static const char *const builtin[] = {"", "", "", "", "szip", "nbit", "scaleoffset"};
    char name[40] = "";
    if (id < COUNT_OF(builtin))
        text_append(name, sizeof name, "%s", builtin[id]);
    else if (stored_name.size) /* some go on with "; see" and an address */
        memcpy(name, stored_name.data, MIN(stored_name.size, sizeof name - 1));
    name[strcspn(name, ";")] = '\0';
    text_replace_controls(name);
    refuse(dataset,
           "uses the filter %s%s(number %" PRIu64 "), and Prong reads only gzip, shuffle and "
           "fletcher32: run `h5repack -f GZIP=1` with the filter's plugin, or " REWRITE,
           name, *name ? " " : "", id);
}

static bool parse_pipeline(struct hdf5_cursor *cursor, struct hdf5_dataset *dataset)
{
    bool is_old = hdf5_number(cursor, 1) == 1;
    uint64_t count = hdf5_number(cursor, 1);
    hdf5_take(cursor, is_old ? 6 : 0);
    if (count > HDF5_MAX_FILTERS)
        refuse(dataset, "has %" PRIu64 " filters: rewrite it with `h5repack -f GZIP=1`", count);
    while ((uint64_t)dataset->filter_count < count && !dataset->refusal[0]) {
        uint64_t id = hdf5_number(cursor, 2);
        uint64_t name_bytes = is_old || id >= FIRST_NAMED_FILTER ? hdf5_number(cursor, 2) : 0;
        hdf5_take(cursor, 2);
        uint64_t value_count = hdf5_number(cursor, 2);
        struct bytes name = hdf5_take(cursor, name_bytes);
        struct bytes values = hdf5_take(cursor, 4 * ROUND_UP(value_count, is_old ? 2 : 1));
        if (id < HDF5_DEFLATE || id > HDF5_FLETCHER32)
            refuse_filter(dataset, id, name);
        dataset->filters[dataset->filter_count++] =
            (struct hdf5_filter){id, values.size ? little_endian_at(values.data, 4) : 0};
    }
    return true;
}

/* The format gives a chunk one more axis, for the bytes of an element. */
static bool parse_chunk_size(struct hdf5_cursor *cursor, uint64_t axes, uint64_t width,
                             struct hdf5_dataset *dataset)
{
    if (!dataset->rank || axes != (uint64_t)dataset->rank + 1 || width > 8)
        return false;
    for (int axis = 0; axis < dataset->rank; axis++)
        if (!(dataset->chunk_size[axis] = hdf5_number(cursor, (int)width)))
            return false;
    return hdf5_number(cursor, (int)width) == (uint64_t)element_bytes(dataset->format.type);
}

static bool parse_indexed(struct hdf5_cursor *cursor, struct hdf5_dataset *dataset)
{
    static const uint8_t parameter_bytes[] = {0, 0, 0, 1, 5, 6}; /* each index repeats them */
    uint64_t flags = hdf5_number(cursor, 1), axes = hdf5_number(cursor, 1);
    if (!parse_chunk_size(cursor, axes, hdf5_number(cursor, 1), dataset))
        return false;
    uint64_t index = hdf5_number(cursor, 1);
    if (index < HDF5_SINGLE_CHUNK || index > HDF5_BTREE_2)
        return false;
    dataset->index = (enum hdf5_index)index;
    dataset->has_plain_edges = flags & HAS_PLAIN_EDGES;
    if (index == HDF5_SINGLE_CHUNK && flags & SINGLE_IS_FILTERED) {
        dataset->root.stored.size = hdf5_length(cursor);
        dataset->root.skipped_filters = (uint32_t)hdf5_number(cursor, 4);
    }
    hdf5_take(cursor, parameter_bytes[index]);
    dataset->root.stored.address = hdf5_address(cursor);
    return true;
}

/* Versions 1 and 2, from before HDF5 1.6.3. */
static bool parse_old_layout(struct hdf5_cursor *cursor, struct hdf5_dataset *dataset)
{
    uint64_t axes = hdf5_number(cursor, 1), class = hdf5_number(cursor, 1);
    hdf5_take(cursor, 5);
    dataset->root.stored = (struct hdf5_range){hdf5_address(cursor), UINT64_MAX};
    if (class == COMPACT)
        refuse(dataset, "has the compact layout of HDF5 1.4: rewrite it with h5repack");
    if (class != CHUNKED)
        return class < CHUNKED;
    dataset->index = HDF5_BTREE_1;
    return parse_chunk_size(cursor, axes, 4, dataset);
}

/* `root` starts as the range of the message, where a compact dataset's elements are. */
static bool parse_layout(struct hdf5_cursor *cursor, struct hdf5_dataset *dataset)
{
    struct hdf5_range *stored = &dataset->root.stored;
    uint64_t version = hdf5_number(cursor, 1);
    if (version < 3)
        return parse_old_layout(cursor, dataset);
    uint64_t class = hdf5_number(cursor, 1);
    if (version > 5) {
        refuse(dataset, "has a layout of version %" PRIu64 ": rewrite it with `h5repack --high=2`",
               version);
    } else if (class == COMPACT) {
        stored->address += 4;
        stored->size = hdf5_take(cursor, hdf5_number(cursor, 2)).size;
    } else if (class == CONTIGUOUS) {
        stored->address = hdf5_address(cursor);
        stored->size = hdf5_length(cursor);
    } else if (class == VIRTUAL) {
        refuse(dataset, "is a virtual dataset: give the files that it is made of, or " REWRITE);
    } else if (version == 3) {
        uint64_t axes = hdf5_number(cursor, 1);
        dataset->index = HDF5_BTREE_1;
        stored->address = hdf5_address(cursor);
        return class == CHUNKED && parse_chunk_size(cursor, axes, 4, dataset);
    } else {
        return class == CHUNKED && parse_indexed(cursor, dataset);
    }
    return true;
}

static bool parse_external(struct hdf5_cursor *cursor, struct hdf5_dataset *dataset)
{
    (void)cursor;
    refuse(dataset, "has external storage: " REWRITE);
    return true;
}

/* Loads a message, from a named type if it is shared with one. Returns 0 if it is elsewhere. */
static int load_body(struct hdf5_file *file, const struct hdf5_message *message,
                     struct hdf5_cursor *cursor, struct prong_error *err)
{
    if (hdf5_load(file, message->range, NULL, cursor, err) < 0)
        return -1;
    if (!message->is_shared)
        return 1;
    uint64_t version = hdf5_number(cursor, 1), place = hdf5_number(cursor, 1);
    if (version > 2 && place == 1)
        return 0;
    hdf5_take(cursor, version == 1 ? 6 + (uint64_t)file->length_bytes : 0);
    struct hdf5_object owner = {0};
    int result = hdf5_object_read(file, hdf5_address(cursor), &owner, err);
    if (result == 0 && (message = hdf5_next_message(&owner, message->type, NULL)) &&
        !message->is_shared)
        result = hdf5_load(file, message->range, NULL, cursor, err) < 0 ? -1 : 1;
    hdf5_object_free(&owner);
    return result;
}

static int check_storage(const struct hdf5_file *file, struct hdf5_dataset *dataset,
                         struct prong_error *err)
{
    struct hdf5_range *stored = &dataset->root.stored;
    bool is_contiguous = dataset->index == HDF5_CONTIGUOUS, overflows = false;
    int64_t bytes = element_bytes(dataset->format.type), total = bytes;
    for (int axis = 0; axis < dataset->rank; axis++) {
        if (is_contiguous)
            dataset->chunk_size[axis] = MAX(dataset->size[axis], 1);
        overflows |= __builtin_mul_overflow(bytes, dataset->chunk_size[axis], &bytes) ||
                     __builtin_mul_overflow(total, dataset->size[axis], &total);
        if (dataset->index == HDF5_SINGLE_CHUNK && dataset->chunk_size[axis] < dataset->size[axis])
            return fail_hdf5(file, err, "a dataset is larger than its only chunk");
    }
    dataset->chunk_bytes = (uint64_t)bytes;
    if (overflows)
        return fail_hdf5(file, err, "a dataset or its chunks claim exabytes");
    if (dataset->filter_count && (is_contiguous || dataset->index == HDF5_IMPLICIT))
        return fail_hdf5(file, err, "a dataset has filters that its layout cannot have");
    if (!is_contiguous || stored->address == HDF5_NO_ADDRESS || !total)
        return 0;
    if (stored->size != (uint64_t)total && stored->size != UINT64_MAX)
        return fail_hdf5(file, err, "a dataset's shape does not match its storage");
    stored->size = (uint64_t)total;
    return hdf5_check_range(file, *stored, err);
}

int hdf5_dataset_describe(struct hdf5_file *file, const struct hdf5_object *object,
                          struct hdf5_dataset *dataset, struct prong_error *err)
{
    /* Each may use those before it. The first two are read even after a refusal, for lists. */
    static const struct {
        enum hdf5_message_type type;
        bool (*parse)(struct hdf5_cursor *cursor, struct hdf5_dataset *dataset);
        const char *fault;
    } parts[] = {
        {HDF5_DATASPACE, parse_space, "a dataset's shape is invalid"},
        {HDF5_DATATYPE, parse_datatype, "a dataset's type is invalid"},
        {HDF5_EXTERNAL_FILES, parse_external, ""},
        {HDF5_PIPELINE, parse_pipeline, "a dataset's list of filters is invalid"},
        {HDF5_OLD_FILL, parse_old_fill, "a dataset's fill value is invalid"},
        {HDF5_FILL, parse_fill, "a dataset's fill value is invalid"},
        {HDF5_LAYOUT, parse_layout, "a dataset's layout is invalid"},
    };
    const struct hdf5_message *layout = hdf5_next_message(object, HDF5_LAYOUT, NULL);
    if (!layout)
        return 0;
    *dataset = (struct hdf5_dataset){.index = HDF5_CONTIGUOUS, .root.stored = layout->range};
    for (size_t i = 0; i < COUNT_OF(parts) && (i < 2 || !dataset->refusal[0]); i++) {
        const struct hdf5_message *message = hdf5_next_message(object, parts[i].type, NULL);
        struct hdf5_cursor cursor;
        if (!message && i >= 2)
            continue;
        if (!message || (message == layout && message->is_shared))
            return fail_hdf5(file, err, parts[i].fault);
        int loaded = load_body(file, message, &cursor, err);
        if (loaded < 0)
            return -1;
        if (!loaded)
            refuse(dataset, "is described in a table of shared messages: " REWRITE);
        else if (!parts[i].parse(&cursor, dataset) || cursor.is_short)
            return fail_hdf5(file, err, parts[i].fault);
    }
    return !dataset->refusal[0] && check_storage(file, dataset, err) < 0 ? -1 : 1;
}
