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

static int add_if_tar(void *names, const char *name, unsigned char type, struct prong_error *err)
{
    (void)type;
    return name_ends_with(name, ".tar") && !name_is_hidden(name) ? names_add(names, name, err) : 0;
}

int format_find_tar_files(const char *folder, struct file_set *files, struct prong_error *err)
{
    const struct names *names = &files->names;
    if (path_format(files->folder, err, "%s", folder) < 0 ||
        folder_visit(folder, add_if_tar, &files->names, err) < 0)
        return -1;
    names_sort(&files->names);
    for (size_t i = 1; i < names_count(names); i++)
        if (!names_differ_only_in_digits(names_at(names, 0), names_at(names, i)))
            return fail_with(
                err,
                "%s holds %s and %s, which may be of different splits; name the shards "
                "by a pattern, such as '%s/*.tar'",
                folder, names_at(names, 0), names_at(names, i), folder);
    return 0;
}
