#include "io/dataset/source/labeler.h"

#include "src/base/files.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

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
        return fail_with(err,
                         "the label '%.100s' is not one whole number; fix it, or set "
                         "dataset.labels to names",
                         text);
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

/* "Cat" and "cat." beside "cat" are usually typos, and each adds a class and shifts the labels. */
static int warn_about_similar_names(const struct names *classes, struct scan_builder *builder,
                                    struct prong_error *err)
{
    struct name_set seen = {0};
    int64_t similar = 0;
    size_t i = 0;
    for (; i < names_count(classes); i++) {
        char normalized[256] = "";
        size_t used = 0;
        for (const char *at = names_at(classes, i); *at && used < sizeof normalized - 1; at++)
            if (!strchr(" ._-#", *at) || isdigit((unsigned char)at[1]))
                normalized[used++] = (char)tolower((unsigned char)*at);
        if ((similar = name_set_add(&seen, normalized, err)) != (int64_t)i)
            break;
    }
    name_set_free(&seen);
    if (similar < 0 || i == names_count(classes))
        return similar < 0 ? -1 : 0;
    return scan_warn(
        builder, err,
        "the labels '%.200s' and '%.200s' are two classes; if they are one, spell them alike",
        names_at(classes, (size_t)similar), names_at(classes, i));
}

int labeler_finish(struct labeler *labeler, struct scan_builder *scan, struct prong_error *err)
{
    struct catalog_builder *builder = &scan->catalog;
    size_t count = names_count(&labeler->classes.names);
    if (count == 0)
        return 0;
    struct names sorted = {0};
    int64_t *final = calloc(count, sizeof *final);
    int result = final ? 0 : fail_memory(err);
    for (size_t i = 0; result == 0 && i < count; i++)
        result = names_add(&sorted, names_at(&labeler->classes.names, i), err);
    names_sort(&sorted);
    for (size_t i = 0; result == 0 && i < count; i++) {
        final[name_set_find(&labeler->classes, names_at(&sorted, i))] = (int64_t)i;
        result = catalog_add_class(builder, names_at(&sorted, i), err);
    }
    int64_t *labels = (int64_t *)builder->labels.data;
    for (size_t id = 0; result == 0 && id < builder->labels.size / sizeof *labels; id++)
        labels[id] = final[labels[id]];
    if (result == 0)
        result = warn_about_similar_names(&sorted, scan, err);
    names_free(&sorted);
    free(final);
    return result;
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
