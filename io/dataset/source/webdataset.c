#include "io/dataset/source/webdataset.h"

#include "io/dataset/field_specs.h"
#include "io/dataset/source/other_files.h"
#include "src/base/numbers.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char *const label_fields[] = {"cls", "cls2", "class", "label", NULL};

struct member {
    const char *name, *field;
    size_t number;
    bool is_image; /* and not the mask */
};

struct grouping {
    const struct dataset_settings *settings;
    struct field_specs specs;
    const char *mask_ending;
    struct tar_samples *samples;
};

/* The members with one key, by their fields. */
struct group {
    const struct member *members;
    size_t count;
};

static size_t key_length(const struct member *member)
{
    return (size_t)(member->field - member->name) - 1;
}

static int compare_keys(const struct member *a, const struct member *b)
{
    int order = memcmp(a->name, b->name, MIN(key_length(a), key_length(b)));
    return order ? order : (key_length(a) > key_length(b)) - (key_length(a) < key_length(b));
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = compare_keys(a, b);
    return order ? order : strcasecmp(a->field, b->field);
}

static int compare_field(const void *field, const void *member)
{
    return strcasecmp(field, ((const struct member *)member)->field);
}

/* The member whose field is the first `length` bytes of `stem`, and then `ending`. */
static const struct member *find_field(struct group group, const char *stem, size_t length,
                                       const char *ending)
{
    char field[PATH_MAX];
    snprintf(field, sizeof field, "%.*s%s", (int)length, stem, ending + (*ending == '.'));
    return bsearch(field, group.members, group.count, sizeof *group.members, compare_field);
}

static const struct member *find_label(struct group group, const char *stem, size_t length,
                                       const char *label_field)
{
    const struct member *found = label_field ? find_field(group, stem, length, label_field) : NULL;
    for (const char *const *field = label_fields; !label_field && !found && *field; field++)
        found = find_field(group, stem, length, *field);
    return found ? found : find_field(group, stem, length, "json");
}

/* The length of what an image's field has before its extension: "1." for a.1.jpg. */
static size_t stem_length(const struct member *image)
{
    const char *dot = strrchr(image->field, '.');
    return dot ? (size_t)(dot + 1 - image->field) : 0;
}

/* The label that differs from an image only after the last dot: a.1.cls for a.1.jpg. */
static const struct member *label_of_image(struct group group, const struct member *image,
                                           const char *label_field)
{
    return find_label(group, image->field, stem_length(image), label_field);
}

static size_t find_beside(struct group group, const struct member *image, const char *ending)
{
    const struct member *found = find_field(group, image->field, stem_length(image), ending);
    if (!found)
        found = find_field(group, "", 0, ending);
    return found ? found->number : NO_MEMBER;
}

/* "txt" is a member, "age" a key in the member json, and "meta.json.age" one in meta.json. */
static struct tar_source find_source(struct group group, const struct member *image,
                                     const char *source)
{
    size_t whole = find_beside(group, image, source);
    if (whole != NO_MEMBER)
        return (struct tar_source){.member = whole};
    char ending[PATH_MAX];
    const char *json = strstr(source, "json.");
    if (!json || (json != source && json[-1] != '.'))
        return (struct tar_source){.member = find_beside(group, image, "json"), .key = source};
    const char *key = json + strlen("json.");
    snprintf(ending, sizeof ending, "%.*s", (int)(key - 1 - source), source);
    return (struct tar_source){.member = find_beside(group, image, ending), .key = key};
}

static int add_sources(const struct grouping *grouping, struct group group,
                       const struct member *image, struct prong_error *err)
{
    const struct field_specs *specs = &grouping->specs;
    for (const struct field_spec *spec = specs->spec; spec < specs->spec + specs->count; spec++) {
        const struct node *node = spec->first;
        for (int i = 0; i < spec->source_count; i++, node = node->next) {
            struct tar_source source = find_source(group, image, node->text);
            if (buffer_append(&grouping->samples->sources, &source, sizeof source, err) < 0)
                return -1;
        }
    }
    return 0;
}

struct group_summary {
    size_t images, plain_images, labelled_images, classes;
    const struct member *image, *other_image, *plain_image, *class_member;
    const struct member *unread; /* may hold the image of a group that has none */
};

static struct group_summary summarize_group(struct group group, const char *label_field)
{
    struct group_summary summary = {0};
    for (const struct member *member = group.members; member < group.members + group.count;
         member++) {
        if (name_ends_with(member->name, ".cls")) {
            summary.classes++;
            summary.class_member = member;
        }
        if (other_files_hides_images(member->name))
            summary.unread = member;
        if (!member->is_image)
            continue;
        summary.images++;
        summary.other_image = summary.image;
        summary.image = member;
        summary.labelled_images += label_of_image(group, member, label_field) != NULL;
        if (!strchr(member->field, '.')) {
            summary.plain_images++;
            summary.plain_image = member;
        }
    }
    return summary;
}

