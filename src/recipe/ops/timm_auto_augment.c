/* The strings that timm takes as `auto_augment`, such as "rand-m9-mstd0.5-inc1" and "v0-mstd0.5":
 * a policy's name, and settings that follow dashes. */
#include "src/recipe/timm_transforms.h"

#include <ctype.h>
#include <string.h>

enum { MAX_WEIGHTED = 15, MAX_DIGITS = 15 };

/* The policy of TensorFlow's EfficientNet, as timm has it. */
static const struct policy_step v0[POLICY_PAIRS][2] = {
    {{EQUALIZE, 8, 1}, {SHEAR_Y, 8, 4}},       {{COLOR, 4, 9}, {EQUALIZE, 6, 3}},
    {{COLOR, 4, 1}, {ROTATE, 6, 8}},           {{SOLARIZE, 8, 3}, {EQUALIZE, 4, 7}},
    {{SOLARIZE, 4, 2}, {SOLARIZE, 6, 2}},      {{COLOR, 2, 0}, {EQUALIZE, 8, 8}},
    {{EQUALIZE, 4, 8}, {SOLARIZE_ADD, 8, 3}},  {{SHEAR_X, 2, 9}, {ROTATE, 6, 8}},
    {{COLOR, 6, 1}, {EQUALIZE, 10, 2}},        {{INVERT, 4, 9}, {ROTATE, 6, 0}},
    {{EQUALIZE, 10, 9}, {SHEAR_Y, 6, 3}},      {{COLOR, 4, 7}, {EQUALIZE, 6, 0}},
    {{POSTERIZE, 4, 6}, {AUTOCONTRAST, 4, 7}}, {{SOLARIZE, 6, 8}, {COLOR, 6, 9}},
    {{SOLARIZE, 2, 4}, {ROTATE, 8, 9}},        {{ROTATE, 10, 7}, {TRANSLATE_Y, 8, 9}},
    {{SHEAR_X, 0, 0}, {SOLARIZE, 8, 4}},       {{SHEAR_Y, 8, 0}, {COLOR, 6, 4}},
    {{COLOR, 10, 0}, {ROTATE, 6, 2}},          {{EQUALIZE, 8, 4}, {EQUALIZE, 0, 8}},
    {{EQUALIZE, 10, 4}, {AUTOCONTRAST, 6, 2}}, {{SHEAR_Y, 4, 7}, {SOLARIZE_ADD, 6, 7}},
    {{POSTERIZE, 8, 2}, {SOLARIZE, 6, 10}},    {{SOLARIZE, 6, 8}, {EQUALIZE, 6, 1}},
    {{COLOR, 8, 6}, {ROTATE, 4, 5}},
};

/* DeiT III's 3-Augment. */
static const struct policy_step three[][2] = {
    {{SOLARIZE, 10, 5}}, {{DESATURATE, 10, 10}}, {{RANDOM_BLUR, 10, 10}}};

static const struct policy {
    const char *name;
    const struct policy_step (*pairs)[2]; /* NULL for RandAugment */
    int pair_count;
    /* What POSTERIZE stands for, and whether it keeps fewer bits as the magnitude grows. */
    int posterize;
    bool increasing;
} policies[] = {
    {"rand", NULL, 0, POSTERIZE, false},
    {"original", learned_policies[0], POLICY_PAIRS, POSTERIZE_ORIGINAL, false},
    {"originalr", learned_policies[0], POLICY_PAIRS, POSTERIZE, true},
    {"v0", v0, POLICY_PAIRS, POSTERIZE, false},
    {"v0r", v0, POLICY_PAIRS, POSTERIZE, true},
    {"3a", three, COUNT_OF(three), POSTERIZE, false},
};

