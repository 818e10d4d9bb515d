#include "io/dataset/source/json_lines.h"

#include "io/dataset/source/field_rows.h"
#include "io/dataset/source/list_samples.h"
#include "src/base/numbers.h"
#include "src/base/stop.h"
#include "src/base/text.h"

#include <string.h>

#define BLANKS " \t\r\n"

enum { MAX_KEY_BYTES = 256 };

struct reader {
    const struct dataset_settings *settings;
    struct text_file file;
    struct buffer text;
    struct list_paths paths;
    char path_key[MAX_KEY_BYTES], label_key[MAX_KEY_BYTES]; /* empty if there is none */
    bool labels_by_folder;
    struct list_samples samples;
    struct labeler labeler;
    struct field_rows fields;
};

static const char *after_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

static bool opens_list(const char *text, const char *quoted_key)
{
    const char *at = strstr(text, quoted_key);
    if (!at || *(at = after_blanks(at + strlen(quoted_key))) != ':' ||
        *(at = after_blanks(at + 1)) != '[')
        return false;
    return *after_blanks(at + 1) == '{';
}

/* A line of JSON lines may have such keys too, but then it is followed by another. */
static bool is_coco(const char *text)
{
    const char *second_line = text + strcspn(text, "\r\n");
    if (*text != '{' || *after_blanks(second_line) == '{')
        return false;
    return opens_list(text, "\"images\"") || opens_list(text, "\"licenses\"") ||
           opens_list(text, "\"categories\"") ||
           (opens_list(text, "\"annotations\"") && strstr(text, "\"image_id\""));
}

static int classify(const char *path, const char *text, struct prong_error *err)
{
    static const char bom[] = "\xEF\xBB\xBF";
    text = after_blanks(text + (strncmp(text, bom, strlen(bom)) == 0 ? strlen(bom) : 0));
    if (*text != '{' && *text != '[')
        return 0;
    /* The name of a file may start with a bracket too. */
    char next = *after_blanks(text + 1);
    if (next != '"' && next != '{' && next != '[' && !(*text == '{' && next == '}'))
        return 0;
    if (is_coco(text))
        return fail_with(err,
                         "%s holds COCO annotations, and is not a list; set dataset.path to the "
                         "images' folder, and dataset.annotations to this file",
                         path);
    if (*text == '{' && !strchr("\r\n", text[1 + strspn(text + 1, " \t")]))
        return 1;
    return fail_with(err,
                     "%s is one JSON %s, and a list must be JSON lines, with an object on each "
                     "line; write it so, as with jq -c '.[]'",
                     path, *text == '{' ? "object" : "array");
}

int json_lines_detect(const char *path, struct prong_error *err)
{
    struct text_file file;
    int result = text_file_open(&file, path, err);
    if (result == 0)
        result = classify(path, (const char *)file.text.data, err);
    text_file_close(&file);
    return result;
}

static int fail_in_line(const struct reader *reader, struct prong_error *err)
{
    return fail_in(err, "%s:%lld", reader->settings->path, (long long)reader->file.line);
}

/* Returns 1 with an object that lasts until the next call, 0 at the end, or -1. */
static int next_row(struct reader *reader, struct json_view *row, struct prong_error *err)
{
    char *line;
    do {
        int more = stop_check(err) < 0 ? -1 : text_file_next(&reader->file, &line, err);
        if (more <= 0)
            return more;
    } while (!*after_blanks(line));
    if (json_view_open(row, line, strlen(line), err) == 0) {
        if (row->kind == VIEW_OBJECT)
            return 1;
        error_set(err, PRONG_ERROR_OTHER, "it is not an object");
    }
    text_append(err->text, sizeof err->text, "; each line must be one whole JSON object");
    return fail_in_line(reader, err);
}

static const char *text_of(struct reader *reader, struct json_view value, struct prong_error *err)
{
    return json_view_text(value, &reader->text, err) < 0 ? NULL : (const char *)reader->text.data;
}

static int copy_key(struct reader *reader, struct json_view key, char *name,
                    struct prong_error *err)
{
    const char *text = text_of(reader, key, err);
    snprintf(name, MAX_KEY_BYTES, "%s", text ? text : "");
    return text ? 0 : -1;
}

/* The keys that are likeliest to hold something, in the first row. */
struct choice {
    int rank; /* 0 while there is none */
    char key[MAX_KEY_BYTES], tied_key[MAX_KEY_BYTES];
};

