/*
 * The least work for a loader that decodes loose JPEG files with libjpeg-turbo: it reads each file
 * and decodes the crop that the job needs, with Pillow's settings, and nothing is done with the
 * pixels.
 *
 * usage: decode_floor LIST train|eval THREADS SECONDS
 *
 * LIST holds a path on each line. The run ends after one pass or after SECONDS, and prints JSON.
 */
#define _DEFAULT_SOURCE

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <jpeglib.h>

#define QUOTE_(x) #x
#define QUOTE(x) QUOTE_(x)

enum { MAX_THREADS = 1024, STRIP_ROWS = 16 };

struct run {
    char **paths;
    size_t count;
    bool train;
    double deadline;
    atomic_size_t next;
    atomic_size_t done;
};

struct box {
    JDIMENSION left, top, width, height;
};

struct buffer {
    unsigned char *bytes;
    size_t capacity;
};

static _Noreturn void fail(const char *subject, const char *reason)
{
    fprintf(stderr, "decode_floor: %s: %s\n", subject, reason);
    exit(1);
}

static _Noreturn void fail_in_jpeg(j_common_ptr jpeg)
{
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    fail(jpeg->client_data, message);
}

static void *resize(void *memory, size_t size)
{
    memory = realloc(memory, size);
    if (!memory)
        fail("realloc", strerror(errno));
    return memory;
}

static void reserve(struct buffer *buffer, size_t size)
{
    if (size > buffer->capacity) {
        buffer->bytes = resize(buffer->bytes, size);
        buffer->capacity = size;
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* SplitMix64, which gives unrelated streams from consecutive seeds. */
static double uniform(uint64_t *state, double low, double high)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15u;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
    return low + (high - low) * (double)((z ^ (z >> 31)) >> 11) * 0x1p-53;
}

static struct box centred(JDIMENSION width, JDIMENSION height, double across, double down)
{
    JDIMENSION w = (JDIMENSION)lrint(across), h = (JDIMENSION)lrint(down);
    return (struct box){.left = (width - w) / 2, .top = (height - h) / 2, .width = w, .height = h};
}

/* The distribution of torchvision's RandomResizedCrop at its defaults. */
static struct box random_crop(JDIMENSION width, JDIMENSION height, uint64_t seed)
{
    const double widest = 4.0 / 3;
    for (int attempt = 0; attempt < 10; attempt++) {
        double area = (double)width * height * uniform(&seed, 0.08, 1);
        double ratio = exp(uniform(&seed, -log(widest), log(widest)));
        JDIMENSION w = (JDIMENSION)lrint(sqrt(area * ratio));
        JDIMENSION h = (JDIMENSION)lrint(sqrt(area / ratio));
        if (w > 0 && w <= width && h > 0 && h <= height) {
            JDIMENSION top = (JDIMENSION)uniform(&seed, 0, height - h + 1);
            JDIMENSION left = (JDIMENSION)uniform(&seed, 0, width - w + 1);
            return (struct box){.left = left, .top = top, .width = w, .height = h};
        }
    }
    return centred(width, height, fmin(width, height * widest), fmin(height, width * widest));
}

/* What a centre crop of 224 covers after a resize to 256. */
static struct box evaluation_crop(JDIMENSION width, JDIMENSION height)
{
    double side = fmin(width, height) * 224 / 256;
    return centred(width, height, side, side);
}

static size_t read_file(const char *path, struct buffer *buffer)
{
    struct stat status;
    int fd = open(path, O_RDONLY);
    if (fd < 0 || fstat(fd, &status) != 0)
        fail(path, strerror(errno));
    size_t size = (size_t)status.st_size;
    reserve(buffer, size);
    for (size_t done = 0; done < size;) {
        ssize_t got = read(fd, buffer->bytes + done, size - done);
        if (got <= 0)
            fail(path, got < 0 ? strerror(errno) : "the file shrank while it was read");
        done += (size_t)got;
    }
    close(fd);
    return size;
}

/* Rows go to one strip that stays in cache, as they would in a fused decode and resize. */
static void decode_crop(j_decompress_ptr jpeg, struct box crop, struct buffer *strip)
{
    if (jpeg->num_components <= 3)
        jpeg->out_color_space = JCS_RGB;
    jpeg->dct_method = JDCT_ISLOW;
    jpeg->do_fancy_upsampling = TRUE;
    jpeg_start_decompress(jpeg);
    jpeg_crop_scanline(jpeg, &crop.left, &crop.width);
    jpeg_skip_scanlines(jpeg, crop.top);

    size_t stride = ((size_t)crop.width * (size_t)jpeg->output_components + 63) / 64 * 64;
    reserve(strip, stride * STRIP_ROWS);
    JSAMPROW rows[STRIP_ROWS];
    for (size_t row = 0; row < STRIP_ROWS; row++)
        rows[row] = strip->bytes + row * stride;
    for (JDIMENSION left = crop.height; left > 0;)
        left -= jpeg_read_scanlines(jpeg, rows, left < STRIP_ROWS ? left : STRIP_ROWS);
    jpeg_abort_decompress(jpeg);
}

static void *work(void *argument)
{
    struct run *run = argument;
    struct buffer file = {0}, strip = {0};
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors), .client_data = "libjpeg"};
    errors.error_exit = fail_in_jpeg;
    jpeg_create_decompress(&jpeg);

    size_t index;
    while (now() < run->deadline && (index = run->next++) < run->count) {
        jpeg.client_data = run->paths[index];
        size_t size = read_file(run->paths[index], &file);
        jpeg_mem_src(&jpeg, file.bytes, size);
        jpeg_read_header(&jpeg, TRUE);
        struct box crop = run->train ? random_crop(jpeg.image_width, jpeg.image_height, index)
                                     : evaluation_crop(jpeg.image_width, jpeg.image_height);
        decode_crop(&jpeg, crop, &strip);
        run->done++;
    }

    jpeg_destroy_decompress(&jpeg);
    free(file.bytes);
    free(strip.bytes);
    return NULL;
}

