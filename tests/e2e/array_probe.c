/* Gives the tests the readers of arrays alone. Elements go to the output as they are stored.
 *
 *   array_probe FILE list
 *   array_probe FILE attribute NAME ATTRIBUTE
 *   array_probe FILE rows NAME FIRST COUNT
 *   array_probe FILE boxes NAME AXES {INDEX, 4 STARTS, 4 SIZES, a digit for each channel or -}...
 *   array_probe FILE packed ...
 *
 * The first three are for HDF5. An n before the axes counts samples. `packed` is like `boxes`, but
 * reads each sample back from a pack's record. After those two, the error stream has the bytes
 * that were read from the file, and the samples' type and shape. */
#include "io/array/array_file.h"
#include "io/pack/array_record.h"
#include "src/base/files.h"

#include <stdlib.h>

enum { BOX_WORDS = 10 };

static struct prong_error err;
static struct array_file file;

static void check(bool is_fine)
{
    if (!is_fine) {
        fprintf(stderr, "%s\n", err.text);
        exit(err.text[0] ? 1 : 2);
    }
}

static uint64_t number(const char *text)
{
    return strtoull(text, NULL, 10);
}

static uint64_t bytes_read(void)
{
    char text[512];
    return number(file_read_text("/proc/self/io", text, sizeof text) + strlen("rchar:"));
}

static void copy_piece(const struct array_piece *piece, const struct array_box *box,
                       const bool *wanted, size_t bytes, uint8_t *out, bool *is_copied)
{
    for (int64_t i = 0; i < array_elements(piece->box.size); i++) {
        int64_t rest = i, from = 0, to = 0, step = 1, at = 0;
        for (int axis = ARRAY_AXES - 1; axis >= 0; axis--) {
            at = rest % piece->box.size[axis];
            rest /= piece->box.size[axis];
            from += at * piece->stride[axis];
            at += piece->box.start[axis];
            to += (at - box->start[axis]) * step;
            step *= box->size[axis];
        }
        check(!is_copied[to]);
        is_copied[to] = true;
        if (!wanted || wanted[at])
            memcpy(out + (size_t)to * bytes, piece->data + from, bytes);
    }
}

static struct array_source *through_record(struct array_source *source)
{
    static struct kernels kernels;
    static struct buffer bytes;
    static struct array_record_source reader;
    struct array_source *sources[ROLE_COUNT] = {source};
    struct record record = {.path = "record"};
    kernels_select(&kernels, 0);
    check(array_record_encode(sources, &kernels, &bytes, &record.entry, &err) == 0);
    record.memory = bytes.data;
    return array_record_open(&reader, &record, ROLE_INPUT, &kernels, &err);
}

static void write_box(struct array_source *source, char **words)
{
    struct array_box box;
    struct array_piece piece;
    bool flags[MAX_ARRAY_CHANNELS], *wanted = *words[9] == '-' ? NULL : flags;
    for (int axis = 0; axis < ARRAY_AXES; axis++) {
        box.start[axis] = (int)number(words[1 + axis]);
        box.size[axis] = (int)number(words[5 + axis]);
    }
    for (size_t i = 0; words[9][i]; i++)
        flags[i] = words[9][i] == '1';
    size_t bytes = (size_t)element_bytes(source->format.type);
    size_t count = (size_t)array_elements(box.size);
    uint8_t *out = calloc(count, bytes);
    bool *is_copied = calloc(count, 1);
    check(out && is_copied && source->select(source, &box, wanted, &err) == 0);
    int result;
    while ((result = source->next_piece(source, &piece, &err)) > 0)
        if (array_piece_clip(&piece, &box))
            copy_piece(&piece, &box, wanted, bytes, out, is_copied);
    check(result == 0);
    fwrite(out, bytes, count, stdout);
    free(out);
    free(is_copied);
}

static void write_boxes(bool is_packed, const char *letters, char **words, int count)
{
    struct array_axes axes = {.is_stacked = *letters == 'n'};
    snprintf(axes.letters, sizeof axes.letters, "%s", letters + axes.is_stacked);
    struct array_source *source = array_file_source(&file, axes, 0, &err);
    check(source);
    uint64_t before = bytes_read();
    for (; count >= BOX_WORDS; count -= BOX_WORDS, words += BOX_WORDS) {
        check((source = array_file_source(&file, axes, (int64_t)number(*words), &err)));
        check(!is_packed || (source = through_record(source)));
        write_box(source, words);
    }
    char shape[ARRAY_SHAPE_TEXT];
    fprintf(stderr, "%llu %s %s %s", (unsigned long long)(bytes_read() - before),
            source->format.big_endian ? ">" : "<", element_names[source->format.type],
            array_shape_text(source->shape, shape));
}

static void write_rows(uint64_t first, uint64_t count)
{
    const struct hdf5_dataset *dataset = &file.dataset;
    size_t size = count * (size_t)element_bytes(dataset->format.type);
    for (int axis = 1; axis < dataset->rank; axis++)
        size *= dataset->size[axis];
    uint8_t *out = malloc(size + 1);
    check(out &&
          hdf5_copy_rows(file.hdf5_array, &file.hdf5, dataset, first, count, out, &err) == 0);
    fwrite(out, 1, size, stdout);
    free(out);
}

int main(int count, char **words)
{
    static char text[1 << 20];
    check(count > 2 && array_file_open(&file, words[1], &err) == 0);
    check(count == 3 || array_file_choose(&file, words[3], &err) == 0);
    if (strcmp(words[2], "list") == 0) {
        puts(hdf5_datasets_text(&file.hdf5, text, sizeof text));
    } else if (strcmp(words[2], "attribute") == 0) {
        double value;
        int found = hdf5_number_attribute(&file.hdf5, &file.dataset, words[4], &value, &err);
        check(found >= 0);
        if (found)
            printf("%.17g", value);
    } else if (strcmp(words[2], "rows") == 0) {
        write_rows(number(words[4]), number(words[5]));
    } else {
        write_boxes(strcmp(words[2], "packed") == 0, words[4], words + 5, count - 5);
    }
    array_file_free(&file);
    return 0;
}
