#include "io/dataset/source/zip_directory.h"

#include "src/base/bulk.h"
#include "src/base/files.h"
#include "src/base/numbers.h"
#include "src/base/stop.h"
#include "src/base/text.h"

#include <iconv.h>
#include <stdlib.h>

/* The sizes of records and the offsets in them, from PKWARE's APPNOTE. */
enum { END_BYTES = 22, END_DISK = 4, END_SIZE = 12, END_OFFSET = 16 };
enum { LOCATOR_BYTES = 20, LOCATOR_DISKS = 16 };
enum { END64_BYTES = 56, END64_SIZE = 40, END64_OFFSET = 48 };
enum {
    ENTRY_BYTES = 46,
    ENTRY_SYSTEM = 5,
    ENTRY_FLAGS = 8,
    ENTRY_METHOD = 10,
    ENTRY_CRC = 16,
    ENTRY_STORED_SIZE = 20,
    ENTRY_SIZE = 24,
    ENTRY_NAME_BYTES = 28,
    ENTRY_EXTRA_BYTES = 30,
    ENTRY_COMMENT_BYTES = 32,
    ENTRY_MODE = 40,
    ENTRY_OFFSET = 42,
};
enum { EXTRA_ZIP64 = 1, EXTRA_UNICODE_PATH = 0x7075, UNICODE_PATH_NAME = 5 };
enum { FLAG_ENCRYPTED = 1, SYSTEM_UNIX = 3, METHOD_STORED = 0, METHOD_DEFLATE = 8 };

enum {
    MAX_ENTRY_BYTES = ENTRY_BYTES + 3 * UINT16_MAX,
    MAX_LOCAL_HEADER_BYTES = ZIP_LOCAL_HEADER_BYTES + 2 * UINT16_MAX,
    WINDOW_BYTES = 4 << 20,
};

struct directory_reader {
    struct zip_directory *zip;
    uint64_t start, size;
    uint64_t prefix; /* bytes before the archive, which its offsets leave out */
    struct buffer window;
    bool has_converter;
    iconv_t from_cp437;
};

static uint64_t read_number(struct bytes bytes, size_t at, int size)
{
    return number_at(bytes.data + at, size, false);
}

/* A comment may hold the signature too, so a record that ends with the file is preferred. */
static bool find_end_record(struct bytes tail, size_t *found)
{
    bool has_any = false;
    for (size_t end = tail.size; end >= END_BYTES; end--) {
        if (!bytes_match_at(tail, end - END_BYTES, BYTES_OF("PK\x05\x06")))
            continue;
        bool is_last = end + read_number(tail, end - 2, 2) == tail.size;
        if (is_last || !has_any)
            *found = end - END_BYTES;
        has_any = true;
        if (is_last)
            break;
    }
    return has_any;
}

static int find_directory(struct directory_reader *reader, struct prong_error *err)
{
    struct archive_file *archive = &reader->zip->archive;
    size_t size = MIN(archive->input.size, END64_BYTES + LOCATOR_BYTES + END_BYTES + UINT16_MAX),
           at;
    if (archive_file_read(archive, archive->input.size - size, size, &reader->window, err) < 0)
        return -1;
    struct bytes tail = bytes_of_buffer(&reader->window);
    if (!find_end_record(tail, &at))
        return fail_with(err, "it does not end as a zip archive does, so it is cut short or is "
                              "none, such as a Git LFS pointer; download it again");
    uint64_t offset = read_number(tail, at + END_OFFSET, 4);
    bool is_split = read_number(tail, at + END_DISK, 2) != 0;
    reader->size = read_number(tail, at + END_SIZE, 4);
    if (at >= END64_BYTES + LOCATOR_BYTES &&
        bytes_match_at(tail, at - LOCATOR_BYTES, BYTES_OF("PK\x06\x07")) &&
        bytes_match_at(tail, at - LOCATOR_BYTES - END64_BYTES, BYTES_OF("PK\x06\x06"))) {
        is_split = read_number(tail, at - LOCATOR_BYTES + LOCATOR_DISKS, 4) > 1;
        at -= LOCATOR_BYTES + END64_BYTES;
        reader->size = read_number(tail, at + END64_SIZE, 8);
        offset = read_number(tail, at + END64_OFFSET, 8);
    }
    if (is_split)
        return fail_with(err, "it is one part of a split archive; join them with zip -s 0");
    uint64_t end = archive->input.size - size + at;
    if (reader->size > end || offset > end - reader->size)
        return fail_damaged_file(err, "its directory does not lie within it");
    reader->start = end - reader->size;
    reader->prefix = reader->start - offset;
    /* macOS has written such archives, with only the low 32 bits of each offset. */
    if (reader->prefix && reader->prefix % (UINT64_C(1) << 32) == 0)
        return fail_with(err, "it is over 4 GiB and lacks the zip64 records; unpack it");
    return 0;
}

