#include "io/dataset/source/zip_members.h"

#include "src/base/bulk.h"
#include "src/base/files.h"

#include <ctype.h>

static int read_member(void *context, size_t member, struct buffer *bytes, struct prong_error *err)
{
    struct zip_members *members = context;
    return zip_member_read(members->zip, member, MAX_VALUE_MEMBER_BYTES, bytes, err) < 0
               ? fail_in(err, "%s#%s", members->values.path, names_at(&members->zip->names, member))
               : 0;
}

static void lower_ending(char *name)
{
    for (char *at = strrchr(name, '.'); at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
}

int zip_members_open(struct zip_members *members, struct zip_directory *zip, const char *path,
                     const struct dataset_settings *settings, struct label_origin *origin,
                     struct prong_error *err)
{
    members->zip = zip;
    members->values = (struct member_values){.settings = settings,
                                             .path = path,
                                             .members = &zip->names,
                                             .read = read_member,
                                             .context = members,
                                             .origin = origin};
    for (size_t member = 0; member < names_count(&zip->names); member++) {
        char name[PATH_MAX];
        snprintf(name, sizeof name, "%s", names_at(&zip->names, member));
        lower_ending(name);
        int64_t number = name_set_add(&members->names, name, err);
        if (number < 0)
            return -1;
        /* The last of one name counts, as when they are unpacked. */
        if ((size_t)number < members->numbers.size / sizeof member)
            ((size_t *)members->numbers.data)[number] = member;
        else if (bulk_append(&members->numbers, &member, sizeof member, err) < 0)
            return -1;
    }
    return archive_file_open(&zip->archive, path, err) < 0 ? fail_in(err, "%s", path) : 0;
}

static size_t find_beside(const struct zip_members *members, size_t image, const char *ending)
{
    const char *own = names_at(&members->zip->names, image);
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%.*s.%s", (int)(strrchr(own, '.') - own), own,
             ending + (*ending == '.'));
    lower_ending(name);
    int64_t number = name_set_find(&members->names, name);
    return number < 0 ? NO_MEMBER : ((const size_t *)members->numbers.data)[number];
}

static struct tar_source find_source(const struct zip_members *members, size_t image,
                                     const char *source)
{
    size_t member = find_beside(members, image, source);
    return member != NO_MEMBER
               ? (struct tar_source){.member = member}
               : (struct tar_source){.member = find_beside(members, image, "json"), .key = source};
}

int zip_members_label(struct zip_members *members, size_t image, char label[MAX_LABEL_BYTES],
                      struct prong_error *err)
{
    const char *field = members->values.settings->label_field;
    size_t member =
        field ? find_source(members, image, field).member : find_beside(members, image, "cls");
    *label = '\0';
    if (member != NO_MEMBER && member_values_label(&members->values, member, label, err) < 0)
        return -1;
    return *label ? 0
                  : fail_with(err,
                              "%s#%s: no member beside it ends in '%.100s' and holds a label, and "
                              "no JSON has that key; check dataset.label_field, or set "
                              "dataset.labels to none",
                              members->values.path, names_at(&members->zip->names, image),
                              field ? field : "cls");
}

int zip_members_fields(struct zip_members *members, size_t image, struct field_rows *rows,
                       struct prong_error *err)
{
    const struct field_specs *specs = rows->specs;
    members->sources.sources.size = 0;
    for (const struct field_spec *spec = specs->spec; spec < specs->spec + specs->count; spec++) {
        const struct node *node = spec->first;
        for (int i = 0; i < spec->source_count; i++, node = node->next) {
            struct tar_source source = find_source(members, image, node->text);
            if (buffer_append(&members->sources.sources, &source, sizeof source, err) < 0)
                return -1;
        }
    }
    return member_values_fields(&members->values, &members->sources,
                                &(struct tar_sample){.image = image}, rows, err);
}

void zip_members_free(struct zip_members *members)
{
    member_values_free(&members->values);
    name_set_free(&members->names);
    buffer_free(&members->numbers);
    webdataset_samples_free(&members->sources);
    *members = (struct zip_members){0};
}