static void consider(struct choice *choice, const char *key, int rank)
{
    if (rank > choice->rank)
        *choice = (struct choice){.rank = rank};
    if (rank && rank == choice->rank && strcmp(key, choice->key) != 0)
        snprintf(*choice->key ? choice->tied_key : choice->key, MAX_KEY_BYTES, "%s", key);
}

struct path_search {
    struct reader *reader;
    struct json_view row;
    char guess[MAX_KEY_BYTES]; /* a path to show if none is found */
};

static int rank_path(struct path_search *search, const struct list_paths *paths, const char *key,
                     struct json_view value, struct prong_error *err)
{
    /* A number is a name only for dataset.suffix to complete. */
    if (value.kind != VIEW_STRING && (value.kind != VIEW_NUMBER || !*paths->suffix))
        return 0;
    const char *path = text_of(search->reader, value, err);
    if (!path)
        return -1;
    int rank = strcmp(key, "file_name") == 0 ? 3 : list_is_path_heading(key, true) ? 2 : 1;
    if (name_is_sample(path) ? !name_is_sample(search->guess) : rank > 1 && !*search->guess)
        snprintf(search->guess, sizeof search->guess, "%s", path);
    return list_paths_match(paths, path) ? rank : 0;
}

static int try_paths(void *context, struct list_paths paths, struct prong_error *err)
{
    struct path_search *search = context;
    struct reader *reader = search->reader;
    const char *field = reader->settings->image_field;
    struct choice choice = {0};
    int rank =
        field ? rank_path(search, &paths, field, json_view_find(search->row, field), err) : 0;
    if (rank > 0)
        consider(&choice, field, rank);
    for (struct json_view key, value = {0};
         !field && rank >= 0 && json_view_next(search->row, &key, &value);) {
        char name[MAX_KEY_BYTES];
        rank =
            copy_key(reader, key, name, err) < 0 ? -1 : rank_path(search, &paths, name, value, err);
        consider(&choice, name, MAX(rank, 0));
    }
    if (rank < 0)
        return -1;
    if (*choice.tied_key) {
        error_set(err, PRONG_ERROR_OTHER,
                  "'%s' and '%s' both name files; set dataset.image_field to the images' key",
                  choice.key, choice.tied_key);
        return fail_in_line(reader, err);
    }
    reader->paths = paths;
    memcpy(reader->path_key, choice.key, sizeof choice.key);
    return choice.rank > 0;
}

static int fail_listing_keys(struct reader *reader, struct json_view row, const char *reason,
                             const char *setting, struct prong_error *err)
{
    char keys[500] = "", name[MAX_KEY_BYTES];
    for (struct json_view key, value = {0}; json_view_next(row, &key, &value);) {
        if (copy_key(reader, key, name, err) < 0)
            return -1;
        text_append(keys, sizeof keys, "%s'%.60s'", *keys ? ", " : "", name);
    }
    error_set(err, PRONG_ERROR_OTHER, "%s; set %s to one of the keys (%s)", reason, setting,
              *keys ? keys : "there are none");
    return fail_in_line(reader, err);
}

static int find_paths(struct reader *reader, struct json_view row, struct prong_error *err)
{
    struct path_search search = {.reader = reader, .row = row};
    const char *field = reader->settings->image_field;
    int found = list_paths_try(reader->settings, try_paths, &search, err);
    if (found)
        return MIN(found, 0);
    if (*search.guess || (field && json_view_find(row, field).kind))
        return list_paths_refuse(reader->settings, search.guess, reader->file.line, err);
    return fail_listing_keys(reader, row,
                             field ? "dataset.image_field names no key" : "no value names a file",
                             "dataset.image_field", err);
}

static int find_label(struct reader *reader, struct json_view row, struct prong_error *err)
{
    const char *field = reader->settings->label_field;
    struct choice choice = {0};
    if (field && json_view_find(row, field).kind)
        consider(&choice, field, 1);
    else if (field && strcmp(field, LABEL_FIELD_FOLDER) == 0)
        reader->labels_by_folder = true;
    else if (field)
        return fail_listing_keys(reader, row, "dataset.label_field names no key",
                                 "dataset.labels to none, or dataset.label_field", err);
    for (struct json_view key, value = {0}; !field && json_view_next(row, &key, &value);) {
        char name[MAX_KEY_BYTES];
        if (copy_key(reader, key, name, err) < 0)
            return -1;
        consider(&choice, name,
                 strcasecmp(name, "label") == 0
                     ? 2
                     : label_is_heading(name) && !fields_use_source(reader->fields.specs, name));
    }
    if (*choice.tied_key)
        return fail_listing_keys(reader, row, "more than one key could hold the labels",
                                 "dataset.labels to none, or dataset.label_field", err);
    memcpy(reader->label_key, choice.key, sizeof choice.key);
    struct label_origin *origin = &reader->samples.builder->header.labels;
    if (reader->labels_by_folder)
        label_origin_set(origin, field, "the images' folders");
    else if (choice.rank)
        label_origin_set(origin, choice.key, "the key '%s'", choice.key);
    return 0;
}

