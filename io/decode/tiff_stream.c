#include "io/decode/tiff_stream.h"

#include "io/decode/formats.h"
#include "src/base/numbers.h"

/* libtiff 4.5.0 added message handlers for each file. */
#define HAS_FILE_HANDLERS (TIFFLIB_VERSION >= 20221213)

/* Thread-local, because the global handler of an older libtiff gets no pointer of ours. */
static _Thread_local char first_error[160];

__attribute__((format(printf, 2, 0))) static void on_error(const char *module, const char *format,
                                                           va_list arguments)
{
    (void)module;
    if (!*first_error)
        vsnprintf(first_error, sizeof first_error, format, arguments);
    first_error[strcspn(first_error, "\n")] = '\0';
}

void tiff_install_global_handlers(void)
{
#if !HAS_FILE_HANDLERS
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(NULL);
#endif
}

int tiff_fail(struct prong_error *err)
{
    return fail_bad_image(err, "its TIFF data cannot be read%s%s", *first_error ? ": " : "",
                          first_error);
}

void tiff_forget_error(void)
{
    *first_error = '\0';
}

static tmsize_t on_read(thandle_t handle, void *out, tmsize_t size)
{
    struct tiff_stream *stream = handle;
    if (!stream->file.data) {
        size_t count = MIN((size_t)size, stream->file.size - MIN(stream->at, stream->file.size));
        stream->has_failed = stream->has_failed || retry_read_at(&stream->opened, out, count,
                                                                 stream->at, stream->failure) < 0;
        stream->at += count;
        return stream->has_failed ? 0 : (tmsize_t)count;
    }
    struct bytes rest = bytes_after(stream->file, stream->at);
    size_t count = MIN((size_t)size, rest.size);
    memcpy(out, rest.data, count);
    stream->at += count;
    return (tmsize_t)count;
}

static toff_t on_seek(thandle_t handle, toff_t offset, int from)
{
    struct tiff_stream *stream = handle;
    stream->at = offset + (from == SEEK_CUR   ? stream->at
                           : from == SEEK_END ? stream->file.size
                                              : 0);
    return stream->at;
}

static int on_close(thandle_t handle)
{
    (void)handle;
    return 0;
}

static toff_t on_size(thandle_t handle)
{
    return ((struct tiff_stream *)handle)->file.size;
}

static int on_map(thandle_t handle, void **base, toff_t *size)
{
    struct tiff_stream *stream = handle;
    *base = (void *)stream->file.data;
    *size = stream->file.size;
    return *base != NULL;
}

#if HAS_FILE_HANDLERS
/* Both return 1, which keeps the message from the global handlers. */
__attribute__((format(printf, 4, 0))) static int
on_file_error(TIFF *tiff, void *context, const char *module, const char *format, va_list arguments)
{
    (void)tiff;
    (void)context;
    on_error(module, format, arguments);
    return 1;
}

static int on_file_warning(TIFF *tiff, void *context, const char *module, const char *format,
                           va_list arguments)
{
    (void)tiff;
    (void)context;
    (void)module;
    (void)format;
    (void)arguments;
    return 1;
}
#endif

/* A file that is opened for reading is never written, so on_read also serves as the write hook. */
int tiff_stream_open(struct tiff_stream *stream, TIFF **tiff, struct prong_error *err)
{
    *first_error = '\0';
#if HAS_FILE_HANDLERS
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return fail_memory(err);
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_file_error, NULL);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_file_warning, NULL);
    *tiff = TIFFClientOpenExt("TIFF", "rC", stream, on_read, on_read, on_seek, on_close, on_size,
                              on_map, NULL, options);
    TIFFOpenOptionsFree(options);
#else
    *tiff = TIFFClientOpen("TIFF", "rC", stream, on_read, on_read, on_seek, on_close, on_size,
                           on_map, NULL);
#endif
    return *tiff ? 0 : tiff_fail(err);
}

uint16_t tiff_short(TIFF *tiff, uint32_t tag)
{
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

uint32_t tiff_long(TIFF *tiff, uint32_t tag)
{
    uint32_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static uint64_t read_number(TIFF *tiff, uint64_t offset, int size)
{
    struct tiff_stream *stream = TIFFClientdata(tiff);
    uint8_t bytes[sizeof(uint64_t)];
    stream->at = offset;
    return on_read(stream, bytes, size) == size ? number_at(bytes, size, TIFFIsBigEndian(tiff)) : 0;
}

struct directory {
    int word; /* the bytes of a count or an offset */
    uint64_t first_entry, entry_bytes, entries;
};

static struct directory current_directory(TIFF *tiff)
{
    bool is_big = read_number(tiff, 2, 2) == TIFF_VERSION_BIG;
    uint64_t start = TIFFCurrentDirOffset(tiff), entries = read_number(tiff, start, is_big ? 8 : 2);
    return is_big ? (struct directory){8, start + 8, 20, MIN(entries, UINT16_MAX)}
                  : (struct directory){4, start + 2, 12, entries};
}

bool tiff_link_is_cut(TIFF *tiff)
{
    struct directory directory = current_directory(tiff);
    uint64_t link = directory.first_entry + directory.entries * directory.entry_bytes;
    return link + (uint64_t)directory.word > on_size(TIFFClientdata(tiff));
}

uint64_t tiff_listed_blocks(TIFF *tiff)
{
    struct directory directory = current_directory(tiff);
    uint64_t listed = UINT64_MAX;
    for (uint64_t i = 0; i < directory.entries; i++) {
        uint64_t entry = directory.first_entry + i * directory.entry_bytes;
        uint64_t tag = read_number(tiff, entry, 2);
        if (tag != TIFFTAG_STRIPOFFSETS && tag != TIFFTAG_STRIPBYTECOUNTS &&
            tag != TIFFTAG_TILEOFFSETS && tag != TIFFTAG_TILEBYTECOUNTS)
            continue;
        uint64_t count = read_number(tiff, entry + 4, directory.word);
        listed = MIN(listed, count);
    }
    return listed;
}

uint16_t tiff_listed_short(TIFF *tiff, uint32_t tag)
{
    struct directory directory = current_directory(tiff);
    for (uint64_t i = 0; i < directory.entries; i++) {
        uint64_t entry = directory.first_entry + i * directory.entry_bytes;
        if (read_number(tiff, entry, 2) == tag)
            return (uint16_t)read_number(tiff, entry + 4 + (uint64_t)directory.word, 2);
    }
    return 0;
}
