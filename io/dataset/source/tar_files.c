#include "io/dataset/source/tar_files.h"

#include "io/dataset/mask_reader.h"
#include "io/dataset/source/labeler.h"
#include "io/dataset/source/member_values.h"
#include "io/decode/decoder.h"
#include "src/base/files.h"
#include "src/base/numbers.h"
#include "src/base/parallel.h"

#include <string.h>

enum { TAR_FILES_AT_A_TIME = 128 };

struct tar_file {
    struct scan_input input;
    struct names images, labels; /* a label is empty where there is none */
    struct buffer locations;
    struct field_builder fields;
    struct field_rows rows;
    struct label_origin origin;
    struct names first_unused;
    size_t unused_count;
    bool has_bad_padding;
};

struct scanner {
    const struct file_set *files;
    const struct dataset_settings *settings;
    struct scan_builder *builder;
    struct labeler labeler;
    struct field_specs specs;
    struct field_rows rows;
    const char *mask_ending;
    bool has_labels;
    size_t unused_count, bad_padding_count;
    char first_unused[PATH_MAX];
    const char *first_bad_padding;
    size_t first; /* the index in `files` of tar_file[0] */
    struct tar_file tar_file[TAR_FILES_AT_A_TIME];
};

static int check_in_place(const struct tar_members *tar, size_t member, uint64_t max,
                          struct prong_error *err)
{
    struct tar_extent extent = tar_extent_of(tar, member);
    const char *name = names_at(&tar->names, member);
    if (extent.is_indirect)
        return fail_with(err,
                         "%s#%s is a link or a sparse file; write the shard again with the file's "
                         "own bytes (tar --dereference)",
                         tar->path, name);
    return extent.size <= max ? 0
                              : fail_with(err, "%s#%s is larger than the limit of %llu bytes",
                                          tar->path, name, (unsigned long long)max);
}

static int read_member(void *context, size_t member, struct buffer *bytes, struct prong_error *err)
{
    const struct tar_members *tar = context;
    struct tar_extent extent = tar_extent_of(tar, member);
    if (check_in_place(tar, member, MAX_VALUE_MEMBER_BYTES, err) < 0 ||
        buffer_reserve(bytes, extent.size, err) < 0)
        return -1;
    bytes->size = extent.size;
    return file_read_at(tar->fd, tar->path, bytes->data, extent.size, extent.offset, err);
}

static int locate(const struct tar_members *tar, size_t member, size_t file,
                  struct sample_location *location, struct prong_error *err)
{
    struct tar_extent extent = tar_extent_of(tar, member);
    *location = (struct sample_location){
        .offset = extent.offset, .size = (uint32_t)extent.size, .file = (uint32_t)file};
    return check_in_place(tar, member, IMAGE_MAX_BYTES, err);
}

static int declare_fields(const struct scanner *scanner, struct field_builder *fields,
                          struct field_rows *rows, struct prong_error *err)
{
    *rows = (struct field_rows){.specs = &scanner->specs, .builder = fields};
    if (field_specs_declare(&scanner->specs, fields, err) < 0)
        return -1;
    const char *mask = scanner->mask_ending;
    return mask && field_builder_declare(fields, MASK_FIELD, mask, VALUES_BYTES, err) < 0 ? -1 : 0;
}

static int add_mask(const struct scanner *scanner, size_t file, struct field_builder *fields,
                    const struct tar_members *tar, const struct tar_sample *sample,
                    struct prong_error *err)
{
    struct sample_location location;
    if (sample->mask == NO_MEMBER)
        return fail_with(err,
                         "%s#%s has no member that ends in '%s' beside it; set dataset.masks to "
                         "the ending of the masks' members, or to their folder",
                         tar->path, names_at(&tar->names, sample->image), scanner->mask_ending);
    if (locate(tar, sample->mask, file, &location, err) < 0)
        return -1;
    struct field_value value = {.kind = VALUE_TEXT, .text = &location, .size = sizeof location};
    return field_builder_add(fields, scanner->specs.count, value, err);
}

/* ImageNet comes as a tar for each class, so an image in no folder takes the tar file's name. */
static void label_from_folder(char *label, const struct tar_members *tar, size_t image)
{
    if (label_of_folder(label, names_at(&tar->names, image)))
        return;
    const char *name = strrchr(tar->path, '/') + 1;
    size_t length = strlen(name) - (name_ends_with(name, ".tar") ? strlen(".tar") : 0);
    snprintf(label, PATH_MAX, "%.*s", (int)length, name);
}

