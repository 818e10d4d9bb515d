#include "io/dataset/source/text_file.h"

#include <errno.h>
#include <string.h>

#define BOM "\xEF\xBB\xBF"

enum { PIECE_BYTES = 1 << 15 };

static int read_piece(struct text_file *file, struct prong_error *err)
{
    struct buffer *raw = &file->raw;
    int got = byte_file_read(&file->bytes, raw->data + raw->size, PIECE_BYTES, err);
    if (got < 0)
        return -1;
    raw->size += (size_t)got;
    file->has_ended = got < PIECE_BYTES;
    return 0;
}

/* Moves `raw` to the end of `text`, except for a character that the next piece completes. */
static int convert_piece(struct text_file *file, struct prong_error *err)
{
    struct buffer *raw = &file->raw, *text = &file->text;
    size_t start = text->size, room = 2 * raw->size + 1;
    if (buffer_append(text, NULL, room, err) < 0)
        return -1;
    char *from = (char *)raw->data, *to = (char *)text->data + start;
    if (!file->is_utf16) {
        to = mempcpy(to, from, raw->size);
        raw->size = 0;
    } else if (iconv(file->from_utf16, &from, &raw->size, &to, &room) == (size_t)-1 &&
               (errno != EINVAL || file->has_ended)) {
        return fail_with(err, "%s starts as UTF-16 but does not go on so; save it as UTF-8",
                         file->bytes.path);
    }
    memmove(raw->data, from, raw->size);
    text->size = (size_t)(to - (char *)text->data);
    *to = '\0';
    return 0;
}

int text_file_open(struct text_file *file, const char *path, struct prong_error *err)
{
    *file = (struct text_file){0};
    if (byte_file_open(&file->bytes, path, err) < 0 ||
        buffer_reserve(&file->raw, 2 * (size_t)PIECE_BYTES, err) < 0 || read_piece(file, err) < 0)
        return -1;
    const uint8_t *start = file->raw.data;
    if (file->raw.size >= 2 && (!memcmp(start, "\xFF\xFE", 2) || !memcmp(start, "\xFE\xFF", 2))) {
        file->from_utf16 = iconv_open("UTF-8", "UTF-16");
        file->is_utf16 = (intptr_t)file->from_utf16 != -1;
        if (!file->is_utf16)
            return fail_with(err, "%s is UTF-16, which this system cannot read; save it as UTF-8",
                             path);
    }
    return convert_piece(file, err);
}

static int refill(struct text_file *file, struct prong_error *err)
{
    struct buffer *text = &file->text;
    text->size -= file->at;
    memmove(text->data, text->data + file->at, text->size);
    file->at = 0;
    return read_piece(file, err) < 0 ? -1 : convert_piece(file, err);
}

int text_file_next(struct text_file *file, char **line, struct prong_error *err)
{
    static const char *const gaps[][2] = {{"\n", "\n" BOM}, {"\r", "\r" BOM}, {"\r\n", "\r\n" BOM}};
    int line_end = file->follows_cr;
    for (;;) {
        char *start = (char *)file->text.data + file->at;
        if (file->follows_cr && file->at < file->text.size) {
            file->follows_cr = false;
            file->at += *start == '\n';
            line_end += *start == '\n';
            continue;
        }
        size_t length = strcspn(start, "\r\n");
        bool is_unterminated = file->at + length == file->text.size;
        if (length > TEXT_MAX_LINE_BYTES || (!is_unterminated && !start[length]))
            return fail_with(
                err, "%s:%lld: %s", file->bytes.path, (long long)file->line + 1,
                length > TEXT_MAX_LINE_BYTES
                    ? "the line is longer than the limit of 1 MiB"
                    : "this is not text: it has a NUL byte; save the file as UTF-8 text");
        if (is_unterminated && !file->has_ended) {
            if (refill(file, err) < 0)
                return -1;
            continue;
        }
        if (is_unterminated && length == 0)
            return 0;
        file->follows_cr = start[length] == '\r';
        start[length] = '\0';
        file->at += length + !is_unterminated;
        file->line++;
        /* Concatenated files have a byte-order mark at the start of each. */
        bool has_bom = strncmp(start, BOM, strlen(BOM)) == 0;
        *line = start + (has_bom ? strlen(BOM) : 0);
        file->gap = gaps[line_end][has_bom];
        return 1;
    }
}

void text_file_close(struct text_file *file)
{
    if (file->is_utf16)
        iconv_close(file->from_utf16);
    file->is_utf16 = false;
    byte_file_close(&file->bytes);
    buffer_free(&file->raw);
    buffer_free(&file->text);
}

char *text_trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t end = strlen(text); end && (text[end - 1] == ' ' || text[end - 1] == '\t'); end--)
        text[end - 1] = '\0';
    return text;
}