static struct bytes find_extra(struct bytes extras, unsigned id)
{
    for (struct bytes head, body;
         take_bytes(&extras, 4, &head) && take_bytes(&extras, read_number(head, 2, 2), &body);)
        if (read_number(head, 0, 2) == id)
            return body;
    return (struct bytes){0};
}

static bool is_utf8(const char *text)
{
    for (int length; *text; text += length)
        if (!(length = text_utf8_length(text)))
            return false;
    return true;
}

static int convert_cp437(struct directory_reader *reader, char *name, struct prong_error *err)
{
    char stored[PATH_MAX], *in = stored;
    size_t left = strlen(name) + 1, room = PATH_MAX;
    memcpy(stored, name, left);
    if (!reader->has_converter) {
        reader->from_cp437 = iconv_open("UTF-8", "CP437");
        reader->has_converter = (intptr_t)reader->from_cp437 != -1;
    }
    if (!reader->has_converter || iconv(reader->from_cp437, &in, &left, &name, &room) == SIZE_MAX)
        return fail_errno(err, "convert", "a member's name from code page 437");
    return 0;
}

/* The flag for UTF-8 is not asked: macOS and Linux write UTF-8 without it, and text in CP437 is
 * hardly ever valid UTF-8. */
static int add_name(struct directory_reader *reader, struct bytes stored, struct bytes extras,
                    struct prong_error *err)
{
    struct bytes unicode = find_extra(extras, EXTRA_UNICODE_PATH);
    if (unicode.size > UNICODE_PATH_NAME && read_number(unicode, 1, 4) == codec_crc32(stored))
        stored = bytes_after(unicode, UNICODE_PATH_NAME);
    char name[PATH_MAX];
    if (stored.size >= sizeof name || memchr(stored.data, '\0', stored.size))
        return fail_damaged_file(err, "a member has an impossible name");
    *(char *)mempcpy(name, stored.data, stored.size) = '\0';
    if (!is_utf8(name) && convert_cp437(reader, name, err) < 0)
        return -1;
    /* Some Windows programs write backslashes. */
    for (char *at = strchr(name, '/') ? NULL : name; at && (at = strchr(at, '\\'));)
        *at = '/';
    const char *start = name;
    while (*start == '/' || (start[0] == '.' && start[1] == '/'))
        start++;
    return names_add(&reader->zip->names, start, err);
}

/* A number that does not fit in 32 bits is the next one in the zip64 field. */
static uint64_t read_wide(struct bytes head, size_t at, struct bytes *zip64)
{
    struct bytes wide;
    uint64_t number = read_number(head, at, 4);
    return number == UINT32_MAX && take_bytes(zip64, 8, &wide) ? read_number(wide, 0, 8) : number;
}

static int add_entry(struct directory_reader *reader, struct bytes *rest, struct prong_error *err)
{
    struct bytes head, name, extras, comment;
    if (!take_bytes(rest, ENTRY_BYTES, &head) || !bytes_start_with(head, "PK\x01\x02") ||
        !take_bytes(rest, read_number(head, ENTRY_NAME_BYTES, 2), &name) ||
        !take_bytes(rest, read_number(head, ENTRY_EXTRA_BYTES, 2), &extras) ||
        !take_bytes(rest, read_number(head, ENTRY_COMMENT_BYTES, 2), &comment))
        return fail_damaged_file(err, "its directory cannot be read");
    struct zip_entry entry = {.crc = (uint32_t)read_number(head, ENTRY_CRC, 4),
                              .method = (uint16_t)read_number(head, ENTRY_METHOD, 2),
                              .is_encrypted = head.data[ENTRY_FLAGS] & FLAG_ENCRYPTED,
                              .is_link = head.data[ENTRY_SYSTEM] == SYSTEM_UNIX &&
                                         S_ISLNK(read_number(head, ENTRY_MODE, 2))};
    struct bytes zip64 = find_extra(extras, EXTRA_ZIP64);
    entry.size = read_wide(head, ENTRY_SIZE, &zip64);
    entry.stored_size = read_wide(head, ENTRY_STORED_SIZE, &zip64);
    entry.offset = read_wide(head, ENTRY_OFFSET, &zip64);
    if (entry.offset > reader->start - reader->prefix)
        return fail_damaged_file(err, "a member does not lie within it");
    entry.offset += reader->prefix;
    return add_name(reader, name, extras, err) < 0
               ? -1
               : bulk_append(&reader->zip->entries, &entry, sizeof entry, err);
}

/* The count of entries is not used, since some programs let it wrap at 65,536. */
static int read_entries(struct directory_reader *reader, struct prong_error *err)
{
    for (uint64_t done = 0; done < reader->size;) {
        size_t size = MIN(reader->size - done, WINDOW_BYTES);
        if (stop_check(err) < 0 || archive_file_read(&reader->zip->archive, reader->start + done,
                                                     size, &reader->window, err) < 0)
            return -1;
        struct bytes rest = bytes_of_buffer(&reader->window);
        while (rest.size > (done + size == reader->size ? 0 : MAX_ENTRY_BYTES))
            if (add_entry(reader, &rest, err) < 0)
                return -1;
        done += size - rest.size;
    }
    return 0;
}