static int collect_sample(struct scanner *scanner, size_t index, struct member_values *values,
                          const struct tar_samples *samples, const struct tar_sample *sample,
                          struct prong_error *err)
{
    const struct dataset_settings *settings = scanner->settings;
    const struct tar_members *tar = values->context;
    struct tar_file *tar_file = &scanner->tar_file[index];
    size_t file = scanner->first + index;
    struct sample_location location;
    char label[PATH_MAX];
    label[0] = '\0';
    if (settings->label_field && strcmp(settings->label_field, LABEL_FIELD_FOLDER) == 0) {
        label_from_folder(label, tar, sample->image);
        label_origin_set(&tar_file->origin, LABEL_FIELD_FOLDER, "the images' folders");
    } else if (settings->labels != LABELS_NONE && sample->label != NO_MEMBER &&
               member_values_label(values, sample->label, label, err) < 0) {
        return -1;
    }
    if (locate(tar, sample->image, file, &location, err) < 0 ||
        member_values_fields(values, samples, sample, &tar_file->rows, err) < 0 ||
        (scanner->mask_ending &&
         add_mask(scanner, file, &tar_file->fields, tar, sample, err) < 0) ||
        names_add(&tar_file->images, names_at(&tar->names, sample->image), err) < 0 ||
        names_add(&tar_file->labels, label, err) < 0)
        return -1;
    return buffer_append(&tar_file->locations, &location, sizeof location, err);
}

static int collect_samples(struct scanner *scanner, size_t index, struct tar_members *tar,
                           const struct tar_samples *samples, struct prong_error *err)
{
    struct tar_file *tar_file = &scanner->tar_file[index];
    const struct tar_sample *list = (const struct tar_sample *)samples->list.data;
    struct member_values values = {.settings = scanner->settings,
                                   .path = tar->path,
                                   .members = &tar->names,
                                   .read = read_member,
                                   .context = tar,
                                   .origin = &tar_file->origin};
    int result = declare_fields(scanner, &tar_file->fields, &tar_file->rows, err);
    for (size_t i = 0; result == 0 && i < samples->list.size / sizeof *list; i++)
        result = collect_sample(scanner, index, &values, samples, &list[i], err);
    member_values_free(&values);
    tar_file->has_bad_padding = tar->has_bad_padding;
    tar_file->unused_count = samples->unused_count;
    if (result == 0 && samples->unused_count)
        result =
            names_add(&tar_file->first_unused, names_at(&tar->names, samples->first_unused), err);
    return result;
}

static int list_tar_file(void *context, size_t index, struct prong_error *err)
{
    struct scanner *scanner = context;
    char path[PATH_MAX];
    if (file_set_path(scanner->files, scanner->first + index, path, err) < 0)
        return -1;
    struct tar_members tar;
    struct tar_samples samples = {0};
    int result = tar_members_open(&tar, path, err);
    scanner->tar_file[index].input = tar.input;
    if (result == 0 && webdataset_group(&tar.names, scanner->settings, &samples, err) < 0)
        result = fail_in(err, "%s", path);
    if (result == 0)
        result = collect_samples(scanner, index, &tar, &samples, err);
    webdataset_samples_free(&samples);
    tar_members_close(&tar);
    return result;
}

static int number_label(struct scanner *scanner, const char *text, int64_t *label,
                        struct prong_error *err)
{
    const struct dataset_settings *settings = scanner->settings;
    *label = NO_LABEL;
    if (settings->labels == LABELS_NONE)
        return 0;
    if (!*text && settings->label_field)
        return fail_with(
            err,
            "the sample has no member that ends in '%s', nor JSON with that key; check "
            "dataset.label_field",
            settings->label_field);
    if (scan_sample_count(scanner->builder) == 0)
        scanner->has_labels = *text;
    if (scanner->has_labels != (*text != '\0'))
        return fail_with(
            err,
            "the sample has %s label, unlike the first; give each a .cls member, or set "
            "dataset.labels to none",
            *text ? "a" : "no");
    return *text ? labeler_read(&scanner->labeler, text, label, err) : 0;
}

