#include "io/dataset/source/label_checks.h"

#include "io/dataset/source/labeler.h"
#include "io/dataset/source/other_files.h"
#include "src/base/numbers.h"
#include "src/base/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* In a smaller dataset, a class for each sample is no sign of anything. */
enum { MIN_SAMPLES_TO_JUDGE = 10 };

static const double nearly_all = 0.9;

struct checks {
    const struct dataset_settings *settings;
    const struct catalog *catalog;
    const struct label_origin *origin;
    const struct logger *log;
    struct label_range range;
    const char *kind; /* the value of dataset.labels that keeps the labels as they are */
};

static int compare_labels(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static int64_t count_by_sorting(const struct catalog *catalog)
{
    size_t count = (size_t)catalog->count;
    int64_t *sorted = calloc(count + 1, sizeof *sorted), distinct = 0;
    if (!sorted)
        return 0;
    qsort(memcpy(sorted, catalog->labels, count * sizeof *sorted), count, sizeof *sorted,
          compare_labels);
    for (size_t i = 0; i < count; i++)
        distinct += i == 0 || sorted[i] != sorted[i - 1];
    free(sorted);
    return distinct;
}

struct label_range label_range_of(const struct catalog *catalog)
{
    struct label_range range = {.min = catalog->labels[0], .max = catalog->labels[0]};
    for (int64_t id = 1; id < catalog->count; id++) {
        range.min = MIN(range.min, catalog->labels[id]);
        range.max = MAX(range.max, catalog->labels[id]);
    }
    uint64_t span = (uint64_t)range.max - (uint64_t)range.min;
    /* A bit for each value, unless that takes more memory than a sorted copy. */
    uint8_t *marks = span / 64 < (uint64_t)catalog->count ? calloc(span / 8 + 1, 1) : NULL;
    if (!marks)
        range.distinct = count_by_sorting(catalog);
    for (int64_t id = 0; marks && id < catalog->count; id++) {
        int64_t at = catalog->labels[id] - range.min;
        range.distinct += !(marks[at / 8] >> at % 8 & 1);
        marks[at / 8] |= (uint8_t)(1 << at % 8);
    }
    free(marks);
    return range;
}

static bool has_targets(const struct dataset_settings *settings, const struct catalog *catalog)
{
    bool has = settings->annotations || settings->masks;
    for (int f = 0; f < catalog->fields.count; f++)
        has |= field_is_internal(&catalog->fields.field[f]);
    return has;
}

/* Advice on another place that the labels may come from. */
static const char *suggest_source(char *text, size_t size, const struct checks *checks)
{
    const char *name = catalog_name(checks->catalog, 0), *field = checks->origin->field;
    char path[PATH_MAX];
    struct stat status;
    bool is_folder = stat(checks->settings->path, &status) == 0 && S_ISDIR(status.st_mode);
    if (is_folder && !*field && other_files_find_list(checks->settings->path, path))
        snprintf(text, size, "if %.500s lists the labels, set dataset.path to it", path);
    else if (is_folder && !*field && !strchr(name, '#'))
        snprintf(text, size,
                 "set dataset.path to class folders or a list, or dataset.label_field to a file "
                 "with a label on each line");
    else if (strcmp(field, LABEL_FIELD_FOLDER) != 0 && label_of_folder(path, name))
        snprintf(text, size,
                 "set dataset.label_field: " LABEL_FIELD_FOLDER " to label by the images' folders, "
                 "or set it to the labels' column, member or key");
    else
        snprintf(text, size, "set dataset.label_field to the labels' column, member or key");
    return text;
}

static int warn_about_no_labels(const struct checks *checks)
{
    char advice[700];
    log_warning(checks->log,
                "%s has no labels, so all are -1; %s. If it has none, set dataset.labels to none",
                checks->settings->path, suggest_source(advice, sizeof advice, checks));
    return CHECK_NO_LABELS;
}

static int warn_about_one_class(const struct checks *checks)
{
    const struct catalog *catalog = checks->catalog;
    int64_t label = checks->range.min;
    char advice[700], name[256];
    if (label >= 0 && label < catalog->class_count)
        snprintf(name, sizeof name, "'%.200s'", catalog_class(catalog, label));
    else
        snprintf(name, sizeof name, "%lld", (long long)label);
    log_warning(checks->log,
                "all %lld samples of %s are of one class, %s, from %s; %s. If that is right, set "
                "dataset.labels to %s",
                (long long)catalog->count, checks->settings->path, name,
                checks->origin->description, suggest_source(advice, sizeof advice, checks),
                checks->kind);
    return CHECK_ONE_CLASS;
}

/* 0 if memory runs out. */
static size_t count_first_words(const struct catalog *catalog)
{
    struct name_set words = {0};
    struct prong_error ignored;
    int64_t result = 0;
    for (int64_t label = 0; result >= 0 && label < catalog->class_count; label++) {
        const char *name = catalog_class(catalog, label);
        char word[256];
        snprintf(word, sizeof word, "%.*s", (int)strcspn(name, " \t\r\n"), name);
        result = name_set_add(&words, word, &ignored);
    }
    size_t count = result < 0 ? 0 : names_count(&words.names);
    name_set_free(&words);
    return count;
}

/* "n01440764 11 2 14 15" is a class and a box. Such labels need `labels: names` if they start with
 * a number, so that key cannot settle this. */
static bool warn_about_first_words(const struct checks *checks)
{
    const struct catalog *catalog = checks->catalog;
    size_t words = *checks->origin->field ? count_first_words(catalog) : 0;
    if (words < 2 || (int64_t)words > checks->range.distinct / 2)
        return false;
    log_warning(checks->log,
                "%s has %lld classes for %lld samples, such as '%.100s', but only %zu first words; "
                "set dataset.label_field: %s" LABEL_FIRST_WORD " to label by those. If the classes "
                "are right, list them in dataset.classes",
                checks->settings->path, (long long)checks->range.distinct,
                (long long)catalog->count, catalog_class(catalog, 0), words, checks->origin->field);
    return true;
}

static int warn_about_many_classes(const struct checks *checks)
{
    char advice[700];
    log_warning(checks->log,
                "%s has a class for nearly every sample: %lld for %lld, from %s; %s. If that is "
                "right, set dataset.labels to %s",
                checks->settings->path, (long long)checks->range.distinct,
                (long long)checks->catalog->count, checks->origin->description,
                suggest_source(advice, sizeof advice, checks), checks->kind);
    return CHECK_MANY_CLASSES;
}

/* The length of the white space at `at`, such as a no-break space, or else 0. */
static size_t blank_length(const char *at)
{
    static const char *const wide[] = {"\xC2\xA0", "\xE2\x80\x8B", "\xE3\x80\x80", "\xEF\xBB\xBF"};
    for (size_t i = 0; *at & 0x80 && i < COUNT_OF(wide); i++)
        if (strncmp(at, wide[i], strlen(wide[i])) == 0)
            return strlen(wide[i]);
    return *at == ' ' || (*at >= '\t' && *at <= '\r');
}

/* For the capitals of Latin-1, Greek and Cyrillic. No locale is sure to be installed. */
static int lower_case(int code)
{
    bool is_capital = (code >= 0xC0 && code <= 0xDE && code != 0xD7) ||
                      (code >= 0x391 && code <= 0x3A9) || (code >= 0x410 && code <= 0x42F);
    return code + (is_capital ? 0x20 : code >= 0x400 && code <= 0x40F ? 0x50 : 0);
}

/* Drops case, white space and the punctuation that is no part of a number. */
static void normalize(char *to, const char *at)
{
    while (*at) {
        if (blank_length(at)) {
            at += blank_length(at);
        } else if (*at & 0x80 && text_utf8_length(at) == 2) {
            int code = lower_case((at[0] & 0x1F) << 6 | (at[1] & 0x3F));
            *to++ = (char)(0xC0 | code >> 6);
            *to++ = (char)(0x80 | (code & 0x3F));
            at += 2;
        } else {
            if (!strchr("._-#", *at) || isdigit((unsigned char)at[1]))
                *to++ = (char)(*at >= 'A' && *at <= 'Z' ? *at + 'a' - 'A' : *at);
            at++;
        }
    }
    *to = '\0';
}

/* "Cat" and "cat." beside "cat" are usually typos, and each adds a class and shifts the labels. */
static int warn_about_similar_names(const struct checks *checks)
{
    const struct catalog *catalog = checks->catalog;
    struct name_set seen = {0};
    struct prong_error ignored;
    int64_t label = 0, similar = 0;
    for (; label < catalog->class_count; label++) {
        const char *name = catalog_class(catalog, label);
        char normalized[PATH_MAX] = "";
        if (strlen(name) < sizeof normalized)
            normalize(normalized, name);
        if ((similar = name_set_add(&seen, *normalized ? normalized : name, &ignored)) != label)
            break;
    }
    name_set_free(&seen);
    if (similar < 0 || label == catalog->class_count)
        return 0;
    log_warning(checks->log,
                "the labels '%.200s' and '%.200s' are two classes; if they are one, spell them "
                "alike, and if not, set dataset.labels to %s",
                catalog_class(catalog, similar), catalog_class(catalog, label), checks->kind);
    return CHECK_SIMILAR_NAMES;
}

/* "Edema|Mass" beside "Edema" and "Mass" is a multi-label target. */
static int warn_about_joined_names(const struct checks *checks)
{
    const struct catalog *catalog = checks->catalog;
    struct name_set classes = {0};
    struct prong_error ignored;
    const char *joined = NULL;
    for (int64_t label = 0; label < catalog->class_count; label++)
        if (name_set_add(&classes, catalog_class(catalog, label), &ignored) < 0)
            break;
    for (int64_t label = 0; !joined && label < catalog->class_count; label++) {
        const char *name = catalog_class(catalog, label), *mark = strpbrk(name, "|;,");
        char first[256];
        if (!mark)
            continue;
        snprintf(first, sizeof first, "%.*s", (int)(mark - name), name);
        if (name_set_find(&classes, first) >= 0 &&
            name_set_find(&classes, mark + 1 + strspn(mark + 1, " ")) >= 0)
            joined = name;
    }
    name_set_free(&classes);
    if (!joined)
        return 0;
    log_warning(checks->log,
                "the label '%.200s' joins two classes, and counts as a third; for a multi-label "
                "target, name a column of 0 and 1 for each class in dataset.fields. If it is a "
                "class of its own, set dataset.labels to %s",
                joined, checks->kind);
    return CHECK_SIMILAR_NAMES;
}

static int warn_about_numeric_names(const struct catalog *catalog, const struct logger *log)
{
    int64_t number = 0, early = -1;
    for (int64_t label = 0, before = 0; label < catalog->class_count; label++, before = number) {
        if (!label_parse_number(catalog_class(catalog, label), &number))
            return 0;
        if (early < 0 && label > 0 && number < before)
            early = label - 1;
    }
    if (early < 0)
        return 0;
    log_warning(
        log,
        "the class folders' names are numbers but sort as text, as in ImageFolder: "
        "'%s' has label %lld and '%s' has label %lld; set dataset.labels to numbers to label "
        "by the names, or to names to keep this",
        catalog_class(catalog, early), (long long)early, catalog_class(catalog, early + 1),
        (long long)early + 1);
    return CHECK_NUMERIC_NAMES;
}

int label_checks_warn(const struct dataset_settings *settings, const struct catalog *catalog,
                      const struct label_origin *origin, int wanted, const struct logger *log)
{
    if (origin->is_settled || has_targets(settings, catalog))
        return 0;
    bool are_names = origin->kind ? origin->kind == LABELS_NAMES : catalog->class_count > 0;
    struct checks checks = {.settings = settings,
                            .catalog = catalog,
                            .origin = origin,
                            .log = log,
                            .range = label_range_of(catalog),
                            .kind = are_names ? "names" : "numbers"};
    if (origin->has_warning)
        wanted &= ~(CHECK_NO_LABELS | CHECK_ONE_CLASS);
    if (!label_range_has_labels(checks.range))
        return wanted & CHECK_NO_LABELS && settings->labels != LABELS_NONE && !catalog->fields.count
                   ? warn_about_no_labels(&checks)
                   : 0;
    bool has_many = wanted & CHECK_MANY_CLASSES && catalog->count >= MIN_SAMPLES_TO_JUDGE &&
                    (double)checks.range.distinct >= nearly_all * (double)catalog->count;
    if (has_many && !settings->classes && warn_about_first_words(&checks))
        return CHECK_MANY_CLASSES;
    if (settings->labels != LABELS_AUTO || settings->classes)
        return 0;
    int warned = 0;
    if (has_many)
        warned = warn_about_many_classes(&checks);
    else if (wanted & CHECK_ONE_CLASS && checks.range.distinct == 1 && catalog->count > 1)
        warned = warn_about_one_class(&checks);
    else if (wanted & CHECK_SIMILAR_NAMES)
        warned = warn_about_similar_names(&checks);
    if (!warned && wanted & CHECK_SIMILAR_NAMES)
        warned = warn_about_joined_names(&checks);
    if (wanted & CHECK_NUMERIC_NAMES && origin->kind == LABELS_NAMES)
        warned |= warn_about_numeric_names(catalog, log);
    return warned;
}
