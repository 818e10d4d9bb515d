#include "io/dataset/source/refusals.h"

#include "io/dataset/source/names.h"
#include "src/base/files.h"
#include "src/base/numbers.h"
#include "src/base/text.h"

#include <fnmatch.h>
#include <string.h>

#define UNPACK "a sample cannot be read from the middle of it, so unpack it"
#define IMAGE "is one image; name its folder, or a list"
#define CONVERT ", which Prong does not read; write the images as files or tar shards"
#define CIFAR_BINARY "download the binary version, such as cifar-10-binary.tar.gz, and unpack it"
#define PICKLE "is a Python pickle; for CIFAR, " CIFAR_BINARY

struct advice {
    const char *sign, *text;
};

static const struct advice by_magic[] = {
    {"\xFD"
     "7zXZ",
     "is compressed: " UNPACK " with unxz"},
    {"BZh91AY", "is compressed: " UNPACK " with bunzip2"},
    {"\x28\xB5\x2F\xFD", "is compressed: " UNPACK " with unzstd"},
    {"7z\xBC\xAF", "is a 7-Zip archive; unpack it"},
    {"Rar!\x1A", "is a RAR archive; unpack it"},
    {"\xD0\xCF\x11\xE0", "is a spreadsheet or another Office file; save it as CSV"},
    {"\x80\x02", PICKLE},
    {"\x80\x03", PICKLE},
    {"\x80\x04", PICKLE},
    {"\x80\x05", PICKLE},
    {"\x89HDF", "is an HDF5 file; remove dataset.format, or unpack it if it is compressed"},
    {"\x93NUMPY", "is a NumPy array; remove dataset.format, or unpack it if it is compressed"},
    {"MATLAB ", "is a MATLAB file" CONVERT ", and the labels as a list"},
    {"ARROW1", "is an Arrow file; save it as Parquet"},
    {"\xFF\xFF\xFF\xFF", "is an Arrow stream, as save_to_disk writes; save it with to_parquet"},
    {"\x0A\x23\xD7\xCE", "is an MXNet RecordIO file" CONVERT},
    {"SQLite format", "is an SQLite database" CONVERT},
    {"version https://git-lfs", "is a Git LFS pointer; fetch the file with git lfs pull"},
    {"<?xml", "is XML; name the images' folder or a list, and convert boxes to COCO's JSON"},
    {"<!DOCTYPE", "is a web page, as a failed download leaves; fetch the file again"},
    {"<html", "is a web page, as a failed download leaves; fetch the file again"},
    {"\xFF\xD8\xFF", IMAGE},
    {"\x89PNG", IMAGE},
    {"GIF87a", IMAGE},
    {"GIF89a", IMAGE},
    {"PRONGPAK", "is the index of a pack; name its folder"},
};

/* These have no signature at their start. */
static const struct advice by_name[] = {
    {"*.tfrecord*", "is a TFRecord file" CONVERT},
    {"*.tfrec", "is a TFRecord file" CONVERT},
    {"*.mdb", "is an LMDB database" CONVERT},
    {"*.beton", "is an FFCV file" CONVERT},
};

int refuse_known_file(const char *path, const char *head, struct prong_error *err)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    for (size_t i = 0; i < COUNT_OF(by_magic); i++)
        if (strncmp(head, by_magic[i].sign, strlen(by_magic[i].sign)) == 0)
            return fail_with(err, "%s %s", path, by_magic[i].text);
    for (size_t i = 0; i < COUNT_OF(by_name); i++)
        if (fnmatch(by_name[i].sign, name, 0) == 0)
            return fail_with(err, "%s %s", path, by_name[i].text);
    return 0;
}

int refuse_compressed_tar(const char *path, const char *member, struct prong_error *err)
{
    if (fnmatch("cifar-10*-py*", member, 0) == 0)
        return fail_with(err, "%s is a compressed tar of CIFAR's Python pickles; " CIFAR_BINARY,
                         path);
    return fail_with(
        err, "%s is compressed: " UNPACK " with gunzip if it is a shard, or else with tar -xf",
        path);
}

#define COMPRESSED(tool)                                                                      \
    "compressed tars, which cannot be read at random; unpack each with " tool " if they are " \
    "shards, or else with tar -xf"

