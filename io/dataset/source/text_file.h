/* The lines of a text file of any size. They may end in LF, CRLF or CR. A byte-order mark is
 * dropped, and if it is that of UTF-16, the text is turned into UTF-8. All other bytes stay as they
 * are. */
#ifndef PRONG_IO_DATASET_SOURCE_TEXT_FILE_H
#define PRONG_IO_DATASET_SOURCE_TEXT_FILE_H

#include "io/dataset/source/byte_file.h"
#include "src/base/buffer.h"

#include <iconv.h>

enum { TEXT_MAX_LINE_BYTES = 1 << 20 };

struct text_file {
    struct byte_file bytes;
    int64_t line; /* the number of the last one read, from 1 */
    bool has_ended, is_utf16, follows_cr;
    const char *gap; /* all that was dropped between the last line and the one before it */
    iconv_t from_utf16;
    struct buffer raw, text;
    size_t at; /* in `text` */
};

/* `path` must outlive the file. Close it after a failure too. */
int text_file_open(struct text_file *file, const char *path, struct prong_error *err);

/* Returns 1 with a line that lasts until the next call, 0 at the end, or -1. */
int text_file_next(struct text_file *file, char **line, struct prong_error *err);

void text_file_close(struct text_file *file);

/* Cuts spaces and tabs from both ends. */
char *text_trim(char *text);

#endif
