/* make_source_seeds FOLDER: fills FOLDER/text and FOLDER/source with valid inputs. */
#include "io/dataset/source/pixel_files.h"
#include "src/base/files.h"
#include "tests/fuzz/source_input.h"

#include <archive.h>
#include <archive_entry.h>

static const char *seeds;
static struct prong_error err;

static void save(const char *fuzzer, struct source_choices choices, const void *bytes, size_t size)
{
    static int number;
    char folder[PATH_MAX], path[PATH_MAX];
    require(path_format(folder, &err, "%s/%s", seeds, fuzzer) == 0 &&
            folder_make(folder, &err) == 0 &&
            path_format(path, &err, "%s/%d", folder, number++) == 0);
    FILE *stream = fopen(path, "wb");
    require(stream);
    fwrite(&choices, sizeof choices, 1, stream);
    fwrite(bytes, 1, size, stream);
    require(fclose(stream) == 0);
}

#define save_literal(fuzzer, literal, ...) \
    save(fuzzer, (struct source_choices){.parser = __VA_ARGS__}, literal, sizeof(literal) - 1)

static void save_texts(void)
{
    save_literal("text", "a.jpg 3\nb c.png 4\nd/e.jpg -1\n", TEXT_LIST);
    save_literal("text", "7 b c.png\n# note\n8 d\\e.jpg\n", TEXT_LIST);
    save_literal("text",
                 "\xEF\xBB\xBFTitle;;\r\n;Path;Label;Text\r\n0;\"a.jpg\";a cat;\"x\r\n\"\"y\"\r\n",
                 TEXT_LIST);
    save_literal("text", "id,class\ra,3.0\r'd/e',1.0e+01\r", TEXT_LIST, .second_flag = 1);
    save_literal("text",
                 "\xFF\xFE"
                 "f\0\t\0"
                 "1\0\n\0",
                 TEXT_LIST);
    save_literal("text", "dog\r\n\r\n\"a \"\"b\"\", c\"\r\ncat", TEXT_CLASSES);
    save_literal("text", "1\n0\n", TEXT_CLASSES, .labels = LABELS_NAMES, .second_flag = 1);
    save_literal("text", "{\"classes\": [\"cat\", \"\\\\xe9\", 3, \"dog\"]}", TEXT_CLASSES,
                 .first_flag = 1);
    save_literal("text", "[\"cat\", \"dog\", \"\\udce9\\ud83d\\udc80\\u0001\\u005cxe9\"]",
                 TEXT_CLASSES, .first_flag = 1);
    save_literal("text", "{a,b{c,}}-{08..1..2}.tar{}", TEXT_BRACES);
    save_literal("text", "a.b/c.jpg\nd.1.png\nd.2.png\nd.1.cls\nd.2.cls\na.b/c.seg.png\na.b/c.JSON",
                 TEXT_KEYS);
    save_literal("text", "path,text,label\r\na.jpg, 'x' ,1\r\nf,\"y\r\n\"\"z\" ,2\r\n", TEXT_LIST,
                 .fields = 1);
    save_literal("text", "2\nHat Young\n/a.jpg 1 -1\n/f 0.5 NA\n", TEXT_LIST, .fields = 2,
                 .labels = LABELS_NONE);
    save_literal("text",
                 "{\"file_name\": \"a.jpg\", \"label\": 1, \"text\": [1, 2e3]}\n"
                 "{\"file_name\": \"d/e.jpg\", \"label\": 2.0, \"text\": [NaN, true]}\n",
                 TEXT_LIST, .fields = 1);
    save_literal("text", "{\"f\": \"f\", \"m\": [\"\\ud83d\\u00e9\"], \"txt\": {}}", TEXT_LIST,
                 .fields = 3);
    save_literal("text",
                 "{\"a.b\": [-0.1e+2, null, -Infinity], \"\\n\\ud83d\\udc80\": {\"b\": false}}",
                 TEXT_JSON);
    save_literal("text", "cat 1\nCat\n2\n\n", TEXT_LABEL_FILE, .labels = LABELS_NAMES);
    save_literal("text", " 12\n", TEXT_LABEL);
    save_literal("text", "{\"label\": 3.0, \"class\": \"cat\"}", TEXT_LABEL, .first_flag = 1);
}

static void save_tar(int format, const char *label_name, const char *label)
{
    static char bytes[16384];
    size_t size;
    struct archive *archive = archive_write_new();
    archive_write_set_format(archive, format);
    archive_write_set_bytes_in_last_block(archive, 1);
    require(archive_write_open_memory(archive, bytes, sizeof bytes, &size) == ARCHIVE_OK);
    const char *names[] = {"./d/a.jpg", label_name, "d/a.seg.png"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, names[i]);
        archive_entry_set_filetype(entry, AE_IFREG);
        archive_entry_set_mtime(entry, 1, i == 0);
        archive_entry_set_size(entry, (la_int64_t)strlen(label));
        archive_entry_set_hardlink(entry, i == 2 ? names[0] : NULL);
        require(archive_write_header(archive, entry) == ARCHIVE_OK);
        archive_write_data(archive, label, strlen(label));
        archive_entry_free(entry);
    }
    require(archive_write_free(archive) == ARCHIVE_OK);
    save("source", (struct source_choices){.parser = SOURCE_TAR}, bytes, size);
    save("source", (struct source_choices){.parser = SOURCE_TAR, .fields = 1}, bytes, size);
}

static void save_scan(enum scan_kind kind, uint32_t file)
{
    struct scan_builder builder = {.header = {.kind = kind, .width = 2, .height = 2}};
    struct buffer block = {0};
    require(scan_add_input(&builder, "a.tar", (struct scan_input){.size = 4}, &err) == 0 &&
            buffer_append(&builder.section[SCAN_INLINE_PIXELS], NULL, 4, &err) == 0 &&
            scan_add_part(&builder, "a.tar", "b.jpg",
                          (struct sample_location){.size = 4, .file = file}, 0, &err) == 0 &&
            catalog_add_class(&builder.catalog, "cat", &err) == 0 &&
            scan_warn(&builder, &err, "a warning") == 0 &&
            scan_finish(&builder, &block, &err) == 0);
    save("source", (struct source_choices){.parser = SOURCE_SCAN}, block.data, block.size);
    buffer_free(&block);
}

int main(int count, char **words)
{
    require(count == 2);
    seeds = words[1];
    save_texts();
    save_tar(ARCHIVE_FORMAT_TAR_PAX_INTERCHANGE, "d/a.cls", "3");
    save_tar(ARCHIVE_FORMAT_TAR_GNUTAR, "d/a.json", "{\"label\": \"cat\", \"text\": [1]}");
    static const uint8_t record[2 + CIFAR_PIXEL_BYTES] = {3, 7};
    save("source", (struct source_choices){.parser = SOURCE_CIFAR}, record, sizeof record);
    save("source", (struct source_choices){.parser = SOURCE_CIFAR}, record, sizeof record - 1);
    save_literal("source",
                 "\x0A\0\0\x08\x01\0\0\0\x02\x05\x06\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x02wxyz",
                 SOURCE_IDX);
    save_scan(SCAN_MEMBERS, 0);
    save_scan(SCAN_GREY_PIXELS, LOCATION_INLINE);
    return 0;
}
