/* Gives test_hdf5_reader.py the HDF5 reader alone. Elements go to the output as they are stored.
 *
 *   hdf5_probe FILE list
 *   hdf5_probe FILE attribute NAME ATTRIBUTE
 *   hdf5_probe FILE rows NAME FIRST COUNT
 *   hdf5_probe FILE boxes NAME AXES {INDEX, 4 STARTS, 4 SIZES, a digit for each channel or -}...
 *
 * After `boxes`, the error stream has the number of bytes that reading them took from the file. */
#include "io/array/hdf5_array.h"
#include "src/base/files.h"

#include <fcntl.h>
#include <stdlib.h>

enum { BOX_WORDS = 10 };

static struct prong_error err;
static struct hdf5_file file;
static struct hdf5_dataset dataset;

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

static void write_box(struct hdf5_array *array, const char *axes, char **words)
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
    size_t bytes = (size_t)element_bytes(dataset.format.type);
    size_t count = (size_t)array_elements(box.size);
    uint8_t *out = calloc(count, bytes);
    bool *is_copied = calloc(count, 1);
    struct array_source *source =
        hdf5_array_open(array, &file, &dataset, axes, number(words[0]), &err);
    check(out && is_copied && source && source->select(source, &box, wanted, &err) == 0);
    int result;
    while ((result = source->next_piece(source, &piece, &err)) > 0)
        if (array_piece_clip(&piece, &box))
            copy_piece(&piece, &box, wanted, bytes, out, is_copied);
    check(result == 0);
    fwrite(out, bytes, count, stdout);
    free(out);
    free(is_copied);
}

static void write_rows(struct hdf5_array *array, uint64_t first, uint64_t count)
{
    size_t size = count * (size_t)element_bytes(dataset.format.type);
    for (int axis = 1; axis < dataset.rank; axis++)
        size *= dataset.size[axis];
    uint8_t *out = malloc(size + 1);
    check(out && hdf5_copy_rows(array, &file, &dataset, first, count, out, &err) == 0);
    fwrite(out, 1, size, stdout);
    free(out);
}

int main(int count, char **words)
{
    static char text[1 << 20];
    struct hdf5_array *array = hdf5_array_create(&err);
    check(count > 2 && array &&
          hdf5_file_open(&file, open(words[1], O_RDONLY), words[1], &err) == 0);
    check(count == 3 || hdf5_dataset_open(&file, words[3], &dataset, &err) == 0);
    if (strcmp(words[2], "list") == 0) {
        puts(hdf5_datasets_text(&file, text, sizeof text));
    } else if (strcmp(words[2], "attribute") == 0) {
        double value;
        int found = hdf5_number_attribute(&file, &dataset, words[4], &value, &err);
        check(found >= 0);
        if (found)
            printf("%.17g", value);
    } else if (strcmp(words[2], "rows") == 0) {
        write_rows(array, number(words[4]), number(words[5]));
    } else {
        uint64_t before = bytes_read();
        for (int i = 5; i + BOX_WORDS <= count; i += BOX_WORDS)
            write_box(array, words[4], words + i);
        fprintf(stderr, "%llu", (unsigned long long)(bytes_read() - before));
    }
    hdf5_array_destroy(array);
    hdf5_file_free(&file);
    return 0;
}
