#include "io/dataset/source/array_survey.h"

#include "io/dataset/arrays.h"
#include "src/base/parallel.h"
#include "src/base/stop.h"

#include <stdlib.h>
#include <string.h>

/* A catalog takes some 100 bytes for each sample, so a header must not be able to ask for more. */
enum { MAX_SAMPLES = 1 << 27, MAX_NUMBERS = 1 << 29 };
enum { CHECKED_FILES = 256, CHECKED_IMAGES = 16 };

typedef int file_task(const struct array_survey *survey, size_t file, struct array_file *opened,
                      struct prong_error *err);

struct file_pass {
    const struct array_survey *survey;
    file_task *task;
    size_t count; /* of the files, evenly spaced */
};

static int run_task(void *context, size_t index, struct prong_error *err)
{
    const struct file_pass *pass = context;
    struct array_file *opened = calloc(1, sizeof *opened);
    if (!opened)
        return fail_memory(err);
    int result = pass->task(
        pass->survey, index * array_layout_files(pass->survey->layout) / pass->count, opened, err);
    array_file_free(opened);
    free(opened);
    return result < 0 ? -1 : stop_check(err);
}

static int run_pass(const struct array_survey *survey, file_task *task, size_t count,
                    struct prong_error *err)
{
    return parallel_for(count, run_task, &(struct file_pass){survey, task, count}, err);
}

static int check_array(const struct array_survey *survey, size_t file, enum sample_role role,
                       const struct array_origin *origin, struct array_file *opened,
                       struct array_shape *shape, struct prong_error *err)
{
    const struct array_layout *layout = survey->layout;
    bool is_stacked = origin->axes.is_stacked;
    if (array_layout_open(layout, file, origin, opened, err) < 0 ||
        array_file_shape(opened, origin->axes, shape, err) < 0 ||
        array_kind_check(layout->kinds.role[role], opened->stored.format.type, *shape, is_stacked,
                         err) < 0)
        return array_file_fail(opened, err);
    if (!is_stacked || (role != ROLE_INPUT && !origin->has_own_file))
        return 0;
    struct scan_input *input = &survey->inputs[role * array_layout_files(layout) + file];
    *input = scan_input_of(&opened->status);
    return scan_probe_file(opened->fd, opened->path, input->size, &input->content, err);
}

static int check_rows(const struct array_file *opened, const struct array_target *target,
                      int64_t samples, struct prong_error *err)
{
    int64_t rows = opened->stored.size[0];
    return rows == samples ? 0
                           : fail_with(err,
                                       "dataset.%s: %s%s%s has %lld rows, and there are %lld "
                                       "samples for it; give it one for each",
                                       target->key, opened->path, *target->origin.name ? "#" : "",
                                       target->origin.name, (long long)rows, (long long)samples);
}

/* For now `first_sample` gets the file's own count, one place on. */
static int check_file(const struct array_survey *survey, size_t file, struct array_file *opened,
                      struct prong_error *err)
{
    const struct array_layout *layout = survey->layout;
    bool is_stacked = layout->input.axes.is_stacked;
    struct array_shape input = {0}, shape = {0};
    if (check_array(survey, file, ROLE_INPUT, &layout->input, opened, &input, err) < 0)
        return -1;
    int64_t samples = survey->first_sample[file + 1] = is_stacked ? opened->stored.size[0] : 1;
    for (const struct array_target *target = layout->targets;
         target < layout->targets + layout->target_count; target++) {
        if (target->role == ROLE_INPUT)
            continue;
        if (check_array(survey, file, target->role, &target->origin, opened, &shape, err) < 0 ||
            array_target_check(input, shape, err) < 0 ||
            (is_stacked && check_rows(opened, target, samples, err) < 0))
            return array_file_fail(opened, err);
    }
    return 0;
}

static int count_samples(const struct array_survey *survey, struct prong_error *err)
{
    const struct array_layout *layout = survey->layout;
    size_t files = array_layout_files(layout);
    int64_t *first = survey->first_sample;
    for (size_t file = 0; file < files; file++) {
        int64_t samples = layout->input.axes.is_stacked ? first[file + 1] : 1;
        if (samples > MAX_SAMPLES - first[file])
            return fail_with(err,
                             "%s/%s has %lld samples, which makes more than the %d that one path "
                             "may have; check the file and dataset.axes",
                             layout->base->source,
                             catalog_name(&layout->base->catalog, array_layout_id(layout, file)),
                             (long long)samples, MAX_SAMPLES);
        first[file + 1] = first[file] + samples;
    }
    return first[files]
               ? 0
               : fail_with(err, "%s has no samples: its first axis is empty", layout->base->path);
}

