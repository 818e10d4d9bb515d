/* The text in datasets: list files, JSON, files of labels, class lists, braces, and WebDataset's
 * keys and labels. */
#include "io/dataset/source/member_values.h"
#include "io/dataset/source/pattern.h"
#include "tests/fuzz/source_input.h"

static void read_list(struct source_choices choices, const uint8_t *data, size_t size)
{
    struct dataset_settings settings = settings_of(choices, "list");
    settings.root = ".";
    settings.has_header = choices.first_flag;
    settings.suffix = choices.second_flag ? ".jpg" : NULL;
    settings.format = FORMAT_LIST;
    write_file(settings.path, data, size);
    check_dataset(&settings);
}

static void read_classes(struct source_choices choices, const uint8_t *data, size_t size)
{
    const char *list = choices.second_flag ? "a.jpg,1\nf,0\n" : "a.jpg,cat\nf,dog\n";
    struct node classes = {.kind = NODE_SCALAR,
                           .text = choices.first_flag ? "classes.json" : "classes",
                           .origin = "the job"};
    struct dataset_settings settings = {.path = "list",
                                        .labels = choices.labels,
                                        .classes = &classes,
                                        .separator = SEPARATOR_COMMA};
    write_file(settings.path, list, strlen(list));
    write_file(classes.text, data, size);
    check_dataset(&settings);
}

/* A few bytes may rightly name a million files, which takes seconds. */
static bool may_name_many(const char *text)
{
    double max = 1;
    for (const char *at = text; *at; at++)
        max *= *at == ',' ? 2 : *at >= '0' && *at <= '9' ? 4 : 1;
    return max > 1 << 14;
}

static void expand_braces(const char *text)
{
    struct prong_error err = {0};
    struct names words = {0};
    if (may_name_many(text))
        return;
    if (pattern_expand_braces(text, &words, &err) < 0)
        require_message(&err);
    else if (!strchr(text, '{'))
        require(names_count(&words) == 1 && strcmp(names_at(&words, 0), text) == 0);
    for (size_t i = 0; i < names_count(&words); i++)
        require(strlen(names_at(&words, i)) <= strlen(text));
    names_free(&words);
}

static void group_keys(struct source_choices choices, char *text)
{
    struct prong_error err = {0};
    struct dataset_settings settings = settings_of(choices, "");
    struct names members = {0};
    struct tar_samples samples = {0};
    for (const char *name; (name = strsep(&text, "\n"));)
        require(names_add(&members, name, &err) == 0);
    if (webdataset_group(&members, &settings, &samples, &err) < 0)
        require_message(&err);
    const struct tar_sample *list = (const struct tar_sample *)samples.list.data;
    for (size_t i = 0; i < samples.list.size / sizeof *list; i++) {
        require(list[i].image < names_count(&members) &&
                (i == 0 || list[i - 1].image < list[i].image));
        if (list[i].label == NO_MEMBER)
            continue;
        const char *image = names_at(&members, list[i].image), *slash = strrchr(image, '/');
        size_t key = (size_t)(strchr(slash ? slash : image, '.') - image);
        require(strncmp(image, names_at(&members, list[i].label), key + 1) == 0);
    }
    webdataset_samples_free(&samples);
    names_free(&members);
}

static int copy_member(void *input, size_t member, struct buffer *bytes, struct prong_error *err)
{
    (void)member;
    const struct json_view *whole = input;
    bytes->size = 0;
    return buffer_append(bytes, whole->text, whole->size, err);
}

static void read_label(struct source_choices choices, const uint8_t *data, size_t size)
{
    struct prong_error err = {0};
    struct dataset_settings settings = settings_of(choices, "");
    struct names members = {0};
    require(names_add(&members, choices.first_flag ? "a.json" : "a.cls", &err) == 0);
    struct member_values values = {
        .settings = &settings,
        .path = "a.tar",
        .members = &members,
        .read = copy_member,
        .context = &(struct json_view){.text = (const char *)data, .size = size},
        .origin = &(struct label_origin){0}};
    char label[MAX_LABEL_BYTES];
    if (member_values_label(&values, 0, label, &err) < 0)
        require_message(&err);
    else
        require(strlen(label) < sizeof label);
    member_values_free(&values);
    names_free(&members);
}

/* Visits every value, and returns how many bytes their spellings take. */
static size_t walk_json(struct json_view value, struct buffer *text)
{
    struct prong_error err;
    struct json_view again, key, *keys = value.kind == VIEW_OBJECT ? &key : NULL;
    require(json_view_open(&again, value.text, value.size, &err) == 0 && again.kind == value.kind);
    require(json_view_text(value, text, &err) == 0 && text->size <= value.size);
    size_t within = 0;
    for (struct json_view item = {0}; json_view_next(value, keys, &item);) {
        require(!keys || json_view_text(key, text, &err) == 0);
        require(!keys || strlen((const char *)text->data) < text->size ||
                json_view_find(value, (const char *)text->data).kind);
        within += walk_json(item, text);
    }
    require(within < value.size);
    return value.size;
}

static void read_json(const uint8_t *data, size_t size)
{
    struct prong_error err = {0};
    struct buffer text = {0};
    struct json_view value;
    if (json_view_open(&value, (const char *)data, size, &err) < 0)
        require_message(&err);
    else
        walk_json(value, &text);
    buffer_free(&text);
}

static void read_label_file(struct source_choices choices, const uint8_t *data, size_t size)
{
    struct dataset_settings settings = {.path = ".",
                                        .scans = "none",
                                        .labels = choices.labels,
                                        .label_field =
                                            choices.first_flag ? "list" LABEL_FIRST_WORD : "list"};
    write_file("list", data, size);
    check_dataset(&settings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct source_choices choices;
    if (size < sizeof choices)
        return 0;
    memcpy(&choices, data, sizeof choices);
    data += sizeof choices;
    size -= sizeof choices;
    char *text = strndup((const char *)data, size);
    require(text);
    enter_folder();
    switch (choices.parser % TEXT_PARSER_COUNT) {
    case TEXT_LIST:
        read_list(choices, data, size);
        break;
    case TEXT_CLASSES:
        read_classes(choices, data, size);
        break;
    case TEXT_BRACES:
        expand_braces(text);
        break;
    case TEXT_KEYS:
        group_keys(choices, text);
        break;
    case TEXT_JSON:
        read_json(data, size);
        break;
    case TEXT_LABEL_FILE:
        read_label_file(choices, data, size);
        break;
    default:
        read_label(choices, data, size);
    }
    leave_folder();
    free(text);
    return 0;
}