/* RandAugment's other sets of transforms. All are `increasing`. */
static const struct transform_set {
    const char *name;
    int count;
    bool repeats; /* whether a transform may be chosen twice */
    struct {
        int transform, weight;
    } member[MAX_WEIGHTED];
} sets[] = {
    {"t3a", 3, true, {{SOLARIZE, 1}, {DESATURATE, 1}, {BLUR, 1}}},
    {"t3aw",
     14,
     false,
     {{SOLARIZE, 6},
      {DESATURATE, 6},
      {BLUR, 6},
      {ROTATE, 3},
      {SHEAR_X, 2},
      {SHEAR_Y, 2},
      {POSTERIZE, 1},
      {AUTOCONTRAST, 1},
      {COLOR, 1},
      {SHARPNESS, 1},
      {CONTRAST, 1},
      {BRIGHTNESS, 1},
      {EQUALIZE, 1},
      {INVERT, 1}}},
    {"tweights",
     15,
     false,
     {{ROTATE, 60},
      {SHEAR_X, 40},
      {SHEAR_Y, 40},
      {TRANSLATE_X, 20},
      {TRANSLATE_Y, 20},
      {COLOR, 5},
      {SHARPNESS, 5},
      {AUTOCONTRAST, 5},
      {SOLARIZE, 1},
      {SOLARIZE_ADD, 1},
      {CONTRAST, 1},
      {BRIGHTNESS, 1},
      {EQUALIZE, 1},
      {POSTERIZE, 1},
      {INVERT, 1}}},
};

struct arguments {
    struct timm_settings settings;
    const char *config;
    const struct policy *policy;
    const struct transform_set *set;
};

static const struct arguments defaults = {.settings = TIMM_DEFAULTS};

static const struct field fields[] = {
    {.name = "config",
     .type = FIELD_TEXT,
     .offset = offsetof(struct arguments, config),
     .required = true},
    TIMM_WARP_FIELDS,
    {0},
};

enum setting { MAGNITUDE_STD, MAGNITUDE, MAGNITUDE_MAX, LAYERS, CHANCE, INCREASING, SETTINGS };

static const struct {
    const char *name;
    double min, max;
    bool is_whole;
} keys[SETTINGS] = {
    [MAGNITUDE_STD] = {"mstd", 0, 1e6, false},
    [MAGNITUDE] = {"m", 0, 100, true},
    [MAGNITUDE_MAX] = {"mmax", 1, 100, true},
    [LAYERS] = {"n", 0, 32, true},
    [CHANCE] = {"p", 0, 1, false},
    [INCREASING] = {"inc", 0, 1, true},
};

/* A part of the string between dashes. */
struct section {
    const char *text;
    int length;
};

static struct section section_at(const char *text)
{
    return (struct section){text, (int)strcspn(text, "-")};
}

static bool section_is(struct section section, const char *name)
{
    return strncmp(section.text, name, (size_t)section.length) == 0 && !name[section.length];
}

/* Digits with at most one point. Returns -1 for anything else. */
static double read_number(const char *text, int length)
{
    double digits = 0, divisor = 1;
    bool has_point = false;
    if (length < 1 || length > MAX_DIGITS)
        return -1;
    for (int i = 0; i < length; i++) {
        if (isdigit((unsigned char)text[i])) {
            digits = 10 * digits + (text[i] - '0');
            divisor *= has_point ? 10 : 1;
        } else if (text[i] == '.' && i > 0 && !has_point) {
            has_point = true;
        } else {
            return -1;
        }
    }
    return digits / divisor;
}

/* `values` are -1 until they are given. */
static int read_setting(struct arguments *args, struct section section, double values[SETTINGS],
                        struct prong_error *err)
{
    bool is_rand = !args->policy->pairs;
    for (size_t i = 0; is_rand && !args->set && i < COUNT_OF(sets); i++)
        if (section_is(section, sets[i].name)) {
            args->set = &sets[i];
            return 0;
        }
    struct section name = {section.text, (int)strspn(section.text, "abcdefghijklmnopqrstuvwxyz")};
    for (int i = 0; i < (is_rand ? SETTINGS : MAGNITUDE_STD + 1); i++) {
        if (!section_is(name, keys[i].name) || values[i] >= 0)
            continue;
        double max = is_rand ? keys[i].max : TIMM_UNIFORM_ABOVE;
        values[i] = read_number(section.text + name.length, section.length - name.length);
        if (values[i] < keys[i].min || values[i] > max ||
            (keys[i].is_whole && values[i] != (int)values[i]))
            return fail_with(err, "config has '%.*s'; follow %s with a %snumber from %g to %g",
                             section.length, section.text, keys[i].name,
                             keys[i].is_whole ? "whole " : "", keys[i].min, max);
        return 0;
    }
    return fail_with(err, "config has '%.*s', which is unknown or repeated; %s takes %s",
                     section.length, section.text, args->policy->name,
                     is_rand ? "m, n, p, mstd, mmax, inc, and one of t3a, t3aw and tweights"
                             : "only mstd");
}

