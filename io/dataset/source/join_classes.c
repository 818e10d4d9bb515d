#include "io/dataset/source/join_classes.h"

#include "io/dataset/source/coco_samples.h"
#include "io/dataset/target_reader.h"

#include <stdlib.h>
#include <string.h>

enum labelling { UNLABELLED, NUMBERED, NAMED, LABELLING_COUNT };

static enum labelling labelling_of(const struct catalog *catalog)
{
    if (!catalog_has_labels(catalog))
        return UNLABELLED;
    return catalog->class_count ? NAMED : NUMBERED;
}

static int check_labellings(const struct dataset *members, int count, const struct logger *log,
                            struct prong_error *err)
{
    const char *path[LABELLING_COUNT] = {NULL};
    for (int m = count - 1; m >= 0; m--)
        path[labelling_of(&members[m].catalog)] = members[m].path;
    if (path[NAMED] && path[NUMBERED])
        return fail_with(err,
                         "the classes of %s have names, and the labels of %s are numbers; set "
                         "dataset.classes to the names in the order of those numbers",
                         path[NAMED], path[NUMBERED]);
    const char *labelled = path[NAMED] ? path[NAMED] : path[NUMBERED];
    if (labelled && path[UNLABELLED])
        log_warning(log,
                    "%s has labels and %s has none, so its samples get the label -1; check "
                    "dataset.label_field, or set dataset.labels to none",
                    labelled, path[UNLABELLED]);
    return 0;
}

static int add_classes(struct name_set *set, const struct catalog *catalog, struct prong_error *err)
{
    for (int64_t label = 0; label < catalog->class_count; label++)
        if (name_set_add(set, catalog_class(catalog, label), err) < 0)
            return -1;
    return 0;
}

/* The order of the first member that has every class, or else that of one folder with them all. */
static int order_classes(const struct dataset *members, int count, struct name_set *classes,
                         struct prong_error *err)
{
    struct name_set all = {0};
    int result = 0, m = 0;
    for (int i = 0; result == 0 && i < count; i++)
        result = add_classes(&all, &members[i].catalog, err);
    while (m < count && (size_t)members[m].catalog.class_count != names_count(&all.names))
        m++;
    if (result == 0 && m < count)
        result = add_classes(classes, &members[m].catalog, err);
    names_sort(&all.names);
    for (size_t i = 0; result == 0 && i < names_count(&all.names); i++)
        result = name_set_add(classes, names_at(&all.names, i), err) < 0 ? -1 : 0;
    name_set_free(&all);
    return result;
}

/* Returns one of the member's own labels that changes, or else -1; -2 on failure. */
static int64_t relabel(const struct catalog *catalog, const struct name_set *classes,
                       int64_t *labels, struct prong_error *err)
{
    int64_t *merged = calloc((size_t)catalog->class_count + 1, sizeof *merged), changed = -1;
    if (!merged)
        return fail_memory(err) - 1;
    for (int64_t label = 0; label < catalog->class_count; label++)
        merged[label] = name_set_find(classes, catalog_class(catalog, label));
    for (int64_t id = 0; id < catalog->count; id++) {
        int64_t own = catalog->labels[id];
        labels[id] = own >= 0 && own < catalog->class_count ? merged[own] : own;
        changed = changed < 0 && labels[id] != own ? own : changed;
    }
    free(merged);
    return changed;
}

static int relabel_members(const struct dataset *members, int count, const struct name_set *classes,
                           int64_t *labels, const struct logger *log, struct prong_error *err)
{
    for (const struct dataset *member = members; member < members + count; member++) {
        int64_t changed = relabel(&member->catalog, classes, labels, err);
        if (changed < -1)
            return -1;
        labels += member->catalog.count;
        if (changed < 0)
            continue;
        const char *name = catalog_class(&member->catalog, changed);
        log_warning(log,
                    "the paths have different classes, which are merged by name: '%.200s' has "
                    "label %lld in %s alone, and %lld here; set dataset.classes to give every job "
                    "the same labels",
                    name, (long long)changed, member->path,
                    (long long)name_set_find(classes, name));
        log = NULL;
    }
    return 0;
}

