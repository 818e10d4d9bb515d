#include "io/dataset/source/list_paths.h"

#include "io/dataset/scan.h"
#include "io/dataset/source/labeler.h"
#include "src/base/files.h"
#include "src/base/numbers.h"

#include <string.h>

/* Without extensions any cell may be a path, and each stat can take a millisecond. */
enum { MAX_COLUMNS_WITHOUT_EXTENSION = 16 };

/* In the order of `enum list_separator`. A list that fits several has the first. */
static const char separators[] = "\t,; ";

/* The passes of a search. Images come first, since their list may name an embedding for each. */
enum wanted_cell { WANTS_IMAGE, WANTS_ARRAY, WANTS_ANY, WANTED_CELL_COUNT };

struct search {
    const struct dataset_settings *settings;
    enum wanted_cell wants;
    struct list_paths best;
    int best_hits, tied_column;
    int64_t best_line;
    /* What to show if there are no hits. */
    char guess[256];
    int64_t guess_line;
    bool guess_is_image, has_several_cells;
    struct prong_error read_error; /* in reading the file */
};

int list_column_number(const char *field)
{
    int64_t number;
    return field && label_parse_number(field, &number) && number >= 1 && number <= TABLE_MAX_COLUMNS
               ? (int)number - 1
               : -1;
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

enum list_match list_paths_match(const struct list_paths *paths, const char *cell)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    cell = list_paths_name(paths, cell);
    const char *folder = *cell == '/' ? "" : paths->folder;
    if (!*cell || path_format(path, &ignored, "%s/%s%s", folder, cell, paths->suffix) < 0)
        return LIST_NO_FILE;
    if (is_file(path))
        return LIST_FILE;
    for (char *at = path + strlen(folder); (at = strchr(at, '\\'));)
        *at = '/';
    return strchr(cell, '\\') && is_file(path) ? LIST_FILE_WITH_SLASHES : LIST_NO_FILE;
}

static bool names_file(const void *paths, const char *cell)
{
    return list_paths_match(paths, cell) != LIST_NO_FILE;
}

int list_paths_open_table(const struct list_paths *paths, const struct dataset_settings *settings,
                          struct table *table, struct prong_error *err)
{
    int result = table_open(table, settings->path, paths->separator, err);
    table->keeps_exact = settings->fields != NULL;
    table->names_file = names_file;
    table->context = paths;
    return result;
}

bool list_is_path_heading(const char *heading, bool must_be_sure)
{
    static const char *const sure[] = {"path", "filepath", "file",      "filename",  "image",
                                       "img",  "imageid",  "imagepath", "imagename", NULL};
    static const char *const unsure[] = {"name", "id", NULL};
    return heading_is_among(heading, sure) || (!must_be_sure && heading_is_among(heading, unsure));
}

const char *list_paths_cell(const struct list_paths *paths, struct table *table)
{
    int last = paths->column;
    while (table->separator == ' ' && last < table->count &&
           !name_is_sample(table->cell[last].text))
        last++;
    if (last < table->count)
        table_join(table, paths->column, last);
    return table_text(table, paths->column);
}

static void consider_guess(struct search *search, const struct table *table, const char *cell)
{
    bool is_image = name_is_sample(cell);
    if (is_image == search->guess_is_image
            ? search->guess_line &&
                  (table->line != search->guess_line || strlen(cell) >= strlen(search->guess))
            : !is_image)
        return;
    snprintf(search->guess, sizeof search->guess, "%s", cell);
    search->guess_line = table->line;
    search->guess_is_image = is_image;
}

struct hit_counts {
    int wanted;   /* the column that dataset.image_field names, or -1 */
    int headings; /* in the row where it is a heading, or else 0 */
    int hits[TABLE_MAX_COLUMNS];
    int64_t first_line[TABLE_MAX_COLUMNS];
};

static void count_hits(struct search *search, struct list_paths *paths, struct table *table,
                       struct hit_counts *counts)
{
    const char *field = search->settings->image_field;
    search->has_several_cells |= table->count > 1;
    for (int c = 0; field && counts->wanted < 0 && c < table->count; c++)
        if (strcasecmp(table->cell[c].text, field) == 0) {
            counts->wanted = c;
            counts->headings = table->count;
        }
    bool may_be_shifted = counts->headings && table->count > counts->headings;
    /* From the right, since joining words leaves the cells to the left unchanged. */
    for (int c = table->count - 1; c >= 0; c--) {
        if (field ? c != counts->wanted && !(may_be_shifted && c == counts->wanted + 1)
                  : search->wants == WANTS_ANY && c >= MAX_COLUMNS_WITHOUT_EXTENSION)
            continue;
        paths->column = c;
        const char *cell = list_paths_cell(paths, table);
        if (c == 0 || field || (table->separator != ' ' && name_is_sample(cell)))
            consider_guess(search, table, cell);
        bool is_wanted = search->wants == WANTS_ANY ||
                         (search->wants == WANTS_IMAGE ? name_is_image(cell) : name_is_array(cell));
        if (is_wanted && list_paths_match(paths, cell) && counts->hits[c]++ == 0)
            counts->first_line[c] = table->line;
        if (!is_wanted && !paths->passed_over && name_is_array(cell) &&
            list_paths_match(paths, cell))
            paths->passed_over = c + 1;
    }
}