static int read_config(struct arguments *args, struct prong_error *err)
{
    struct section section = section_at(args->config);
    for (size_t i = 0; i < COUNT_OF(policies); i++)
        if (section_is(section, policies[i].name))
            args->policy = &policies[i];
    if (section_is(section, "augmix"))
        return fail_with(err,
                         "Prong lacks timm's augmix; use the op aug_mix, which is torchvision's");
    if (!args->policy)
        return fail_with(
            err, "config starts with '%.*s'; use one of: rand, original, originalr, v0, v0r, 3a",
            section.length, section.text);
    double values[SETTINGS] = {-1, -1, -1, -1, -1, -1}, layers = (double)args->settings.num_layers;
    while (section.text[section.length]) {
        section = section_at(section.text + section.length + 1);
        if (read_setting(args, section, values, err) < 0)
            return -1;
    }
    struct timm_settings *settings = &args->settings;
    double *const targets[] = {[MAGNITUDE_STD] = &settings->magnitude_std,
                               [MAGNITUDE] = &settings->magnitude,
                               [MAGNITUDE_MAX] = &settings->magnitude_max,
                               [LAYERS] = &layers,
                               [CHANCE] = &settings->p};
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (values[i] >= 0)
            *targets[i] = values[i];
    settings->num_layers = (int64_t)layers;
    /* timm tests the digit as a string, so inc0 means the same as inc1. */
    settings->increasing = values[INCREASING] >= 0 || args->set;
    return 0;
}

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    struct arguments *args = arguments;
    if (read_config(args, err) < 0)
        return -1;
    if (args->set && !args->set->repeats && args->settings.num_layers > args->set->count)
        return fail_with(err, "%s chooses each of its %d transforms at most once; use a smaller n",
                         args->set->name, args->set->count);
    chain->is_random = true;
    chain->max_steps += (int)args->settings.num_layers - 1;
    return check_channels(chain, "fill", &args->settings.fill, err);
}

static void draw_from_set(const struct arguments *args, struct random *random, struct steps *steps)
{
    struct transform_set set = *args->set;
    for (int layer = 0; layer < args->settings.num_layers; layer++) {
        int sum = 0, chosen = 0;
        for (int i = 0; i < set.count; i++)
            sum += set.member[i].weight;
        for (int point = random_below(random, sum); point >= set.member[chosen].weight; chosen++)
            point -= set.member[chosen].weight;
        if (!set.repeats)
            set.member[chosen].weight = 0;
        if (random_chance(random, args->settings.p))
            timm_draw_transform(&args->settings, set.member[chosen].transform, random, steps);
    }
}

static void draw_pair(const struct arguments *args, struct random *random, struct steps *steps)
{
    const struct policy *policy = args->policy;
    const struct policy_step *pair = policy->pairs[random_below(random, policy->pair_count)];
    for (int i = 0; i < 2; i++) {
        struct timm_settings settings = args->settings;
        bool posterizes = pair[i].transform == POSTERIZE;
        settings.magnitude = pair[i].bin;
        settings.increasing = posterizes && policy->increasing;
        if (random_below(random, 10) < pair[i].chance_in_tenths)
            timm_draw_transform(&settings, posterizes ? policy->posterize : pair[i].transform,
                                random, steps);
    }
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *args = arguments;
    if (args->policy->pairs)
        draw_pair(args, random, steps);
    else if (args->set)
        draw_from_set(args, random, steps);
    else
        timm_draw_layers(&args->settings, random, steps);
    return 0;
}

const struct op_type op_timm_auto_augment = {
    OP("timm_auto_augment", AUGMENTATION_CLASSES, fields, defaults), .prepare = prepare,
    .draw = draw};
