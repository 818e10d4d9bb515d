/* The text in datasets: list files, class lists, braces, and WebDataset's keys and labels. */
#include "io/dataset/source/pattern.h"
#include "io/dataset/source/webdataset.h"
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
    buffer_free(&samples.list);
    names_free(&members);
}

static void read_label(struct source_choices choices, const uint8_t *data, size_t size)
{
    struct prong_error err = {0};
    char label[MAX_LABEL_BYTES];
    int result =
        webdataset_parse_label(label, choices.first_flag ? "a.json" : "a.cls", (const char *)data,
                               size, settings_of(choices, "").label_field, &err);
    if (result < 0)
        require_message(&err);
    require(result <= 0 || strlen(label) < sizeof label);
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
    default:
        read_label(choices, data, size);
    }
    leave_folder();
    free(text);
    return 0;
}