static int add_tar_file(struct scanner *scanner, size_t file, struct tar_file *tar_file,
                        struct prong_error *err)
{
    const char *name = names_at(&scanner->files->names, file);
    if (tar_file->unused_count && !scanner->unused_count)
        snprintf(scanner->first_unused, PATH_MAX, "%s#%s", name,
                 names_at(&tar_file->first_unused, 0));
    scanner->unused_count += tar_file->unused_count;
    if (tar_file->has_bad_padding && scanner->bad_padding_count++ == 0)
        scanner->first_bad_padding = name;
    for (size_t i = 0; i < names_count(&tar_file->images); i++) {
        struct sample_location location =
            ((const struct sample_location *)tar_file->locations.data)[i];
        const char *image = names_at(&tar_file->images, i);
        int64_t label;
        if (number_label(scanner, names_at(&tar_file->labels, i), &label, err) < 0)
            return fail_in(err, "%s/%s#%s", scanner->files->folder, name, image);
        if (scan_add_part(scanner->builder, name, image, location, label, err) < 0)
            return -1;
    }
    if (field_rows_append(&scanner->rows, &tar_file->rows, err) < 0)
        return fail_in(err, "%s/%s", scanner->files->folder, name);
    if (!*scanner->builder->header.labels.description)
        scanner->builder->header.labels = tar_file->origin;
    return scan_add_input(scanner->builder, name, tar_file->input, err);
}

static int scan_files(struct scanner *scanner, size_t count, struct prong_error *err)
{
    int result = parallel_for(count, list_tar_file, scanner, err);
    for (size_t i = 0; i < count; i++) {
        struct tar_file *tar_file = &scanner->tar_file[i];
        if (result == 0)
            result = add_tar_file(scanner, scanner->first + i, tar_file, err);
        names_free(&tar_file->images);
        names_free(&tar_file->labels);
        names_free(&tar_file->first_unused);
        buffer_free(&tar_file->locations);
        field_builder_free(&tar_file->fields);
        field_rows_free(&tar_file->rows);
    }
    return result;
}

static int finish_scan(struct scanner *scanner, struct prong_error *err)
{
    const struct dataset_settings *settings = scanner->settings;
    struct scan_builder *builder = scanner->builder;
    if (scan_sample_count(builder) == 0)
        return fail_with(
            err,
            "%s holds no images; set dataset.image_field to the ending of their names, "
            "or unpack it if it holds further archives",
            settings->path);
    if (field_rows_check_seen(&scanner->rows, settings->path, "member or JSON key", err) < 0)
        return -1;
    if (scanner->unused_count && settings->format != FORMAT_TAR &&
        scan_warn(builder, err,
                  "members that are in no sample: %zu, such as %s; set dataset.image_field to "
                  "choose among images with one key, or dataset.format to tar to leave them out",
                  scanner->unused_count, scanner->first_unused) < 0)
        return -1;
    if (scanner->bad_padding_count &&
        scan_warn(
            builder, err,
            "shards that end in no zeros or in too many, and so may be cut short: %zu, such as %s",
            scanner->bad_padding_count, scanner->first_bad_padding) < 0)
        return -1;
    return labeler_finish(&scanner->labeler, builder, err);
}

int tar_files_scan(const struct file_set *files, const struct dataset_settings *settings,
                   struct scan_builder *builder, struct prong_error *err)
{
    struct scanner scanner = {.files = files,
                              .settings = settings,
                              .builder = builder,
                              .labeler = labeler_of(settings),
                              .mask_ending = webdataset_mask_ending(settings)};
    size_t count = names_count(&files->names);
    builder->header.kind = SCAN_MEMBERS;
    builder->header.folders_up = files->folders_up;
    int result = field_specs_read(&scanner.specs, settings->fields, err);
    if (result == 0)
        result = declare_fields(&scanner, &builder->catalog.fields, &scanner.rows, err);
    for (; result == 0 && scanner.first < count; scanner.first += TAR_FILES_AT_A_TIME)
        result = scan_files(&scanner, MIN(count - scanner.first, TAR_FILES_AT_A_TIME), err);
    if (result == 0)
        result = finish_scan(&scanner, err);
    labeler_free(&scanner.labeler);
    field_rows_free(&scanner.rows);
    return result;
}
