/* Prong's side of bench/convolve.py, which times it in turns with torch and checks its output.
 *
 * Each line of input is "WEIGHTS BIAS IMAGES OUTPUT STRIDE PADDING PRECISION RANGE BATCH SECONDS".
 * The first BATCH images are convolved into as many outputs, again and again for SECONDS. The
 * reply is the isa and the median seconds for an image. The first output goes to OUTPUT. */
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/recipe/convolution_settings.h"
#include "src/recipe/npy.h"

#include <stdlib.h>
#include <string.h>

enum { WEIGHTS, BIAS, IMAGES, OUTPUT, STRIDE, PADDING, PRECISION, RANGE, BATCH, SECONDS, WORDS };
enum { MAX_PASSES = 4096 };

struct bench {
    struct kernels kernels;
    struct attachments files;
    struct buffer scratch, out;
};

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int time_passes(struct bench *bench, char **words, const struct convolution *convolution,
                       const struct npy_array *images, struct prong_error *err)
{
    static double seconds[MAX_PASSES];
    struct extent size = {(int)images->shape[3], (int)images->shape[2]}, out_size = size;
    long batch = MIN(strtol(words[BATCH], NULL, 10), images->shape[0]), passes = 0;
    if (convolution_resize(convolution, &out_size, err) < 0)
        return -1;
    size_t in_values = images->count / images->shape[0];
    size_t out_values = (size_t)convolution->shape.out_channels * out_size.width * out_size.height;
    if (buffer_reserve(&bench->out, batch * out_values * sizeof(float), err) < 0)
        return -1;
    double end = clock_now() + strtod(words[SECONDS], NULL);
    while (passes < 3 || (clock_now() < end && passes < MAX_PASSES)) {
        double start = clock_now();
        for (long i = 0; i < batch; i++)
            if (convolution_apply(convolution, &bench->kernels, images->values + i * in_values,
                                  size, (float *)bench->out.data + i * out_values, &bench->scratch,
                                  err) < 0)
                return -1;
        seconds[passes++] = (clock_now() - start) / (double)batch;
    }
    if (file_save(words[OUTPUT], bench->out.data, out_values * sizeof(float), err) < 0)
        return -1;
    qsort(seconds, passes, sizeof *seconds, compare_doubles);
    printf("%s %g\n", bench->kernels.isa, seconds[passes / 2]);
    return fflush(stdout);
}

static int run_request(struct bench *bench, char *line, struct prong_error *err)
{
    char *words[WORDS];
    for (int i = 0; i < WORDS; i++)
        if (!(words[i] = strtok(i ? NULL : line, " \n")))
            return fail_with(err, "a line needs %d words; run bench/convolve.py", WORDS);
    struct node padding = {.kind = NODE_SCALAR, .text = words[PADDING], .origin = "input"};
    struct convolution_settings settings = convolution_defaults;
    settings.weights = words[WEIGHTS];
    settings.bias = words[BIAS];
    settings.stride.value[0] = strtod(words[STRIDE], NULL);
    settings.padding = &padding;
    for (int i = 0; i < PRECISION_COUNT; i++)
        if (strcmp(words[PRECISION], precision_names[i]) == 0)
            settings.precision = (enum precision)i;

    struct attachment file;
    struct npy_array images;
    if (attachments_get(&bench->files, words[IMAGES], &file, err) < 0 ||
        npy_parse(file.bytes, file.size, &images, err) < 0)
        return -1;
    struct convolution *convolution = convolution_load(
        &settings, &bench->files, (int)images.shape[1], strtod(words[RANGE], NULL), err);
    int result = convolution ? time_passes(bench, words, convolution, &images, err) : -1;
    convolution_free(convolution);
    free(images.values);
    return result;
}

int main(void)
{
    static struct bench bench;
    struct prong_error err = {.text = "cannot write the answer"};
    int result = kernels_from_environment(&bench.kernels, &err);
    for (char line[1024]; result == 0 && fgets(line, sizeof line, stdin);)
        result = run_request(&bench, line, &err);
    if (result < 0)
        fprintf(stderr, "%s\n", err.text);
    return result < 0;
}
