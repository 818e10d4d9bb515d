#include "io/dataset/source/webdataset.h"

#include "src/base/numbers.h"

#include <ctype.h>
#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char *const label_fields[] = {"cls", "cls2", "class", "label", NULL};

struct member {
    const char *name, *field;
    size_t number;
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

/* The label that differs from an image only after the last dot: a.1.cls for a.1.jpg. */
static const struct member *label_of_image(struct group group, const struct member *image,
                                           const char *label_field)
{
    const char *dot = strrchr(image->field, '.');
    return find_label(group, image->field, dot ? (size_t)(dot + 1 - image->field) : 0, label_field);
}

struct group_summary {
    size_t images, plain_images, labelled_images, classes;
    const struct member *image, *other_image, *plain_image, *class_member;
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
        if (!name_is_image(member->name))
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

static int add_sample(struct tar_samples *samples, struct group group,
                      const struct group_summary *summary, const struct member *image,
                      const char *label_field, struct prong_error *err)
{
    const struct member *label = label_of_image(group, image, label_field);
    if (!label)
        label = find_label(group, "", 0, label_field);
    if (!label_field && summary->classes == 1 && (!label || name_ends_with(label->name, ".json")))
        label = summary->class_member;
    struct tar_sample sample = {.image = image->number, .label = label ? label->number : NO_MEMBER};
    return buffer_append(&samples->list, &sample, sizeof sample, err);
}

static void note_unused(struct tar_samples *samples, const struct member *member)
{
    if (samples->unused_count++ == 0)
        samples->first_unused = member->number;
}

static int add_group(struct group group, const struct dataset_settings *settings,
                     struct tar_samples *samples, struct prong_error *err)
{
    const char *wanted = settings->image_field, *label_field = settings->label_field;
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
    if (!chosen && (!takes_all || !summary.images) && (summary.image || summary.class_member))
        note_unused(samples, summary.image ? summary.image : summary.class_member);
    for (const struct member *member = group.members; member < end; member++) {
        bool is_image = name_is_image(member->name);
        if (takes_all ? is_image : member == chosen) {
            if (add_sample(samples, group, &summary, member, label_field, err) < 0)
                return -1;
        } else if (is_image && !wanted) {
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
    struct member *sorted = calloc(names_count(members) + 1, sizeof *sorted);
    if (!sorted)
        return fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < names_count(members); i++) {
        const char *name = names_at(members, i), *slash = strrchr(name, '/');
        const char *dot = strchr(slash ? slash : name, '.');
        if (dot)
            sorted[count++] = (struct member){.name = name, .field = dot + 1, .number = i};
    }
    qsort(sorted, count, sizeof *sorted, compare_members);
    int result = 0;
    for (size_t first = 0, end = 0; result == 0 && first < count; first = end) {
        while (end < count && compare_keys(&sorted[first], &sorted[end]) == 0)
            end++;
        result = add_group((struct group){.members = sorted + first, .count = end - first},
                           settings, samples, err);
    }
    free(sorted);
    if (samples->list.size)
        qsort(samples->list.data, samples->list.size / sizeof(struct tar_sample),
              sizeof(struct tar_sample), compare_samples);
    return result;
}

static int copy_label(char *label, const char *text, size_t size, struct prong_error *err)
{
    for (; size && isspace((unsigned char)*text); size--)
        text++;
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    if (size >= MAX_LABEL_BYTES || memchr(text, '\0', size))
        return fail_with(err, "it is not a number or a name, written as text; set "
                              "dataset.label_field to another member, or dataset.labels to none");
    *(char *)mempcpy(label, text, size) = '\0';
    return 1;
}

static int copy_json_label(char *label, const json_t *value, struct prong_error *err)
{
    if (!value || json_is_null(value))
        return 0;
    if (json_is_string(value))
        return copy_label(label, json_string_value(value), json_string_length(value), err);
    if (json_is_integer(value))
        snprintf(label, MAX_LABEL_BYTES, "%lld", (long long)json_integer_value(value));
    else if (json_is_real(value))
        snprintf(label, MAX_LABEL_BYTES, "%.17g", json_real_value(value));
    else
        return fail_with(err, "its label is not one number or name; set dataset.label_field to "
                              "another key, or dataset.labels to none");
    return 1;
}

int webdataset_parse_label(char label[MAX_LABEL_BYTES], const char *member, const char *bytes,
                           size_t size, const char *json_key, struct prong_error *err)
{
    if (!name_ends_with(member, ".json"))
        return copy_label(label, bytes, size, err);
    /* Most JSON members hold captions and sizes, and need no parsing. */
    const char *const usual[] = {"label", "cls", "class", NULL}, *const named[] = {json_key, NULL};
    const char *const *keys = json_key ? named : usual;
    bool may_have_one = json_key || (size && *bytes != '{');
    for (const char *const *key = keys; !may_have_one && *key; key++) {
        char quoted[16];
        snprintf(quoted, sizeof quoted, "\"%s\"", *key);
        may_have_one = memmem(bytes, size, quoted, strlen(quoted)) != NULL;
    }
    if (!may_have_one)
        return 0;
    json_error_t problem;
    json_t *tree = json_loadb(bytes, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    if (!tree)
        return fail_with(err, "it is not JSON: %s; fix it, or set dataset.labels to none",
                         problem.text);
    const json_t *value = json_is_integer(tree) ? tree : NULL;
    for (; !value && *keys; keys++)
        value = json_object_get(tree, *keys);
    int result = copy_json_label(label, value, err);
    json_decref(tree);
    return result;
}
