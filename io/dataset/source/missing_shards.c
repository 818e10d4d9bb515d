#include "io/dataset/source/missing_shards.h"

#include "src/base/files.h"
#include "src/base/numbers.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DIGITS "0123456789"
#define REMEDY "or else name the shards that you want in dataset.path, with braces"

enum { MAX_DIGITS = 7 };

struct search {
    const struct file_set *files;
    char pattern[NAME_MAX + 1]; /* for the last component */
    size_t count;
    char first[NAME_MAX + 1];
};

static const char *last_component(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static void note_missing(struct search *search, const char *name)
{
    if (search->count++ == 0 || strcmp(name, search->first) < 0)
        snprintf(search->first, sizeof search->first, "%s", name);
}

static int consider_unfinished(void *context, const char *name, unsigned char type,
                               struct prong_error *err)
{
    (void)type, (void)err;
    static const char *const endings[] = {".gz",  ".xz",         ".bz2",        ".zst",
                                          ".lz4", ".part",       ".partial",    ".tmp",
                                          ".tgz", ".crdownload", ".incomplete", NULL};
    struct search *search = context;
    const char *dot = strrchr(name, '.');
    if (!dot || !name_is_among(dot, endings))
        return 0;
    char finished[NAME_MAX + 1];
    snprintf(finished, sizeof finished, "%.*s%s", (int)(dot - name), name,
             strcasecmp(dot, ".tgz") == 0 ? ".tar" : "");
    if (fnmatch(search->pattern, finished, FNM_PERIOD | FNM_CASEFOLD) == 0 &&
        !folder_contains(search->files->folder, finished))
        note_missing(search, name);
    return 0;
}

/* The number in the names of a set, as in train-00003-of-00128.tar. */
struct numbering {
    size_t start, digits;
    long total; /* 0 if the names do not say */
};

static bool find_numbering(const char *name, struct numbering *numbering)
{
    const char *of = strstr(name, "-of-"), *end = of ? of : name + strlen(name);
    while (!of && end > name && !isdigit((unsigned char)end[-1]))
        end--;
    const char *start = end;
    while (start > name && isdigit((unsigned char)start[-1]))
        start--;
    *numbering =
        (struct numbering){.start = (size_t)(start - name), .digits = (size_t)(end - start)};
    if (of && strspn(of + strlen("-of-"), DIGITS) <= MAX_DIGITS)
        numbering->total = strtol(of + strlen("-of-"), NULL, 10);
    return numbering->digits > 0 && numbering->digits <= MAX_DIGITS;
}

/* -1 unless the name starts as `model` does, up to its number. */
static long number_of(const char *name, const char *model, struct numbering numbering)
{
    size_t digits =
        strncmp(name, model, numbering.start) == 0 ? strspn(name + numbering.start, DIGITS) : 0;
    return digits > 0 && digits <= MAX_DIGITS ? strtol(name + numbering.start, NULL, 10) : -1;
}

static void find_gaps(struct search *search)
{
    const struct names *names = &search->files->names;
    const char *model = last_component(names_at(names, 0));
    long count = (long)names_count(names), min = LONG_MAX, max = 0;
    struct numbering numbering;
    if (!find_numbering(model, &numbering))
        return;
    for (long i = 0; i < count; i++) {
        long number = number_of(last_component(names_at(names, (size_t)i)), model, numbering);
        if (number < 0)
            return;
        min = MIN(min, number);
        max = MAX(max, number);
    }
    if (numbering.total && max <= numbering.total) {
        min = max == numbering.total && min > 0;
        max = MAX(max, numbering.total - 1);
    } else if (max - min >= 2 * count) {
        /* Such numbers are ids, as those of ImageNet's classes are. */
        return;
    }
    bool *is_there = calloc((size_t)max + 1, sizeof *is_there);
    for (long i = 0; is_there && i < count; i++)
        is_there[number_of(last_component(names_at(names, (size_t)i)), model, numbering)] = true;
    for (long number = min; is_there && number <= max; number++) {
        char name[NAME_MAX + 1];
        snprintf(name, sizeof name, "%.*s%0*ld%s", (int)numbering.start, model,
                 (int)numbering.digits, number, model + numbering.start + numbering.digits);
        if (!is_there[number] && fnmatch(search->pattern, name, FNM_CASEFOLD) == 0)
            note_missing(search, name);
    }
    free(is_there);
}

void missing_shards_warn(const char *path, const struct file_set *files, const struct logger *log)
{
    struct search search = {.files = files};
    const char *first = names_at(&files->names, 0), *extension = strrchr(first, '.');
    struct stat status;
    bool exists = stat(path, &status) == 0;
    /* Shards in several folders have no one numbering. */
    if (exists ? !S_ISDIR(status.st_mode) || !extension : strchr(path, '{') || strchr(first, '/'))
        return;
    snprintf(search.pattern, sizeof search.pattern, "%s%s", exists ? "*" : "",
             exists ? extension : last_component(path));
    struct prong_error ignored;
    folder_visit(files->folder, consider_unfinished, &search, &ignored);
    if (search.count) {
        log_warning(
            log,
            "shards that are compressed or partial are left out: %zu of %zu, such as %s/%s; "
            "unpack or fetch them, " REMEDY,
            search.count, search.count + names_count(&files->names), files->folder, search.first);
        return;
    }
    find_gaps(&search);
    if (search.count)
        log_warning(log,
                    "shards that are missing, by the numbers of the others: %zu of %zu, such as "
                    "%s/%s; fetch them, " REMEDY,
                    search.count, search.count + names_count(&files->names), files->folder,
                    search.first);
}
