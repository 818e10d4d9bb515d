/* A pack's record of arrays, and the text that describes a dataset's. An input is the sizes and
 * types of a record that is then written, and bytes that change its head. */
#include "io/pack/array_record.h"
#include "tests/fuzz/array_corner.h"

enum { ROLE_BYTES = 1 + ARRAY_AXES, CHOICE_BYTES = ROLE_COUNT * ROLE_BYTES, MAX_ELEMENTS = 40000 };

static void read_kinds(const uint8_t *data, size_t size)
{
    struct prong_error err = {0};
    struct array_kinds kinds, again;
    char *text = strndup((const char *)data, size), first[ARRAY_KINDS_TEXT], second[sizeof first];
    require(text);
    if (array_kinds_read(&kinds, text, &err) < 0) {
        require_message(&err);
    } else {
        require(array_kinds_read(&again, array_kinds_write(&kinds, first), &err) == 0);
        require(strcmp(first, array_kinds_write(&again, second)) == 0);
        require(*array_kinds_text(&kinds, first));
    }
    free(text);
}

static struct array_source *choose_source(const uint8_t *choices, struct memory_array *memory)
{
    static const double zeros[MAX_ELEMENTS];
    struct array_shape shape = {
        {1 + choices[1] % 4, 1 + choices[2] % 8, 1 + choices[3] % 64, 1 + choices[4] * 2},
        .has_depth = choices[2] % 8};
    struct element_format format = {.type = *choices % ELEMENT_TYPE_COUNT};
    return array_elements(shape.size) > MAX_ELEMENTS
               ? NULL
               : memory_array_open(memory, zeros, shape, format, *choices & 128);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct array_record_source reader;
    static struct buffer bytes;
    struct prong_error err = {0};
    struct memory_array memory[ROLE_COUNT];
    struct array_source *sources[ROLE_COUNT];
    struct record record = {.path = "part"};
    struct kernels kernels;
    read_kinds(data, size);
    for (size_t role = 0; role < ROLE_COUNT && size >= CHOICE_BYTES; role++)
        sources[role] = choose_source(data + role * ROLE_BYTES, &memory[role]);
    if (size < CHOICE_BYTES || !sources[ROLE_INPUT])
        return 0;
    kernels_select(&kernels, 0);
    require(array_record_encode(sources, &kernels, &bytes, &record.entry, &err) == 0);

    /* A copy of the exact size, so that a read past its end is caught. */
    uint8_t *copy = malloc(record.entry.size);
    require(copy);
    record.memory = memcpy(copy, bytes.data, record.entry.size);
    for (size_t i = CHOICE_BYTES; i + 1 < size; i += 2)
        copy[data[i] % sizeof(struct array_record_head)] = data[i + 1];
    bool is_intact = memcmp(copy, bytes.data, sizeof(struct array_record_head)) == 0;
    record.entry.checksum = kernels.hash(copy, sizeof(struct array_record_head));
    for (int role = 0; role < ROLE_COUNT; role++) {
        *err.text = '\0';
        read_corner(array_record_open(&reader, &record, role, &kernels, &err), size % 2, &err);
        require(!is_intact || !*err.text == !!sources[role]);
    }
    free(copy);
    return 0;
}