static int read_label(struct reader *reader, struct json_view row, const char *name, int64_t *label,
                      struct prong_error *err)
{
    *label = NO_LABEL;
    if (reader->labels_by_folder)
        return list_label_by_folder(&reader->labeler, name, label, err);
    if (*reader->label_key)
        return json_label_text(json_view_find(row, reader->label_key), &reader->text, err) < 0
                   ? -1
                   : labeler_read(&reader->labeler, text_trim((char *)reader->text.data), label,
                                  err);
    if (reader->settings->labels == LABELS_NONE || !memmem(row.text, row.size, "\"label\"", 7) ||
        json_view_find(row, "label").kind <= VIEW_NULL)
        return 0;
    return fail_with(err, "this row has a label, unlike the first; give each one, or set "
                          "dataset.labels to none");
}

static int read_row(struct reader *reader, struct json_view row, struct prong_error *err)
{
    struct json_view value = json_view_find(row, reader->path_key);
    const char *path = text_of(reader, value, err);
    if (!path)
        return -1;
    if ((value.kind != VIEW_STRING && value.kind != VIEW_NUMBER) || !*path ||
        strlen(path) != reader->text.size)
        return fail_with(err, "'%s' is not a path in this row; fix the row or remove it",
                         reader->path_key);
    if (scan_sample_count(reader->samples.builder) == 0)
        reader->samples.has_extensions = name_is_sample(path);
    char name[PATH_MAX];
    int64_t label;
    if (list_samples_name(&reader->samples, path, name, err) < 0 ||
        read_label(reader, row, name, &label, err) < 0)
        return -1;
    const struct field_specs *specs = reader->fields.specs;
    for (const struct field_spec *spec = specs->spec; spec < specs->spec + specs->count; spec++) {
        const struct node *source = spec->first;
        for (int i = 0; i < spec->source_count; i++, source = source->next)
            if (field_rows_add_json(&reader->fields, json_view_find(row, source->text), err) < 0)
                return -1;
    }
    return catalog_add_sample(&reader->samples.builder->catalog, name, label, err);
}

static int read_rows(struct reader *reader, struct prong_error *err)
{
    const struct dataset_settings *settings = reader->settings;
    struct json_view row;
    int more = next_row(reader, &row, err);
    if (more == 0)
        return fail_with(err, "%s is empty; list a sample on each line", settings->path);
    if (more < 0 || find_paths(reader, row, err) < 0 ||
        (settings->labels != LABELS_NONE && find_label(reader, row, err) < 0))
        return -1;
    reader->samples.builder->header.folders_up = reader->paths.folders_up;
    for (; more > 0; more = next_row(reader, &row, err))
        if (read_row(reader, row, err) < 0)
            return fail_in_line(reader, err);
    if (more < 0 || field_rows_check_seen(&reader->fields, settings->path, "key", err) < 0)
        return -1;
    return labeler_finish(&reader->labeler, reader->samples.builder, err);
}

int json_lines_scan(const struct dataset_settings *settings, const struct field_specs *specs,
                    struct scan_builder *builder, struct prong_error *err)
{
    if ((settings->separator || settings->has_header) && !settings->is_joined)
        return fail_with(err, "%s is JSON lines, to which dataset.%s does not apply; remove it",
                         settings->path, settings->separator ? "separator" : "header");
    struct reader reader = {.settings = settings,
                            .samples = {.paths = &reader.paths, .builder = builder},
                            .labeler = labeler_of(settings),
                            .fields = {.specs = specs, .builder = &builder->catalog.fields}};
    int result =
        text_file_open(&reader.file, settings->path, err) < 0 ? -1 : read_rows(&reader, err);
    text_file_close(&reader.file);
    buffer_free(&reader.text);
    labeler_free(&reader.labeler);
    field_rows_free(&reader.fields);
    return result;
}
