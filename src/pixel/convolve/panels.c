#include "src/pixel/convolve/panels.h"

#include "src/pixel/convolve/convolution.h"

#include <stdlib.h>

/* The weights from column `first` of a kernel row that starts at `row`, as one word. */
static uint32_t word_at(const struct convolution *convolution, size_t row, int first,
                        int taps_in_word)
{
    if (convolution->weights)
        return bits_of_float(convolution->weights[row + first]);
    uint32_t word = 0, bits = 32U / taps_in_word;
    for (int t = 0; t < taps_in_word && first + t < convolution->shape.x.kernel; t++) {
        uint32_t weight = (uint32_t)(int)convolution->int8_weights[row + first + t];
        word |= (weight & (UINT32_MAX >> (32 - bits))) << t * bits;
    }
    return word;
}

static uint32_t *make_words(const struct convolution *convolution, int taps_in_word)
{
    const struct convolution_shape *shape = &convolution->shape;
    int taps = shape->x.kernel, rows = convolution_terms(shape) / taps;
    ptrdiff_t terms = (ptrdiff_t)rows * DIVIDE_UP(taps, taps_in_word);
    uint32_t *words =
        calloc(panel_start(shape, terms, shape->out_channels) + PREFETCHED_WORDS, sizeof *words);
    for (int channel = 0; words && channel < shape->out_channels; channel++) {
        uint32_t *word = words + panel_start(shape, terms, channel);
        for (int row = 0; row < rows; row++)
            for (int first = 0; first < taps; first += taps_in_word, word += PANEL_CHANNELS)
                *word = word_at(convolution, ((size_t)channel * rows + row) * taps, first,
                                taps_in_word);
    }
    return words;
}

int panels_make(struct panels *panels, const struct convolution *convolution,
                struct prong_error *err)
{
    if (convolution->weights) {
        panels->words[1] = make_words(convolution, 1);
        return panels->words[1] ? 0 : fail_memory(err);
    }
    size_t channels = (size_t)convolution->shape.out_channels;
    size_t terms = (size_t)convolution_terms(&convolution->shape);
    panels->words[2] = make_words(convolution, 2);
    panels->words[4] = make_words(convolution, 4);
    panels->weight_sums = calloc(channels, sizeof *panels->weight_sums);
    if (!panels->words[2] || !panels->words[4] || !panels->weight_sums)
        return fail_memory(err);
    for (size_t i = 0; i < channels * terms; i++)
        panels->weight_sums[i / terms] += convolution->int8_weights[i];
    return 0;
}

void panels_free(struct panels *panels)
{
    for (size_t i = 0; i < COUNT_OF(panels->words); i++)
        free(panels->words[i]);
    free(panels->weight_sums);
}
