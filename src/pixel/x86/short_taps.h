/* The resize for up to four taps with no negative weight, which is bilinear up to a reduction of 2.
 * It works in 16-bit lanes, so a vector holds twice the outputs of resize.h's, and it is still
 * exact: each 22-bit weight is cut into digits, and the sums are carried upwards from the lowest.
 */
#ifndef PRONG_PIXEL_X86_SHORT_TAPS_H
#define PRONG_PIXEL_X86_SHORT_TAPS_H

#include "src/pixel/x86/vector.h"

#include <string.h>

enum { SHORT_OUTPUTS = VEC_BYTES / 2, DIGIT_BITS = 7 };

/* A byte shuffle stays within 128 bits, so each 128 first get the window that their outputs need.
 */
enum { WINDOW_SHORTS = 8, WINDOW_SPAN = 16, WINDOWS = SHORT_OUTPUTS / WINDOW_SHORTS };

#ifdef ICELAKE
enum { FOUR_TAPS_PAY = 0 }; /* its dot products take as few instructions */
#else
enum { FOUR_TAPS_PAY = 1 };
#endif

/* An output has a bit for each form that can compute it. A vector has those of all its outputs. */
enum short_form {
    /* Two weights that add up to exactly one. */
    FORM_TWO_TAPS = 1,
    /* Four weights whose digits cannot overflow a lane. */
    FORM_FOUR_TAPS = 2,
    /* Across: one window holds all four taps of its outputs, and not only two. */
    FORM_ONE_WINDOW = 4,
};

/* A group of outputs. A uint16_t is a byte for each of two taps, unless it says otherwise. */
struct short_taps {
    /* For two taps: the top 6 bits of both weights, and the other 16 of the second as one number.
     */
    uint16_t coarse[TAP_GROUP], fine[TAP_GROUP];
    /* For four: two signed digits of 7 bits, and an unsigned one of 8. */
    uint16_t low[2][TAP_GROUP], middle[2][TAP_GROUP], high[2][TAP_GROUP];
    /* Across: where each window starts, and where in it an output's first two taps are. AVX-512
     * loads once from `base[0]`, and `words` then numbers the 16-bit words that make the windows.
     */
    uint16_t order[TAP_GROUP], words[TAP_GROUP];
    int32_t base[TAP_GROUP / WINDOW_SHORTS];
    uint8_t vector_forms[TAP_GROUP / SHORT_OUTPUTS];
    _Alignas(TAP_GROUP) uint8_t forms[TAP_GROUP];
};

_Static_assert(sizeof(struct short_taps) <= (size_t)TAP_GROUP * PREPARED_BYTES_PER_OUTPUT,
               "a group fits its room");

/* Takes a signed digit off each weight. One may borrow from above, so that they add up to about
 * zero. A sum of pixels times digits then lies within 255 times the result, either side of zero. */
ALWAYS_INLINE int32_t take_digits(int32_t weights[TAP_RUN], int32_t digits[TAP_RUN])
{
    const int32_t unit = 1 << DIGIT_BITS;
    int32_t sum = 0, positive = 0, negative = 0;
    UNROLL
    for (int t = 0; t < TAP_RUN; t++)
        sum += digits[t] = ((weights[t] + unit / 2) & (unit - 1)) - unit / 2;
    int32_t largest = MAX(MAX(digits[0], digits[1]), MAX(digits[2], digits[3]));
    int32_t smallest = MIN(MIN(digits[0], digits[1]), MIN(digits[2], digits[3]));
    int32_t excess = (sum + unit / 2) & -unit, chosen = excess > 0 ? largest : smallest;
    excess = CLAMP(excess, -unit, unit);
    UNROLL
    for (int t = 0; t < TAP_RUN; t++) {
        int32_t change = digits[t] == chosen ? excess : 0;
        digits[t] -= change;
        excess -= change;
        weights[t] = (weights[t] - digits[t]) >> DIGIT_BITS;
        positive += MAX(digits[t], 0);
        negative -= MIN(digits[t], 0);
    }
    return MAX(positive, negative);
}

ALWAYS_INLINE uint16_t byte_pair(int32_t first, int32_t second)
{
    return (uint16_t)((first & 255) | (second & 255) << 8);
}

