#include "io/dataset/source/labeler.h"

#include "src/base/files.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define BLANKS " \t\r\n"

static bool looks_numeric(const char *text)
{
    text += *text == '-' || *text == '+';
    return strspn(text, DIGITS) > 0 && !text[strspn(text, DIGITS ".,+-eE ")];
}

bool label_parse_number(const char *text, int64_t *number)
{
    if (!looks_numeric(text))
        return false;
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    if (!*end)
        return errno == 0;
    /* "3.000" is refused, since its point may separate thousands. */
    size_t zeros = strspn(end + 1, "0");
    if (*end == '.' && !end[1 + zeros])
        return errno == 0 && zeros != 3;
    if (!strpbrk(end, "eE"))
        return false;
    double value = strtod(text, &end);
    if (*end || !(fabs(value) < 0x1p53) || value != floor(value))
        return false;
    *number = (int64_t)value;
    return true;
}

int labeler_read(struct labeler *labeler, const char *text, int64_t *label, struct prong_error *err)
{
    char word[PATH_MAX];
    if (labeler->takes_first_word) {
        text += strspn(text, BLANKS);
        snprintf(word, sizeof word, "%.*s", (int)strcspn(text, BLANKS), text);
        text = word;
    }
    if (!*text)
        return fail_with(err, "the label is missing; add it, or set dataset.labels to none");
    char with_point[32];
    const char *digits = text, *comma = labeler->has_decimal_comma ? strchr(text, ',') : NULL;
    if (comma && strlen(text) < sizeof with_point) {
        digits = memcpy(with_point, text, strlen(text) + 1);
        with_point[comma - text] = '.';
    }
    bool is_number = labeler->requested != LABELS_NAMES && label_parse_number(digits, label);
    if (!is_number && labeler->requested != LABELS_NAMES &&
        (labeler->requested == LABELS_NUMBERS || looks_numeric(text)))
        return fail_with(
            err,
            "the label '%.100s' is not one whole number; fix it, %sname it in "
            "dataset.fields and set dataset.labels to none, or set that to names",
            text, strchr(text, ' ') ? "end dataset.label_field in " LABEL_FIRST_WORD ", " : "");
    enum label_kind kind = is_number ? LABELS_NUMBERS : LABELS_NAMES;
    if (labeler->found == LABELS_AUTO) {
        labeler->found = kind;
        snprintf(labeler->first, sizeof labeler->first, "%s", text);
    }
    if (kind != labeler->found)
        return fail_with(err,
                         "the label '%.100s' is a %s, but the first, '%s', is a %s; fix one, or "
                         "set dataset.labels to names",
                         text, is_number ? "number" : "name", labeler->first,
                         is_number ? "name" : "number");
    if (!is_number && (*label = name_set_add(&labeler->classes, text, err)) < 0)
        return -1;
    return 0;
}

int labeler_sort(const struct labeler *labeler, int64_t *labels, size_t count, struct names *sorted,
                 struct prong_error *err)
{
    size_t classes = names_count(&labeler->classes.names);
    if (classes == 0)
        return 0;
    int64_t *final = calloc(classes, sizeof *final);
    int result = final ? 0 : fail_memory(err);
    for (size_t i = 0; result == 0 && i < classes; i++)
        result = names_add(sorted, names_at(&labeler->classes.names, i), err);
    names_sort(sorted);
    for (size_t i = 0; result == 0 && i < classes; i++)
        final[name_set_find(&labeler->classes, names_at(sorted, i))] = (int64_t)i;
    for (size_t id = 0; result == 0 && id < count; id++)
        labels[id] = labels[id] < 0 ? labels[id] : final[labels[id]];
    free(final);
    return result;
}

int labeler_finish(struct labeler *labeler, struct scan_builder *scan, struct prong_error *err)
{
    struct names sorted = {0};
    if (labeler->found != LABELS_AUTO)
        scan->header.labels.kind = (uint16_t)labeler->found;
    int result = labeler_sort(labeler, (int64_t *)scan->catalog.labels.data,
                              scan_sample_count(scan), &sorted, err);
    for (size_t i = 0; result == 0 && i < names_count(&sorted); i++)
        result = catalog_add_class(&scan->catalog, names_at(&sorted, i), err);
    names_free(&sorted);
    return result;
}

bool label_is_heading(const char *heading)
{
    static const char *const headings[] = {"label",      "labels",    "class",      "target",
                                           "category",   "y",         "cls",        "classid",
                                           "classindex", "classidx",  "classname",  "labelid",
                                           "labelindex", "labelname", "categoryid", NULL};
    return heading_is_among(heading, headings);
}

void labeler_free(struct labeler *labeler)
{
    name_set_free(&labeler->classes);
}

const char *label_of_folder(char *folder, const char *path)
{
    const char *end = strrchr(path, '/'), *start = end;
    if (!end)
        return NULL;
    while (start > path && start[-1] != '/')
        start--;
    snprintf(folder, PATH_MAX, "%.*s", (int)(end - start), start);
    return *folder && strcmp(folder, ".") != 0 ? folder : NULL;
}
