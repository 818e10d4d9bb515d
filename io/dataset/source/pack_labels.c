#include "io/dataset/source/pack_labels.h"

#include "io/dataset/source/names.h"
#include "io/dataset/target_reader.h"
#include "io/pack/array_kinds.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *note_of(const struct pack_index *index, const char *key)
{
    const char *note = pack_index_note(index, key);
    return note ? note : "";
}

struct label_origin pack_labels_origin(const struct pack_index *index)
{
    const char *kind = note_of(index, "label_kind"), *by = note_of(index, "labelled_by");
    struct label_origin origin = {.kind = strcmp(kind, "names") == 0     ? LABELS_NAMES
                                          : strcmp(kind, "numbers") == 0 ? LABELS_NUMBERS
                                                                         : LABELS_AUTO,
                                  .is_settled =
                                      *note_of(index, "labels") || *note_of(index, "classes")};
    label_origin_set(&origin, note_of(index, "label_name"), "the pack%s%s",
                     *by ? ", which took them from " : "", by);
    return origin;
}

static bool is_same_source(const char *a, const char *b)
{
    struct stat first, second;
    /* A member's ending may be given with its dot. */
    return strcasecmp(a + (*a == '.'), b + (*b == '.')) == 0 ||
           (stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_ino == second.st_ino &&
            first.st_dev == second.st_dev);
}

static bool has_label_field(const struct dataset_settings *settings, const struct pack_index *index)
{
    char given[PATH_MAX];
    snprintf(given, sizeof given, "%s", note_of(index, "label_field"));
    bool is_first_word = name_ends_with(given, LABEL_FIRST_WORD);
    if (is_first_word)
        given[strlen(given) - strlen(LABEL_FIRST_WORD)] = '\0';
    const char *field = settings->label_field;
    return is_first_word == settings->label_is_first_word &&
           strcmp(note_of(index, "labels"), "none") != 0 &&
           (is_same_source(field, given) || is_same_source(field, note_of(index, "label_name")) ||
            strcmp(field, note_of(index, "label_column")) == 0);
}

/* Returns 0 after a warning, or -1. */
static int report(const struct dataset_settings *settings, bool is_sure, const char *key,
                  const char *reason, const struct logger *log, struct prong_error *err)
{
    error_set(err, PRONG_ERROR_OTHER,
              "the pack %s %s, and dataset.%s cannot change that; remove the key, or make a new "
              "pack with it from the images",
              settings->path, reason, key);
    if (is_sure && !settings->is_joined)
        return -1;
    log_warning(log, "%s", err->text);
    return 0;
}

static int check_label_field(const struct dataset_settings *settings,
                             const struct pack_index *index, const struct logger *log,
                             struct prong_error *err)
{
    const char *by = note_of(index, "labelled_by");
    if (!settings->label_field || settings->labels == LABELS_NONE ||
        has_label_field(settings, index))
        return 0;
    char reason[400] = "does not record where its labels came from";
    bool is_sure = true;
    if (!catalog_has_labels(&index->catalog) && !*by)
        snprintf(reason, sizeof reason, "has no labels");
    else if (*by)
        snprintf(reason, sizeof reason, "has its labels from %.200s, not '%.100s%s'", by,
                 settings->label_field, settings->label_is_first_word ? LABEL_FIRST_WORD : "");
    else
        is_sure = false;
    /* A job on a pack of an earlier release must still run. */
    return report(settings, is_sure && pack_index_note(index, "path"), "label_field", reason, log,
                  err);
}

static int check_image_field(const struct dataset_settings *settings,
                             const struct pack_index *index, const struct logger *log,
                             struct prong_error *err)
{
    const char *given = note_of(index, "image_field");
    char reason[300] = "does not record where its images came from";
    if (!settings->image_field || is_same_source(settings->image_field, given))
        return 0;
    if (*given)
        snprintf(reason, sizeof reason, "has its images from '%.200s'", given);
    return report(settings, *given, "image_field", reason, log, err);
}

/* The masks of arrays lie in their records, so the key can only repeat what was packed. */
static int check_array_masks(const struct dataset_settings *settings,
                             const struct pack_index *index, const struct logger *log,
                             struct prong_error *err)
{
    const char *given = note_of(index, *note_of(index, "masks") ? "masks" : "label_field");
    if (!settings->masks || !field_table_find(&index->catalog.fields, ARRAY_FIELD) ||
        is_same_source(settings->masks, given))
        return 0;
    char reason[300];
    snprintf(reason, sizeof reason, "has no masks from '%.200s'", settings->masks);
    return report(settings, true, "masks", reason, log, err);
}

int pack_labels_check(const struct dataset_settings *settings, const struct pack_index *index,
                      const struct logger *log, struct prong_error *err)
{
    if (check_label_field(settings, index, log, err) < 0 ||
        check_image_field(settings, index, log, err) < 0 ||
        check_array_masks(settings, index, log, err) < 0)
        return -1;
    if (settings->classes && field_table_find(&index->catalog.fields, OBJECTS_FIELD))
        return fail_with(err,
                         "the classes of %s are its objects' categories, which dataset.classes "
                         "cannot renumber; remove that key",
                         settings->path);
    enum label_kind kind = pack_labels_origin(index).kind, wanted = settings->labels;
    if (wanted == LABELS_NONE)
        return catalog_has_labels(&index->catalog)
                   ? report(settings, false, "labels", "has labels", log, err)
                   : 0;
    /* With dataset.classes, the key says how a number is matched with those. */
    if (wanted == LABELS_AUTO || kind == LABELS_AUTO || wanted == kind || settings->classes ||
        strcmp(note_of(index, "labels"), wanted == LABELS_NAMES ? "names" : "numbers") == 0)
        return 0;
    return report(settings, false, "labels",
                  kind == LABELS_NAMES ? "has read its labels as names"
                                       : "has read its labels as numbers",
                  log, err);
}