static int add_sample(const struct grouping *grouping, struct group group,
                      const struct group_summary *summary, const struct member *image,
                      struct prong_error *err)
{
    struct tar_samples *samples = grouping->samples;
    const char *label_field = grouping->settings->label_field, *mask = grouping->mask_ending;
    const struct member *label = label_of_image(group, image, label_field);
    if (!label)
        label = find_label(group, "", 0, label_field);
    if (!label_field && summary->classes == 1 && (!label || name_ends_with(label->name, ".json")))
        label = summary->class_member;
    struct tar_sample sample = {.image = image->number,
                                .label = label ? label->number : NO_MEMBER,
                                .mask = mask ? find_beside(group, image, mask) : NO_MEMBER,
                                .first_source = samples->sources.size / sizeof(struct tar_source)};
    if (add_sources(grouping, group, image, err) < 0)
        return -1;
    return buffer_append(&samples->list, &sample, sizeof sample, err);
}

static void note_unused(struct tar_samples *samples, const struct member *member)
{
    if (samples->unused_count++ == 0)
        samples->first_unused = member->number;
}

static int add_group(const struct grouping *grouping, struct group group, struct prong_error *err)
{
    struct tar_samples *samples = grouping->samples;
    const char *wanted = grouping->settings->image_field,
               *label_field = grouping->settings->label_field;
    const struct member *end = group.members + group.count;
    for (const struct member *member = group.members + 1; member < end; member++)
        if (compare_members(member - 1, member) == 0)
            return fail_with(err,
                             "it holds %.500s twice; write it again with a key for each sample",
                             member->name);
    struct group_summary summary = summarize_group(group, label_field);
    bool takes_all =
        wanted ? strcmp(wanted, IMAGE_FIELD_ALL) == 0
               : summary.images <= 1 ||
                     (summary.labelled_images == summary.images && summary.plain_images <= 1) ||
                     (label_field && strcmp(label_field, LABEL_FIELD_FOLDER) == 0);
    if (!takes_all && !wanted && summary.plain_images != 1)
        return fail_with(
            err,
            "%.300s and %.300s have one key, so either could be the sample's image; set "
            "dataset.image_field to one's ending, such as %.100s, or to " IMAGE_FIELD_ALL,
            summary.other_image->name, summary.image->name, summary.image->field);
    const struct member *chosen = takes_all ? NULL
                                  : wanted  ? find_field(group, "", 0, wanted)
                                            : summary.plain_image;
    const struct member *left_out = summary.image    ? summary.image
                                    : summary.unread ? summary.unread
                                                     : summary.class_member;
    if (!chosen && (!takes_all || !summary.images) && left_out)
        note_unused(samples, left_out);
    for (const struct member *member = group.members; member < end; member++) {
        if (takes_all ? member->is_image : member == chosen) {
            if (add_sample(grouping, group, &summary, member, err) < 0)
                return -1;
        } else if (member->is_image && !wanted) {
            note_unused(samples, member);
        }
    }
    return 0;
}

static int compare_samples(const void *left, const void *right)
{
    const struct tar_sample *a = left, *b = right;
    return (a->image > b->image) - (a->image < b->image);
}

int webdataset_group(const struct names *members, const struct dataset_settings *settings,
                     struct tar_samples *samples, struct prong_error *err)
{
    const char *mask = webdataset_mask_ending(settings);
    struct grouping grouping = {.settings = settings, .mask_ending = mask, .samples = samples};
    if (field_specs_read(&grouping.specs, settings->fields, err) < 0)
        return -1;
    struct member *sorted = calloc(names_count(members) + 1, sizeof *sorted);
    if (!sorted)
        return fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < names_count(members); i++) {
        const char *name = names_at(members, i), *slash = strrchr(name, '/');
        const char *dot = strchr(slash ? slash : name, '.');
        if (dot)
            sorted[count++] = (struct member){
                .name = name,
                .field = dot + 1,
                .number = i,
                .is_image = name_is_image(name) && (!mask || strcasecmp(dot + 1, mask) != 0)};
    }
    qsort(sorted, count, sizeof *sorted, compare_members);
    int result = 0;
    for (size_t first = 0, end = 0; result == 0 && first < count; first = end) {
        while (end < count && compare_keys(&sorted[first], &sorted[end]) == 0)
            end++;
        result = add_group(&grouping,
                           (struct group){.members = sorted + first, .count = end - first}, err);
    }
    free(sorted);
    if (samples->list.size)
        qsort(samples->list.data, samples->list.size / sizeof(struct tar_sample),
              sizeof(struct tar_sample), compare_samples);
    return result;
}

void webdataset_samples_free(struct tar_samples *samples)
{
    buffer_free(&samples->list);
    buffer_free(&samples->sources);
}

const char *webdataset_mask_ending(const struct dataset_settings *settings)
{
    const char *masks = settings->masks;
    struct stat status;
    if (!masks || strchr(masks, '/') || (stat(masks, &status) == 0 && S_ISDIR(status.st_mode)))
        return NULL;
    return masks + (*masks == '.');
}