static int read_numbers(const struct array_target *target, struct array_file *opened, int64_t first,
                        int64_t samples, bool has_rows, struct prong_error *err)
{
    struct element_format format = opened->stored.format;
    char text[STORED_ARRAY_TEXT];
    if (array_layout_columns(&opened->stored, has_rows) != target->columns ||
        element_is_float(format.type) != target->is_float)
        return fail_with(err,
                         "dataset.%s: %s holds %s, and the first file has %d %s for each sample; "
                         "convert it, or leave it out",
                         target->key, opened->path, stored_array_text(&opened->stored, text),
                         MAX(target->columns, 1), target->is_float ? "floats" : "integers");
    size_t columns = (size_t)MAX(target->columns, 1);
    uint8_t *values = target->values.data + (size_t)first * columns * sizeof(int64_t);
    if ((has_rows && check_rows(opened, target, samples, err) < 0) ||
        (samples && array_file_read_table(opened, values, err) < 0))
        return -1;
    /* They are widened in place, from the last. */
    for (size_t i = (size_t)samples * columns; i-- > 0;) {
        const uint8_t *stored = values + i * (size_t)element_bytes(format.type);
        if (target->is_float)
            ((double *)values)[i] = element_value(stored, format);
        else
            ((int64_t *)values)[i] = element_integer(stored, format);
        if (format.type == ELEMENT_UINT64 && ((const int64_t *)values)[i] < 0)
            return fail_with(err,
                             "dataset.%s: %s has the value %llu, and whole numbers arrive as "
                             "int64; save it with .view('int64')",
                             target->key, opened->path,
                             (unsigned long long)((const uint64_t *)values)[i]);
    }
    return 0;
}

static int read_file_numbers(const struct array_survey *survey, size_t file,
                             struct array_file *opened, struct prong_error *err)
{
    const struct array_layout *layout = survey->layout;
    const int64_t *first = survey->first_sample;
    for (const struct array_target *target = layout->targets;
         target < layout->targets + layout->target_count; target++) {
        if (target->role != ROLE_INPUT || (target->is_table && file > 0))
            continue;
        int64_t end = first[target->is_table ? array_layout_files(layout) : file + 1];
        if (array_layout_open(layout, file, &target->origin, opened, err) < 0 ||
            read_numbers(target, opened, first[file], end - first[file],
                         target->is_table || layout->input.axes.is_stacked, err) < 0)
            return -1;
    }
    return 0;
}

static int read_all_numbers(const struct array_survey *survey, struct prong_error *err)
{
    struct array_layout *layout = survey->layout;
    size_t files = array_layout_files(layout), opened = 0;
    for (struct array_target *target = layout->targets;
         target < layout->targets + layout->target_count; target++) {
        if (target->role != ROLE_INPUT)
            continue;
        int64_t count = survey->first_sample[files] * MAX(target->columns, 1);
        if (count > MAX_NUMBERS)
            return fail_with(err,
                             "dataset.%s: %s has %lld numbers, and at most %d are kept in memory; "
                             "check it and dataset.axes",
                             target->key, target->text, (long long)count, MAX_NUMBERS);
        if (buffer_reserve(&target->values, (size_t)count * sizeof(int64_t), err) < 0)
            return -1;
        opened = MAX(opened, target->is_table ? 1 : files);
    }
    return run_pass(survey, read_file_numbers, opened, err);
}

int array_survey_run(struct array_survey *survey, struct array_layout *layout,
                     struct prong_error *err)
{
    size_t files = array_layout_files(layout);
    bool is_stacked = layout->input.axes.is_stacked;
    *survey = (struct array_survey){
        .layout = layout,
        .first_sample = calloc(files + 1, sizeof(int64_t)),
        .inputs = calloc(is_stacked ? ROLE_COUNT * files : 1, sizeof(struct scan_input))};
    if (!survey->first_sample || !survey->inputs)
        return fail_memory(err);
    /* Opening a PNG decodes it. */
    size_t checked = is_stacked
                         ? files
                         : MIN(files, layout->base->settings.depth == DEPTH_FULL ? CHECKED_IMAGES
                                                                                 : CHECKED_FILES);
    if (run_pass(survey, check_file, layout->base->containers ? 0 : checked, err) < 0 ||
        count_samples(survey, err) < 0)
        return -1;
    return read_all_numbers(survey, err);
}

void array_survey_free(struct array_survey *survey)
{
    free(survey->first_sample);
    free(survey->inputs);
}
