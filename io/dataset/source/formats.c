#include "io/dataset/source/formats.h"

#include "io/dataset/source/byte_file.h"
#include "io/dataset/source/pixel_files.h"
#include "src/base/files.h"
#include "src/base/numbers.h"
#include "src/base/text.h"

#include <fnmatch.h>
#include <string.h>

enum { TAR_MAGIC_AT = 257 };

#define UNPACK "a sample cannot be read from the middle of it, so unpack it"
#define IMAGE "is one image; name its folder, or a list"

static const struct {
    const char *magic, *advice;
} unreadable[] = {
    {"\xFD"
     "7zXZ",
     "is compressed: " UNPACK " with unxz"},
    {"BZh91AY", "is compressed: " UNPACK " with bunzip2"},
    {"\x28\xB5\x2F\xFD", "is compressed: " UNPACK " with unzstd"},
    {"PK\x03\x04", "is a zip archive or a spreadsheet; unzip it, or save it as CSV"},
    {"PAR1", "is a Parquet file; write its images as files or tar shards"},
    {"\x80\x02}", "is a Python pickle; for CIFAR, download the binary version"},
    {"\xFF\xD8\xFF", IMAGE},
    {"\x89PNG", IMAGE},
    {"PRONGPAK", "is the index of a pack; name its folder"},
};

static int detect_cifar(const struct byte_file *file, enum dataset_format *format,
                        struct prong_error *err)
{
    bool is_10 = file->status.st_size % (1 + CIFAR_PIXEL_BYTES) == 0,
         is_100 = file->status.st_size % (2 + CIFAR_PIXEL_BYTES) == 0;
    *format = is_10 ? FORMAT_CIFAR10 : FORMAT_CIFAR100;
    if (is_10 != is_100 && !file->is_compressed)
        return 0;
    return fail_with(err,
                     "the size of %s does not tell whether its records are CIFAR-10's or "
                     "CIFAR-100's; copy it again if it is cut short, or set dataset.format",
                     file->path);
}

static int detect_format(const struct byte_file *file, const char *head,
                         enum dataset_format *format, struct prong_error *err)
{
    const char *path = file->path;
    bool is_tar = strncmp(head + TAR_MAGIC_AT, "ustar", strlen("ustar")) == 0;
    if (*format == FORMAT_AUTO && !is_tar &&
        (name_ends_with(path, ".bin") || name_ends_with(path, ".bin.gz")) &&
        (memcmp(head, "\0\0\x08\x03", 4) != 0 || !strstr(path, "images")))
        return detect_cifar(file, format, err);
    if (*format != FORMAT_AUTO && *format != FORMAT_TAR)
        return 0;
    for (size_t i = 0; !is_tar && i < COUNT_OF(unreadable); i++)
        if (strncmp(head, unreadable[i].magic, strlen(unreadable[i].magic)) == 0)
            return fail_with(err, "%s %s", path, unreadable[i].advice);
    if (is_tar || name_ends_with(path, ".tar"))
        *format = FORMAT_TAR;
    else if (*format == FORMAT_AUTO)
        *format = !head[0] && !head[1] && head[2] ? FORMAT_IDX : FORMAT_LIST;
    if (*format == FORMAT_TAR && file->is_compressed)
        return fail_with(
            err, "%s is compressed: " UNPACK " with gunzip if it is a shard, or else with tar -xf",
            path);
    return 0;
}

int format_of_files(const struct file_set *files, enum dataset_format *format,
                    struct prong_error *err)
{
    char path[PATH_MAX], head[512] = "";
    struct byte_file file = {0};
    int result = -1;
    if (file_set_path(files, 0, path, err) == 0 && byte_file_open(&file, path, err) == 0 &&
        byte_file_read(&file, head, sizeof head - 1, err) >= 0)
        result = detect_format(&file, head, format, err);
    byte_file_close(&file);
    return result;
}

static int add_if_tar(void *names, const char *name, unsigned char type, struct prong_error *err)
{
    (void)type;
    return name_ends_with(name, ".tar") && !name_is_hidden(name) ? names_add(names, name, err) : 0;
}

static bool differ_only_in_digits(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

int format_find_tar_files(const char *folder, struct file_set *files, struct prong_error *err)
{
    const struct names *names = &files->names;
    if (path_format(files->folder, err, "%s", folder) < 0 ||
        folder_visit(folder, add_if_tar, &files->names, err) < 0)
        return -1;
    names_sort(&files->names);
    for (size_t i = 1; i < names_count(names); i++)
        if (!differ_only_in_digits(names_at(names, 0), names_at(names, i)))
            return fail_with(
                err,
                "%s holds %s and %s, which may be of different splits; name the shards "
                "by a pattern, such as '%s/*.tar'",
                folder, names_at(names, 0), names_at(names, i), folder);
    return 0;
}

static const char *const dataset_patterns[] = {
    "data_batch_*.bin", "test_batch.bin", "train.bin", "test.bin", "*images?idx3?ubyte*",
    "*.tar.gz",         "*.tgz",          "*.csv",     "*.tsv"};

static int add_if_dataset(void *context, const char *name, unsigned char type,
                          struct prong_error *err)
{
    (void)type;
    for (size_t i = 0; i < COUNT_OF(dataset_patterns); i++)
        if (fnmatch(dataset_patterns[i], name, FNM_PERIOD) == 0)
            return name_set_add(context, i == 0 ? dataset_patterns[i] : name, err) < 0 ? -1 : 0;
    return 0;
}

int format_refuse_folder(const char *folder, struct prong_error *err)
{
    struct name_set found = {0};
    char choices[800] = "";
    int result = folder_visit(folder, add_if_dataset, &found, err);
    names_sort(&found.names);
    for (size_t i = 0; i < MIN(names_count(&found.names), 4); i++)
        text_append(choices, sizeof choices, "%s%s", i ? " or " : "", names_at(&found.names, i));
    name_set_free(&found);
    if (result < 0)
        return -1;
    if (*choices)
        return fail_with(err,
                         "%s has no images of its own; add the split that you want to the path: %s",
                         folder, choices);
    return fail_with(err,
                     "%s has no images; lay it out as %s/CLASS/IMAGE.jpg, or name a list or shards",
                     folder, folder);
}