static int compare_offsets(const void *left, const void *right)
{
    const struct zip_entry *a = *(struct zip_entry *const *)left,
                           *b = *(struct zip_entry *const *)right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* With these, one read fetches a member and its local header, whose length only it tells. */
static int measure_spans(struct zip_directory *zip, uint64_t end, struct prong_error *err)
{
    size_t count = names_count(&zip->names);
    struct zip_entry **sorted = (struct zip_entry **)calloc(count + 1, sizeof(struct zip_entry *));
    if (!sorted)
        return fail_memory(err);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct zip_entry *)zip->entries.data + i;
    qsort((void *)sorted, count, sizeof(struct zip_entry *), compare_offsets);
    bool overlap = false;
    while (count-- && !overlap) {
        struct zip_entry *entry = sorted[count];
        uint64_t room = end - entry->offset;
        overlap =
            room < ZIP_LOCAL_HEADER_BYTES || entry->stored_size > room - ZIP_LOCAL_HEADER_BYTES;
        entry->span = MIN(room, entry->stored_size + MAX_LOCAL_HEADER_BYTES);
        end = entry->offset;
    }
    free((void *)sorted);
    return overlap ? fail_with(err, "its members overlap, so it is damaged or a decompression "
                                    "bomb; copy it again")
                   : 0;
}

int zip_directory_open(struct zip_directory *zip, const char *path, struct prong_error *err)
{
    struct directory_reader reader = {.zip = zip};
    int result = archive_file_open(&zip->archive, path, err) < 0 ||
                         find_directory(&reader, err) < 0 || read_entries(&reader, err) < 0
                     ? -1
                     : measure_spans(zip, reader.start, err);
    if (reader.has_converter)
        iconv_close(reader.from_cp437);
    buffer_free(&reader.window);
    return result;
}

void zip_directory_close(struct zip_directory *zip)
{
    archive_file_close(&zip->archive);
    names_free(&zip->names);
    buffer_free(&zip->entries);
}

static int refuse_method(unsigned method, struct prong_error *err)
{
    static const char *const names[] = {
        [1] = "Shrink", [6] = "Implode",    [9] = "Deflate64", [12] = "bzip2",
        [14] = "LZMA",  [93] = "Zstandard", [95] = "XZ",       [98] = "PPMd"};
    return fail_with(
        err,
        "it is compressed with %s (method %u), and Prong reads stored and deflated "
        "members; unpack the archive, or make it again with zip -0",
        method < COUNT_OF(names) && names[method] ? names[method] : "an unknown method", method);
}

int zip_member_locate(const struct zip_directory *zip, size_t member, uint64_t max,
                      struct sample_location *location, struct coding *coding,
                      struct prong_error *err)
{
    const struct zip_entry *entry = (const struct zip_entry *)zip->entries.data + member;
    if (entry->is_encrypted)
        return fail_with(err, "it is encrypted; unpack the archive with its password");
    if (entry->method != METHOD_STORED && entry->method != METHOD_DEFLATE)
        return refuse_method(entry->method, err);
    if (entry->is_link)
        return fail_with(err, "it is a link; make the archive again with the file's own bytes");
    if (MAX(entry->size, entry->stored_size) > max)
        return fail_with(err, "it is larger than the limit of %llu bytes; remove it",
                         (unsigned long long)max);
    if (!codec_size_is_plausible(entry->stored_size, entry->size))
        return fail_with(err,
                         "its %llu bytes would unpack to %llu, so it is damaged or a decompression "
                         "bomb; if it is sound, unpack the archive",
                         (unsigned long long)entry->stored_size, (unsigned long long)entry->size);
    if (entry->method == METHOD_STORED && entry->size != entry->stored_size)
        return fail_damaged_file(err, "its two sizes differ");
    *location = (struct sample_location){.offset = entry->offset, .size = (uint32_t)entry->span};
    *coding = (struct coding){.size = (uint32_t)entry->size,
                              .crc = entry->crc,
                              .stored_size = (uint32_t)entry->stored_size,
                              .form = CODING_ZIP_MEMBER,
                              .codec = entry->method == METHOD_STORED ? CODEC_NONE : CODEC_DEFLATE,
                              .has_crc = true};
    return 0;
}

int zip_member_read(struct zip_directory *zip, size_t member, uint64_t max, struct buffer *out,
                    struct prong_error *err)
{
    struct sample_location location;
    struct coding coding;
    if (zip_member_locate(zip, member, max, &location, &coding, err) < 0 ||
        archive_file_spend(&zip->archive, 1, coding.size, err) < 0)
        return -1;
    uint8_t *room = coding_reserve_member(&coding, location.size, out, err);
    if (!room || file_read_at(zip->archive.fd, "it", room, location.size, location.offset, err) < 0)
        return -1;
    return coding_unpack_member(&coding, (struct bytes){.data = room, .size = location.size}, out,
                                err);
}