static void keep_labels(const struct dataset *members, int count, int64_t *labels)
{
    for (int m = 0; m < count; labels += members[m++].catalog.count)
        memcpy(labels, members[m].catalog.labels,
               (size_t)members[m].catalog.count * sizeof *labels);
}

static int add_category(const struct dataset *members, int count, int64_t id, struct names *classes,
                        struct prong_error *err)
{
    const char *name = UNUSED_CATEGORY, *path = NULL;
    for (const struct dataset *member = members; member < members + count; member++) {
        const struct catalog *catalog = &member->catalog;
        const char *own = id < catalog->class_count ? catalog_class(catalog, id) : name;
        if (strcmp(own, UNUSED_CATEGORY) == 0 || strcmp(own, name) == 0)
            continue;
        if (path)
            return fail_with(err,
                             "category %lld is '%.100s' in %s, but '%.100s' in %s; give the "
                             "annotation files the same ids and names, and pack them again",
                             (long long)id, name, path, own, member->path);
        name = own;
        path = member->path;
    }
    return names_add(classes, name, err);
}

/* Returns 1 if the member has a name that the join gives to an id that the member does not use. */
static int warn_of_second_id(const struct dataset *member, const struct names *classes,
                             const struct logger *log, struct prong_error *err)
{
    const struct catalog *catalog = &member->catalog;
    struct name_set own = {0};
    int result = add_classes(&own, catalog, err);
    for (int64_t id = 0; result == 0 && (size_t)id < names_count(classes); id++) {
        const char *name = names_at(classes, (size_t)id);
        result = strcmp(name, UNUSED_CATEGORY) != 0 && name_set_find(&own, name) >= 0 &&
                 (id >= catalog->class_count || strcmp(catalog_class(catalog, id), name) != 0);
        if (result)
            log_warning(log,
                        "the category '%.100s' has the id %lld in one path and another in %s, so "
                        "its objects get two labels; give the annotation files the same ids, and "
                        "pack them again",
                        name, (long long)id, member->path);
    }
    name_set_free(&own);
    return result;
}

/* An object's label is its category's id, so these classes cannot be renumbered. */
static int join_categories(const struct dataset *members, int count, struct names *classes,
                           int64_t *labels, const struct logger *log, struct prong_error *err)
{
    int64_t ids = 0;
    keep_labels(members, count, labels);
    for (int m = 0; m < count; m++)
        ids = MAX(ids, members[m].catalog.class_count);
    for (int64_t id = 0; id < ids; id++)
        if (add_category(members, count, id, classes, err) < 0)
            return -1;
    int result = 0;
    for (int m = 0; result == 0 && m < count; m++)
        result = warn_of_second_id(&members[m], classes, log, err);
    return MIN(result, 0);
}

/* Members that agree keep their labels, even if two classes have one name, as in ImageNet. */
static int keep_classes(const struct dataset *members, int count, struct names *classes,
                        int64_t *labels, struct prong_error *err)
{
    const struct catalog *catalog = &members->catalog;
    keep_labels(members, count, labels);
    for (int64_t label = 0; label < catalog->class_count; label++)
        if (names_add(classes, catalog_class(catalog, label), err) < 0)
            return -1;
    return 0;
}

static bool have_same_classes(const struct catalog *a, const struct catalog *b)
{
    bool same = a->class_count == b->class_count;
    for (int64_t label = 0; same && label < a->class_count; label++)
        same = strcmp(catalog_class(a, label), catalog_class(b, label)) == 0;
    return same;
}

int join_classes(const struct dataset *members, int count, struct names *classes, int64_t *labels,
                 const struct logger *log, struct prong_error *err)
{
    if (check_labellings(members, count, log, err) < 0)
        return -1;
    if (field_table_find(&members->catalog.fields, OBJECTS_FIELD))
        return join_categories(members, count, classes, labels, log, err);
    bool are_same = true;
    for (int m = 1; m < count; m++)
        are_same &= have_same_classes(&members->catalog, &members[m].catalog);
    if (are_same)
        return keep_classes(members, count, classes, labels, err);
    struct name_set merged = {0};
    int result = order_classes(members, count, &merged, err);
    if (result == 0)
        result = relabel_members(members, count, &merged, labels, log, err);
    *classes = merged.names;
    merged.names = (struct names){0};
    name_set_free(&merged);
    return result;
}
