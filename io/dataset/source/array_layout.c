#include "io/dataset/source/array_layout.h"

#include "io/dataset/arrays.h"
#include "io/dataset/scanned_array.h"
#include "io/dataset/source/array_axes.h"
#include "io/dataset/source/array_pairing.h"
#include "io/dataset/source/hdf5_choices.h"
#include "src/base/bulk.h"
#include "src/base/hash.h"

#include <stdlib.h>
#include <string.h>

struct finder {
    struct array_layout *layout;
    struct dataset_settings settings;
    struct scan_builder *builder;
    struct array_file input, other;
    struct dataset_reader reader;
};

static int open_path(const struct array_layout *layout, size_t file,
                     const struct array_origin *origin, struct array_file *opened,
                     struct prong_error *err)
{
    char path[PATH_MAX];
    if (array_origin_path(origin, layout->base,
                          catalog_name(&layout->base->catalog, array_layout_id(layout, file)), path,
                          err) < 0)
        return -1;
    return opened->is_open && strcmp(opened->path, path) == 0 ? 0
                                                              : array_file_open(opened, path, err);
}

int array_layout_open(const struct array_layout *layout, size_t file,
                      const struct array_origin *origin, struct array_file *opened,
                      struct prong_error *err)
{
    return open_path(layout, file, origin, opened, err) < 0
               ? -1
               : scanned_array_choose(opened, origin, err);
}

int array_layout_columns(const struct stored_array *stored, bool has_rows)
{
    int64_t columns = 0;
    if (stored->rank < has_rows)
        return -1;
    for (int d = has_rows; d < stored->rank; d++) {
        if (stored->size[d] == 1)
            continue;
        if (columns || stored->size[d] < 1 || stored->size[d] > MAX_FIELD_COLUMNS)
            return -1;
        columns = stored->size[d];
    }
    return (int)columns;
}

static void add_target(struct array_layout *layout, const char *key, const char *text,
                       const struct field_spec *spec)
{
    if (text)
        layout->targets[layout->target_count++] =
            (struct array_target){.key = key, .text = text, .spec = spec};
}

static int list_targets(struct finder *finder, struct prong_error *err)
{
    struct array_layout *layout = finder->layout;
    const struct dataset_settings *settings = &finder->settings;
    bool wants_labels = settings->labels != LABELS_NONE;
    add_target(layout, "label_field", wants_labels ? settings->label_field : NULL, NULL);
    add_target(layout, "masks", settings->masks, NULL);
    if (field_specs_read(&layout->specs, settings->fields, err) < 0)
        return -1;
    for (const struct field_spec *spec = layout->specs.spec;
         spec < layout->specs.spec + layout->specs.count; spec++) {
        if (spec->source_count > 1 || spec->type == VALUES_TEXT)
            return fail_at(spec->first, err,
                           "a field of arrays is the numbers of one HDF5 dataset or .npy file; "
                           "name just one, with no type of text");
        add_target(layout, "fields", spec->first->text, spec);
    }
    if (layout->base->containers && settings->masks)
        return fail_with(err, "under dataset.depth: full, masks are not read with the images of an "
                              "archive; unpack it");
    return 0;
}

/* The first file may be a target's, but it is an HDF5 file if the inputs are. */
static int find_target_files(struct finder *finder, struct prong_error *err)
{
    struct array_layout *layout = finder->layout;
    const struct dataset *base = layout->base;
    struct array_file *first = &finder->input;
    bool has_x_and_y = !base->containers && array_pairing_has_x_and_y(base);
    struct array_origin y = {0};
    if (has_x_and_y && array_pairing_begin(&y, "*_y.npy", base) &&
        array_pairing_remove_targets(&y, base, &layout->ids, err) < 0)
        return -1;
    if (has_x_and_y && !finder->settings.label_field && !finder->settings.masks &&
        finder->settings.labels != LABELS_NONE)
        add_target(layout, "label_field", "*_y.npy", NULL);
    if (layout->target_count && open_path(layout, 0, &layout->input, first, err) < 0)
        return -1;
    for (struct array_target *target = layout->targets;
         target < layout->targets + layout->target_count; target++) {
        struct hdf5_dataset found;
        int is_within = first->format == FILE_HDF5
                            ? hdf5_dataset_find(&first->hdf5, target->text, &found, err)
                            : 0;
        if (is_within < 0)
            return array_file_fail(first, err);
        if (!is_within && array_pairing_begin(&target->origin, target->text, base)) {
            if (array_pairing_remove_targets(&target->origin, base, &layout->ids, err) < 0)
                return fail_in(err, "dataset.%s", target->key);
        } else if (first->format == FILE_HDF5) {
            target->origin = (struct array_origin){0};
            snprintf(target->origin.name, sizeof target->origin.name, "%s", target->text);
        } else {
            return fail_with(err,
                             "dataset.%s: there is no %s, here or in %s; name a .npy file, a "
                             "folder, or a pattern such as '*_y.npy'",
                             target->key, target->text, base->source);
        }
    }
    return 0;
}