static int try_separator(struct search *search, struct list_paths paths, struct prong_error *err)
{
    struct table table;
    struct hit_counts counts = {.wanted = list_column_number(search->settings->image_field)};
    int result = list_paths_open_table(&paths, search->settings, &table, err);
    /* Rows that make no sense may just be those of another separator. */
    for (int row = 0;
         result == 0 && row < LIST_SAMPLE_ROWS && table_next(&table, &search->read_error) > 0;
         row++)
        count_hits(search, &paths, &table, &counts);
    table_close(&table);
    for (paths.column = 0; paths.column < TABLE_MAX_COLUMNS; paths.column++) {
        int hits = counts.hits[paths.column];
        if (hits > search->best_hits) {
            search->best = paths;
            search->best_hits = hits;
            search->best_line = counts.first_line[paths.column];
            search->tied_column = -1;
        } else if (hits && hits == search->best_hits && paths.separator == search->best.separator) {
            search->tied_column = paths.column;
        }
    }
    return result;
}

static int try_separators(void *context, struct list_paths paths, struct prong_error *err)
{
    struct search *search = context;
    enum list_separator wanted = search->settings->separator;
    for (int i = 0; separators[i]; i++) {
        paths.separator = separators[i];
        if ((wanted == SEPARATOR_AUTO || (int)wanted == i + 1) &&
            try_separator(search, paths, err) < 0)
            return -1;
    }
    return search->best_hits > 0;
}

int list_paths_try(const struct dataset_settings *settings, list_attempt *attempt, void *context,
                   struct prong_error *err)
{
    int result = 0;
    for (int way = 0; result == 0 && way < 4; way++) {
        struct list_paths paths = {.suffix = settings->suffix ? settings->suffix : "",
                                   .drops_slash = way >= 2,
                                   .folders_up = way % 2 ? SCAN_FROM_ROOT : 1};
        if (settings->root && paths.folders_up != SCAN_FROM_ROOT)
            continue;
        result = scan_folder(paths.folder, settings->path, paths.folders_up, settings->root, err);
        if (result == 0)
            result = attempt(context, paths, err);
    }
    return result;
}

int list_paths_refuse(const struct dataset_settings *settings, const char *guess, int64_t line,
                      struct prong_error *err)
{
    const char *folder = settings->root ? settings->root : "the list's folder or the current one";
    if (*guess == '/' || name_is_sample(guess))
        return fail_with(err,
                         "%s:%lld: there is no file '%.255s' %sin %s, nor any other that the first "
                         "rows name; set dataset.root to the folder that the paths start from",
                         settings->path, (long long)line, guess,
                         *guess == '/' ? "as it is or " : "", folder);
    return fail_with(err,
                     "%s is read as a list, but its first rows name no file in %s; set "
                     "dataset.root to the folder that the paths start from, and dataset.suffix if "
                     "they lack their extension",
                     settings->path, folder);
}

static int explain_no_files(const struct search *search, struct prong_error *err)
{
    const struct dataset_settings *settings = search->settings;
    if (*search->read_error.text && !search->guess_is_image)
        return fail_with(err, "%s", search->read_error.text);
    if (!search->guess_line && settings->image_field)
        return fail_with(err, "%s has no column '%s'; check dataset.image_field", settings->path,
                         settings->image_field);
    if (!search->guess_line)
        return fail_with(err, "%s is empty; list a path and a label on each line", settings->path);
    if (search->has_several_cells || search->guess_is_image || strchr(search->guess, '/') ||
        settings->separator || settings->suffix)
        return list_paths_refuse(settings, search->guess, search->guess_line, err);
    return fail_with(err,
                     "%s has one word on each line, and they name no file. If they are labels, "
                     "set dataset.path to the images' folder and dataset.label_field to this "
                     "file. If they are names, set dataset.root and dataset.suffix",
                     settings->path);
}

int list_paths_find(struct list_paths *paths, const struct dataset_settings *settings,
                    struct prong_error *err)
{
    struct search search = {.settings = settings};
    for (search.wants = settings->suffix ? WANTS_ANY : WANTS_IMAGE;
         search.wants < WANTED_CELL_COUNT && !search.best_hits; search.wants++)
        if (list_paths_try(settings, try_separators, &search, err) < 0)
            return -1;
    if (!search.best_hits)
        return explain_no_files(&search, err);
    if (search.tied_column >= 0)
        return fail_with(err,
                         "%s:%lld: columns %d and %d both name files; set dataset.image_field to "
                         "the number or the heading of the images' one",
                         settings->path, (long long)search.best_line, search.best.column + 1,
                         search.tied_column + 1);
    *paths = search.best;
    return 0;
}
