#include "io/dataset/source/formats.h"

#include "io/dataset/source/byte_file.h"
#include "io/dataset/source/pixel_files.h"
#include "io/dataset/source/refusals.h"
#include "src/base/files.h"

#include <string.h>

enum { TAR_MAGIC_AT = 257 };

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

static bool starts_with(const char *head, const char *magic)
{
    return strncmp(head, magic, strlen(magic)) == 0;
}

static enum dataset_format detect_parquet_or_zip(const struct byte_file *file, const char *head)
{
    if (starts_with(head, "PAR1") || name_ends_with(file->path, ".parquet"))
        return FORMAT_PARQUET;
    return starts_with(head, "PK\x03\x04") || name_ends_with(file->path, ".zip") ? FORMAT_ZIP
                                                                                 : FORMAT_AUTO;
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
    if (!is_tar && refuse_known_file(path, head, err) < 0)
        return -1;
    if (is_tar || name_ends_with(path, ".tar"))
        *format = FORMAT_TAR;
    else if (*format == FORMAT_AUTO)
        *format = detect_parquet_or_zip(file, head);
    if (*format != FORMAT_TAR && format_is_archive(*format) && file->is_compressed)
        return fail_with(err, "%s is compressed; unpack it with gunzip", path);
    if (*format == FORMAT_AUTO)
        *format = !head[0] && !head[1] && head[2] ? FORMAT_IDX : FORMAT_LIST;
    return *format == FORMAT_TAR && file->is_compressed ? refuse_compressed_tar(path, head, err)
                                                        : 0;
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

struct search {
    char ending[16];
    struct names *found;
};

static int add_if_wanted(void *context, const char *name, unsigned char type,
                         struct prong_error *err)
{
    (void)type;
    const struct search *search = context;
    return name_ends_with(name, search->ending) && !name_is_hidden(name)
               ? names_add(search->found, name, err)
               : 0;
}

/* Hugging Face may end a name with a hash: train-00000-of-00002-a1b2c3.parquet. */
static bool are_of_one_set(const char *a, const char *b, enum dataset_format format)
{
    return format == FORMAT_PARQUET && strstr(a, "-of-")
               ? strncmp(a, b, strcspn(a, "0123456789")) == 0 &&
                     strcspn(a, "0123456789") == strcspn(b, "0123456789")
               : names_differ_only_in_digits(a, b);
}

int format_find_archives(const char *folder, enum dataset_format format, struct file_set *files,
                         struct prong_error *err)
{
    const struct names *names = &files->names;
    struct search search = {.found = &files->names};
    snprintf(search.ending, sizeof search.ending, ".%s", dataset_format_names[format]);
    if (path_format(files->folder, err, "%s", folder) < 0 ||
        folder_visit(folder, add_if_wanted, &search, err) < 0)
        return -1;
    names_sort(&files->names);
    for (size_t i = 1; i < names_count(names); i++)
        if (!are_of_one_set(names_at(names, 0), names_at(names, i), format))
            return fail_with(
                err,
                "%s holds %s and %s, which may be of different splits; name the shards "
                "by a pattern, such as '%s/*%s'",
                folder, names_at(names, 0), names_at(names, i), folder, search.ending);
    return 0;
}