static int choose_in_hdf5(struct array_file *file, struct array_origin *origin,
                          struct prong_error *err)
{
    struct hdf5_packing packing;
    if (array_file_choose(file, origin->name, err) < 0 ||
        hdf5_packing_read(&file->hdf5, &file->dataset, &packing, err) < 0)
        return array_file_fail(file, err);
    origin->scale = packing.scale;
    origin->offset = packing.offset;
    return 0;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int choose_hdf5_input(struct finder *finder, struct prong_error *err)
{
    struct array_layout *layout = finder->layout;
    struct array_file *file = &finder->input;
    if (hdf5_choose_images(&file->hdf5, &finder->settings, layout->input.name, err) < 0 ||
        choose_in_hdf5(file, &layout->input, err) < 0)
        return array_file_fail(file, err);
    bool has_labels = layout->base->catalog.labels[array_layout_id(layout, 0)] != NO_LABEL;
    int found = hdf5_choose_labels(&file->hdf5, layout->input.name, &finder->settings,
                                   layout->default_labels, err);
    if (found >= 0 && has_labels) {
        bool is_unsettled =
            found && finder->settings.labels == LABELS_AUTO && is_folder(finder->settings.path);
        finder->settings.labels = LABELS_NONE;
        return is_unsettled
                   ? scan_warn(
                         finder->builder, err,
                         "%s also has '%s', but the labels come from the class folders; to read "
                         "it, name it in dataset.label_field, or else set dataset.labels to names",
                         file->path, layout->default_labels)
                   : 0;
    }
    if (found > 0) {
        finder->settings.label_field = layout->default_labels;
        add_target(layout, "label_field", layout->default_labels, NULL);
        memcpy(layout->targets[layout->target_count - 1].origin.name, layout->default_labels,
               MAX_ARRAY_NAME);
    }
    return found < 0 ? array_file_fail(file, err) : 0;
}

static int find_input(struct finder *finder, struct prong_error *err)
{
    struct array_layout *layout = finder->layout;
    struct array_file *file = &finder->input;
    struct array_kind *kind = &layout->kinds.role[ROLE_INPUT];
    struct array_axes *axes = &layout->input.axes;
    if ((layout->base->containers
             ? scanned_array_open_member(file, &finder->reader, layout->base, 0, err)
             : open_path(layout, 0, &layout->input, file, err)) < 0)
        return -1;
    if (file->format != FILE_HDF5 && finder->settings.image_field)
        return fail_with(err,
                         "%s is no HDF5 file, so dataset.image_field does not apply; remove it",
                         file->path);
    if ((file->format == FILE_HDF5 && choose_hdf5_input(finder, err) < 0) ||
        array_axes_choose(file, finder->settings.axes, array_layout_files(layout) == 1, axes, err) <
            0 ||
        array_file_shape(file, *axes, &kind->shape, err) < 0)
        return -1;
    kind->is_present = true;
    kind->type = file->stored.format.type;
    if (file->format == FILE_HDF5 && hdf5_warn(&file->hdf5, layout->input.name, axes->is_stacked,
                                               &finder->settings, finder->builder, err) < 0)
        return array_file_fail(file, err);
    if (file->format == FILE_NPY && file->npy.header.is_fortran && axes->is_stacked)
        return scan_warn(finder->builder, err,
                         "%s is in Fortran order, so each sample is spread over the whole file and "
                         "is slow to read; save it with numpy.ascontiguousarray",
                         file->path);
    return 0;
}

static int take_as_array(struct finder *finder, struct array_target *target, struct array_kind kind,
                         struct prong_error *err)
{
    const char *path = finder->other.path;
    bool is_masks = strcmp(target->key, "masks") == 0,
         has_channels = kind.shape.size[AXIS_CHANNEL] > 1;
    if (target->spec)
        return fail_with(err,
                         "%s has an array for each sample, and a field holds a number or a vector; "
                         "name it in dataset.label_field or dataset.masks",
                         path);
    if (is_masks && has_channels)
        return fail_with(err,
                         "%s has %d channels, and a mask is one of class numbers; save it so, or "
                         "name it in dataset.label_field to get it as a second view",
                         path, kind.shape.size[AXIS_CHANNEL]);
    target->role =
        is_masks || (!element_is_float(kind.type) && !has_channels) ? ROLE_MASK : ROLE_TARGET;
    struct array_kind *own = &finder->layout->kinds.role[target->role];
    if (own->is_present)
        return fail_with(err,
                         "it gives masks, and so does dataset.label_field; remove one of them");
    *own = kind;
    return 0;
}

static int find_target(struct finder *finder, struct array_target *target, struct prong_error *err)
{
    struct array_layout *layout = finder->layout;
    struct array_origin *origin = &target->origin;
    struct array_file *file = &finder->other;
    struct array_axes axes = layout->input.axes;
    struct array_shape input = layout->kinds.role[ROLE_INPUT].shape;
    if ((origin->has_own_file &&
         array_pairing_finish(origin, layout->base, &layout->ids, err) < 0) ||
        open_path(layout, 0, origin, file, err) < 0)
        return -1;
    if (file->format == FILE_HDF5 && !*origin->name &&
        hdf5_choose_images(&file->hdf5, &(struct dataset_settings){.path = file->path},
                           origin->name, err) < 0)
        return fail_with(
            err,
            "%s has no single dataset that is clearly the target; add #NAME to the key's value",
            file->path);
    if (file->format == FILE_HDF5 &&
        (choose_in_hdf5(file, origin, err) < 0 ||
         hdf5_warn_of_target(&file->hdf5, origin->name, &file->dataset, finder->builder, err) < 0))
        return array_file_fail(file, err);
    target->is_table = origin->has_own_file && !origin->pairing.has_key &&
                       (!axes.is_stacked || array_layout_files(layout) > 1);
    target->is_float = element_is_float(file->stored.format.type);
    struct array_kind kind = {.is_present = true, .type = file->stored.format.type};
    if (!target->is_table && array_axes_of_target(file, axes, input, &origin->axes, &kind.shape))
        return take_as_array(finder, target, kind, err);
    target->columns = array_layout_columns(&file->stored, axes.is_stacked || target->is_table);
    if (target->columns >= 0 && strcmp(target->key, "masks") != 0)
        return 0;
    char own[STORED_ARRAY_TEXT], other[STORED_ARRAY_TEXT];
    return fail_with(
        err,
        "%s%s%s holds %s, and the inputs' first file %s; give each sample a number, a vector, or "
        "an array of its own size%s",
        file->path, *origin->name ? "#" : "", origin->name, stored_array_text(&file->stored, own),
        stored_array_text(&finder->input.stored, other),
        target->is_table ? ", and masks or arrays a file for each of the inputs' files" : "");
}

static uint64_t hash_origin(uint64_t hash, const struct array_origin *origin)
{
    hash = hash_extend(hash, origin->name, strlen(origin->name) + 1);
    hash = hash_extend(hash, origin->pairing.suffix, strlen(origin->pairing.suffix) + 1);
    return hash_extend(hash, origin->axes.letters, strlen(origin->axes.letters) + 1);
}

static int find_all(struct finder *finder, struct prong_error *err)
{
    struct array_layout *layout = finder->layout;
    for (int64_t id = 0; id < layout->base->catalog.count; id++)
        if (bulk_append(&layout->ids, &id, sizeof id, err) < 0)
            return -1;
    if (list_targets(finder, err) < 0 || find_target_files(finder, err) < 0 ||
        find_input(finder, err) < 0)
        return -1;
    layout->kinds.origin = hash_origin(0, &layout->input);
    for (struct array_target *target = layout->targets;
         target < layout->targets + layout->target_count; target++) {
        if (find_target(finder, target, err) < 0)
            return fail_in(err, "dataset.%s", target->key);
        layout->kinds.origin = hash_origin(layout->kinds.origin, &target->origin);
    }
    return 0;
}

int array_layout_find(struct array_layout *layout, const struct dataset *base,
                      const struct dataset_settings *settings, struct scan_builder *builder,
                      struct prong_error *err)
{
    struct finder *finder = calloc(1, sizeof *finder);
    if (!finder)
        return fail_memory(err);
    layout->base = finder->reader.dataset = base;
    finder->layout = layout;
    finder->settings = *settings;
    finder->builder = builder;
    int result = find_all(finder, err);
    array_file_free(&finder->input);
    array_file_free(&finder->other);
    dataset_reader_free(&finder->reader);
    free(finder);
    return result;
}

void array_layout_free(struct array_layout *layout)
{
    buffer_free(&layout->ids);
    for (int t = 0; t < layout->target_count; t++)
        buffer_free(&layout->targets[t].values);
}