static void split_group(struct short_taps *restrict taps, const int32_t *restrict weights,
                        ptrdiff_t stride)
{
    for (int i = 0; i < TAP_GROUP; i++) {
        int32_t rest[TAP_RUN], low[TAP_RUN], middle[TAP_RUN];
        UNROLL
        for (int t = 0; t < TAP_RUN; t++)
            rest[t] = weights[t * stride + i];
        int32_t is_positive = (rest[0] | rest[1] | rest[2] | rest[3]) >= 0;
        int32_t has_two = ((rest[2] | rest[3]) == 0) & (rest[0] + rest[1] == 1 << WEIGHT_BITS);
        int32_t coarse = (rest[1] + (1 << 15)) >> 16;
        taps->coarse[i] = byte_pair(64 - coarse, coarse);
        taps->fine[i] = (uint16_t)rest[1];

        /* The middle sum also takes the low one's carry, of up to 255. */
        int32_t fits = FOUR_TAPS_PAY & (take_digits(rest, low) < 128);
        fits &= take_digits(rest, middle) < 128;
        fits &= (rest[0] + rest[1] + rest[2] + rest[3] == 256) &
                ((uint32_t)(rest[0] | rest[1] | rest[2] | rest[3]) < 256);
        UNROLL
        for (ptrdiff_t pair = 0; pair < 2; pair++) {
            taps->low[pair][i] = byte_pair(low[2 * pair], low[2 * pair + 1]);
            taps->middle[pair][i] = byte_pair(middle[2 * pair], middle[2 * pair + 1]);
            taps->high[pair][i] = byte_pair(rest[2 * pair], rest[2 * pair + 1]);
        }
        taps->forms[i] =
            (uint8_t)(-is_positive & (has_two * FORM_TWO_TAPS | fits * FORM_FOUR_TAPS));
    }
}

/* For the vector of outputs from `first`. Returns its forms. */
static uint8_t place_windows(struct short_taps *restrict taps, const int32_t *restrict start,
                             int first)
{
    int32_t lowest = INT32_MAX, highest = 0, spread = 0;
    uint8_t forms = FORM_TWO_TAPS | FORM_FOUR_TAPS;
    for (int i = first; i < first + SHORT_OUTPUTS; i++) {
        lowest = MIN(lowest, start[i]);
        highest = MAX(highest, start[i]);
        forms &= taps->forms[i];
    }
    for (int window = first; window < first + SHORT_OUTPUTS; window += WINDOW_SHORTS) {
        int32_t base = INT32_MAX;
        for (int i = window; i < window + WINDOW_SHORTS; i++)
            base = MIN(base, start[i]);
#ifdef __AVX512BW__
        base -= (base - lowest) & 1;
        taps->base[0] = lowest;
        for (int i = 0; i < WINDOW_SHORTS; i++)
            taps->words[window + i] = (uint16_t)((base - lowest) / 2 + i);
#else
        taps->base[window / WINDOW_SHORTS] = base;
#endif
        for (int i = window; i < window + WINDOW_SHORTS; i++) {
            spread = MAX(spread, start[i] - base);
            taps->order[i] = (uint16_t)(((start[i] - base) & 15) * 0x0101 + 0x0100);
        }
    }
    int32_t taps_reached = MIN(WINDOW_SPAN - spread, 2 * SHORT_OUTPUTS - (highest - lowest));
    return taps_reached < 2 ? 0 : forms | (taps_reached >= TAP_RUN ? FORM_ONE_WINDOW : 0);
}

static void prepare_taps(struct tap_table *table, void *room)
{
    struct short_taps *groups = room;
    table->prepared = table->taps == TAP_RUN ? groups : NULL;
    for (int first = 0; table->prepared && first < table->stride; first += TAP_GROUP) {
        struct short_taps *taps = &groups[first / TAP_GROUP];
        split_group(taps, table->weights + first, table->stride);
        for (int v = 0; v < TAP_GROUP / SHORT_OUTPUTS; v++)
            taps->vector_forms[v] = place_windows(taps, table->start + first, v * SHORT_OUTPUTS);
    }
}

struct short_weights {
    vec coarse, fine, low[2], middle[2], high[2];
};