/* The paths point into `text`. */
static void read_list(const char *path, struct buffer *text, struct run *run)
{
    size_t size = read_file(path, text);
    reserve(text, size + 1);
    text->bytes[size] = '\0';
    size_t capacity = 0;
    for (char *line = strtok((char *)text->bytes, "\n"); line; line = strtok(NULL, "\n")) {
        if (run->count == capacity) {
            capacity = capacity * 2 + 1024;
            run->paths = resize(run->paths, capacity * sizeof *run->paths);
        }
        run->paths[run->count++] = line;
    }
    if (run->count == 0)
        fail(path, "the list is empty");
}

int main(int argc, char **argv)
{
    int threads = argc == 5 ? (int)strtol(argv[3], NULL, 10) : 0;
    if (threads < 1 || threads > MAX_THREADS || !(strtod(argv[4], NULL) > 0) ||
        (strcmp(argv[2], "train") != 0 && strcmp(argv[2], "eval") != 0))
        fail("usage", "decode_floor LIST train|eval THREADS SECONDS");

    struct run run = {.train = strcmp(argv[2], "train") == 0};
    struct buffer text = {0};
    read_list(argv[1], &text, &run);

    pthread_t workers[MAX_THREADS];
    double start = now();
    run.deadline = start + strtod(argv[4], NULL);
    for (int i = 0; i < threads; i++) {
        int error = pthread_create(&workers[i], NULL, work, &run);
        if (error)
            fail("pthread_create", strerror(error));
    }
    for (int i = 0; i < threads; i++)
        pthread_join(workers[i], NULL);

    printf("{\"samples\": %zu, \"seconds\": %.6f, \"version\": \"libjpeg-turbo %s\"}\n",
           (size_t)run.done, now() - start, QUOTE(LIBJPEG_TURBO_VERSION));
    free(run.paths);
    free(text.bytes);
    return 0;
}
