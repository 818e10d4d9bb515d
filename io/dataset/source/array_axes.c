#include "io/dataset/source/array_axes.h"

#include "io/dataset/arrays.h"
#include "io/dataset/source/names.h"

#include <string.h>

/* An axis this short is taken for channels, and a longer one might be anything. */
enum { MAX_GUESSED_CHANNELS = 4 };

struct guess {
    const char *lengths; /* c for a short axis, x for a long one, and n for any */
    struct array_axes axes;
};

/* One file is a dataset only as a stack. The first that fits counts. */
static const struct guess for_one_file[] = {{"nxx", {"hw", true}},     {"ncxx", {"chw", true}},
                                            {"nxxc", {"hwc", true}},   {"ncxxx", {"cdhw", true}},
                                            {"nxxxc", {"dhwc", true}}, {0}};
static const struct guess for_many_files[] = {{"nn", {"hw", false}},     {"cxx", {"chw", false}},
                                              {"xxc", {"hwc", false}},   {"cxxx", {"cdhw", false}},
                                              {"ncxx", {"chw", true}},   {"ncxxx", {"cdhw", true}},
                                              {"nxxxc", {"dhwc", true}}, {0}};

static bool fits(const struct stored_array *stored, const char *lengths)
{
    if ((int)strlen(lengths) != stored->rank)
        return false;
    for (int d = 0; d < stored->rank; d++)
        if (lengths[d] != 'n' && (lengths[d] == 'c') != (stored->size[d] <= MAX_GUESSED_CHANNELS))
            return false;
    return true;
}

/* A short first axis is often the few time steps of a day, in NetCDF or where it can grow. One
 * step of a plane reads the same either way. */
static bool may_start_with_time(const struct array_file *file)
{
    return file->format == FILE_HDF5 && (file->stored.size[0] > 1 || file->stored.rank > 3) &&
           (name_ends_with(file->path, ".nc") || name_ends_with(file->path, ".nc4") ||
            file->dataset.max_size[0] > file->dataset.size[0]);
}

static int fail_unclear(const struct array_file *file, struct prong_error *err)
{
    static const char *const choices[] = {
        [2] = "hw if the file is one sample",
        [3] = "chw, hwc or dhw if the file is one sample, or to hw if it is a stack of them",
        [4] = "chw, hwc or dhw if the file is a stack of samples, or to cdhw or dhwc if it is one",
        [5] = "cdhw or dhwc, which follow the axis that counts samples"};
    char text[STORED_ARRAY_TEXT];
    int rank = file->stored.rank;
    stored_array_text(&file->stored, text);
    if (rank < 2 || rank >= (int)COUNT_OF(choices))
        return fail_with(
            err,
            "%s holds %s, and a sample needs two to four axes; reshape it, or check dataset.path%s",
            file->path, text, file->format == FILE_HDF5 ? " and dataset.image_field" : "");
    return fail_with(err,
                     "%s holds %s, whose axes could mean several things; set dataset.axes to %s "
                     "(c: channels, d: depth, h: height, w: width)",
                     file->path, text, choices[rank]);
}

int array_axes_choose(const struct array_file *file, const char *given, bool is_alone,
                      struct array_axes *axes, struct prong_error *err)
{
    *axes = (struct array_axes){0};
    snprintf(axes->letters, sizeof axes->letters, "%s", given ? given : "");
    if (file->format >= FILE_TIFF)
        return 0;
    if (given) {
        axes->is_stacked = file->stored.rank > (int)strlen(given);
        return 0;
    }
    for (const struct guess *guess = is_alone ? for_one_file : for_many_files; guess->lengths;
         guess++)
        if (fits(&file->stored, guess->lengths) &&
            !(*guess->lengths == 'c' && may_start_with_time(file))) {
            *axes = guess->axes;
            return 0;
        }
    return fail_unclear(file, err);
}

bool array_axes_of_target(const struct array_file *file, struct array_axes input_axes,
                          struct array_shape input, struct array_axes *axes,
                          struct array_shape *shape)
{
    char bare[ARRAY_AXES] = "";
    const char *letters = *input_axes.letters ? input_axes.letters : input.has_depth ? "dhw" : "hw";
    for (size_t used = 0; *letters; letters++)
        if (*letters != 'c')
            bare[used++] = *letters;
    struct array_axes tries[4] = {input_axes, input_axes, input_axes, input_axes};
    snprintf(tries[1].letters, sizeof tries->letters, "%s", bare);
    snprintf(tries[2].letters, sizeof tries->letters, "c%s", bare);
    snprintf(tries[3].letters, sizeof tries->letters, "%sc", bare);
    for (size_t i = 0; i < COUNT_OF(tries); i++) {
        struct prong_error ignored;
        *axes = tries[i];
        if (array_file_shape(file, *axes, shape, &ignored) == 0 &&
            array_target_check(input, *shape, &ignored) == 0)
            return true;
    }
    return false;
}