/* What a folder holds, by the names in it. The first that fits counts. */
static const struct advice by_contents[] = {
    {"data_batch_[1-5]", "CIFAR-10's Python pickles; " CIFAR_BINARY},
    {"cifar-10*-py*", "CIFAR's Python pickles; " CIFAR_BINARY},
    {"*.tar.gz", COMPRESSED("gunzip")},
    {"*.tgz", COMPRESSED("gunzip")},
    {"*.tar.xz", COMPRESSED("unxz")},
    {"*.tar.bz2", COMPRESSED("bunzip2")},
    {"*.tar.zst", COMPRESSED("unzstd")},
    {"*.tfrecord*", "TFRecord files" CONVERT},
    {"*.tfrec", "TFRecord files" CONVERT},
    {"*.arrow", "Arrow files, as save_to_disk writes; save them with to_parquet"},
    {"*.mdb", "an LMDB database" CONVERT},
    {"*.npz", "NumPy archives; save each array with numpy.save"},
    {"*.mat", "MATLAB files" CONVERT},
    {"*.gif", "GIFs, which ImageFolder does not take; set dataset.path to a list that names them"},
};

static const char *const dataset_patterns[] = {
    "data_batch_*.bin",    "test_batch.bin", "train.bin", "test.bin",
    "*images?idx3?ubyte*", "*.csv",          "*.tsv",     "*.jsonl"};

struct contents {
    struct name_set datasets;
    size_t count[COUNT_OF(by_contents)];
    char first[COUNT_OF(by_contents)][NAME_MAX + 1];
};

static int note_entry(void *context, const char *name, unsigned char type, struct prong_error *err)
{
    (void)type;
    struct contents *contents = context;
    for (size_t i = 0; i < COUNT_OF(by_contents); i++)
        if (fnmatch(by_contents[i].sign, name, FNM_PERIOD | FNM_CASEFOLD) == 0 &&
            (contents->count[i]++ == 0 || strcmp(name, contents->first[i]) < 0))
            snprintf(contents->first[i], sizeof contents->first[i], "%s", name);
    for (size_t i = 0; i < COUNT_OF(dataset_patterns); i++)
        if (fnmatch(dataset_patterns[i], name, FNM_PERIOD) == 0)
            return name_set_add(&contents->datasets, i == 0 ? dataset_patterns[i] : name, err) < 0
                       ? -1
                       : 0;
    return 0;
}

static int note_parquet(void *found, const char *name, unsigned char type, struct prong_error *err)
{
    (void)type, (void)err;
    *(bool *)found |= name_ends_with(name, ".parquet");
    return 0;
}

/* Hugging Face's repositories keep their Parquet files in data/. */
static bool has_parquet_data(const char *folder)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    bool found = false;
    if (path_format(path, &ignored, "%s/data", folder) == 0)
        folder_visit(path, note_parquet, &found, &ignored);
    return found;
}

int refuse_folder(const char *folder, struct prong_error *err)
{
    struct contents contents = {0};
    struct names *datasets = &contents.datasets.names;
    char choices[800] = "";
    int result = folder_visit(folder, note_entry, &contents, err);
    names_sort(datasets);
    for (size_t i = 0; i < MIN(names_count(datasets), 4); i++)
        text_append(choices, sizeof choices, "%s%s", i ? " or " : "", names_at(datasets, i));
    name_set_free(&contents.datasets);
    if (result < 0)
        return -1;
    if (folder_contains(folder, "meta") && folder_contains(folder, "train") &&
        strstr(folder, "cifar"))
        return fail_with(err, "%s holds CIFAR-100's Python pickles; " CIFAR_BINARY, folder);
    for (size_t i = 0; i < COUNT_OF(by_contents); i++)
        if (contents.count[i])
            return fail_with(err, "%s has no images, but %s%s: %s%s%s", folder, contents.first[i],
                             contents.count[i] > 1 ? " and more like it" : "", by_contents[i].text,
                             *choices ? ". Or add one of these to the path: " : "", choices);
    if (has_parquet_data(folder))
        text_append(choices, sizeof choices, "%sdata/train-*.parquet", *choices ? " or " : "");
    if (*choices)
        return fail_with(err,
                         "%s has no images of its own; add the split that you want to the path: %s",
                         folder, choices);
    return fail_with(err,
                     "%s has no images; lay it out as %s/CLASS/IMAGE.jpg, or name a list or shards",
                     folder, folder);
}