/* For a vector of outputs from `i` on, or with `broadcast`, those of `i` in every lane. */
ALWAYS_INLINE struct short_weights load_short_weights(const struct short_taps *taps, int i,
                                                      bool broadcast)
{
#define LOAD(array) (broadcast ? V(set1_epi16)((int16_t)(array)[i]) : load((array) + i))
    return (struct short_weights){.coarse = LOAD(taps->coarse),
                                  .fine = LOAD(taps->fine),
                                  .low = {LOAD(taps->low[0]), LOAD(taps->low[1])},
                                  .middle = {LOAD(taps->middle[0]), LOAD(taps->middle[1])},
                                  .high = {LOAD(taps->high[0]), LOAD(taps->high[1])}};
#undef LOAD
}

/* The fine parts of the weights cancel, so they multiply only the pixels' difference. */
ALWAYS_INLINE vec sum_two_taps(vec pair, const struct short_weights *weights)
{
    vec difference = V(maddubs_epi16)(pair, V(set1_epi16)(0x01FF));
    vec sum = V(add_epi16)(V(maddubs_epi16)(pair, weights->coarse),
                           V(mulhi_epi16)(difference, weights->fine));
    return V(mulhrs_epi16)(sum, V(set1_epi16)(1 << (15 - 6)));
}

/* The high digits need the instruction's unsigned side, so for them the pixels are made signed. The
 * result is then 128 too low. */
ALWAYS_INLINE vec sum_four_taps(vec first, vec second, const struct short_weights *weights)
{
    const vec sign = V(set1_epi8)(-128);
    vec low = V(add_epi16)(V(maddubs_epi16)(first, weights->low[0]),
                           V(maddubs_epi16)(second, weights->low[1]));
    vec middle = V(add_epi16)(V(maddubs_epi16)(first, weights->middle[0]),
                              V(maddubs_epi16)(second, weights->middle[1]));
    vec high = V(add_epi16)(V(maddubs_epi16)(weights->high[0], V_BITS(xor)(first, sign)),
                            V(maddubs_epi16)(weights->high[1], V_BITS(xor)(second, sign)));
    middle = V(add_epi16)(middle, V(srai_epi16)(low, DIGIT_BITS));
    high = V(add_epi16)(high, V(srai_epi16)(middle, DIGIT_BITS));
    return V(mulhrs_epi16)(high, V(set1_epi16)(1 << (15 - 8)));
}

ALWAYS_INLINE vec pack_short(vec a, vec b, int form)
{
    return form & FORM_TWO_TAPS ? V(packus_epi16)(a, b)
                                : V_BITS(xor)(V(packs_epi16)(a, b), V(set1_epi8)(-128));
}

struct windows {
    vec order, words;
    int32_t base[WINDOWS];
};

ALWAYS_INLINE vec load_windows(const uint8_t *row, const struct windows *windows)
{
#ifdef __AVX512BW__
    return _mm512_permutexvar_epi16(windows->words, load(row + windows->base[0]));
#else
    return load_apart(row, windows->base, 1);
#endif
}

ALWAYS_INLINE vec short_across_row(const uint8_t *row, const struct windows *windows,
                                   const struct short_weights *weights, int form)
{
    vec pixels = load_windows(row, windows), first = V(shuffle_epi8)(pixels, windows->order);
    if (form & FORM_TWO_TAPS)
        return sum_two_taps(first, weights);
    vec second = form & FORM_ONE_WINDOW
                     ? V(shuffle_epi8)(pixels, V(add_epi8)(windows->order, V(set1_epi8)(2)))
                     : V(shuffle_epi8)(load_windows(row + 2, windows), windows->order);
    return sum_four_taps(first, second, weights);
}

/* Each 128 bits of `pixels` hold eight of one row, and then eight of the other. */
ALWAYS_INLINE void store_two_rows(uint8_t *first, uint8_t *second, vec pixels)
{
#ifdef __AVX512BW__
    vec rows = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), pixels);
    _mm256_storeu_si256((__m256i *)first, _mm512_castsi512_si256(rows));
    _mm256_storeu_si256((__m256i *)second, _mm512_extracti64x4_epi64(rows, 1));
#else
    _mm256_storeu2_m128i((__m128i *)second, (__m128i *)first,
                         _mm256_permute4x64_epi64(pixels, 0xD8));
#endif
}

ALWAYS_INLINE void short_across_as(const struct planes *out, const struct planes *in,
                                   const struct short_taps *taps, int x, int form)
{
    int i = x % TAP_GROUP, height = in->height;
    const struct short_weights weights = load_short_weights(taps, i, false);
    struct windows windows = {.order = load(taps->order + i), .words = load(taps->words + i)};
    memcpy(windows.base, taps->base + i / WINDOW_SHORTS, sizeof windows.base);
    ptrdiff_t in_stride = in->stride, out_stride = out->stride;
    for (int c = 0; c < in->channels; c++) {
        const uint8_t *from = in->plane[c];
        uint8_t *to = out->plane[c] + x;
        for (int y = 1; y < height; y += 2, from += 2 * in_stride, to += 2 * out_stride)
            store_two_rows(to, to + out_stride,
                           pack_short(short_across_row(from, &windows, &weights, form),
                                      short_across_row(from + in_stride, &windows, &weights, form),
                                      form));
        if (height % 2) {
            vec last = short_across_row(from, &windows, &weights, form);
            store_two_rows(to, to, pack_short(last, last, form));
        }
    }
}

/* Makes SHORT_OUTPUTS columns from `x`, or returns false if they have no short form. */
static bool short_across(const struct planes *out, const struct planes *in,
                         const struct tap_table *table, int x)
{
    if (!table->prepared)
        return false;
    const struct short_taps *taps = (const struct short_taps *)table->prepared + x / TAP_GROUP;
    int forms = taps->vector_forms[x % TAP_GROUP / SHORT_OUTPUTS];
    if (forms & FORM_TWO_TAPS)
        short_across_as(out, in, taps, x, FORM_TWO_TAPS);
    else if (!(forms & FORM_FOUR_TAPS))
        return false;
    else if (forms & FORM_ONE_WINDOW)
        short_across_as(out, in, taps, x, FORM_FOUR_TAPS | FORM_ONE_WINDOW);
    else
        short_across_as(out, in, taps, x, FORM_FOUR_TAPS);
    return true;
}

ALWAYS_INLINE vec short_down_vector(const uint8_t *in, ptrdiff_t stride,
                                    const struct short_weights *weights, int form)
{
    vec a = load(in), b = load(in + stride);
    vec left = V(unpacklo_epi8)(a, b), right = V(unpackhi_epi8)(a, b);
    if (form & FORM_TWO_TAPS)
        return pack_short(sum_two_taps(left, weights), sum_two_taps(right, weights), form);
    vec c = load(in + 2 * stride), d = load(in + 3 * stride);
    return pack_short(sum_four_taps(left, V(unpacklo_epi8)(c, d), weights),
                      sum_four_taps(right, V(unpackhi_epi8)(c, d), weights), form);
}

ALWAYS_INLINE void short_down_as(const struct planes *out, const struct planes *in,
                                 const struct short_taps *taps, int y, int start, int form)
{
    const struct short_weights weights = load_short_weights(taps, y % TAP_GROUP, true);
    int width = in->width;
    ptrdiff_t stride = in->stride;
    for (int c = 0; c < in->channels; c++) {
        const uint8_t *from = in->plane[c] + start * stride;
        uint8_t *to = out->plane[c] + y * out->stride;
        /* The last vector overlaps the one before it, so that nothing is written outside. */
        for (int next = 0; next < width; next += VEC_BYTES) {
            int x = MIN(next, width - VEC_BYTES);
            store_and_prefetch(to + x, short_down_vector(from + x, stride, &weights, form));
        }
    }
}

/* Makes row `y`, or returns false if it has no short form. */
ALWAYS_INLINE bool short_down(const struct planes *out, const struct planes *in,
                              const struct tap_table *table, int y)
{
    if (!table->prepared || in->width < VEC_BYTES)
        return false;
    const struct short_taps *taps = (const struct short_taps *)table->prepared + y / TAP_GROUP;
    int forms = taps->forms[y % TAP_GROUP];
    if (forms & FORM_TWO_TAPS)
        short_down_as(out, in, taps, y, table->start[y], FORM_TWO_TAPS);
    else if (forms & FORM_FOUR_TAPS)
        short_down_as(out, in, taps, y, table->start[y], FORM_FOUR_TAPS);
    return forms != 0;
}

#endif
