#include "io/dataset/source/mask_names.h"

#include "src/base/numbers.h"
#include "src/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#define SEPARATORS "_-."

enum { MAX_SUGGESTIONS = 4 };

static bool cut_ending(char *name, const char *ending)
{
    if (!ending || !name_ends_with(name, ending))
        return false;
    name[strlen(name) - strlen(ending)] = '\0';
    return true;
}

bool name_cut_suffix(char *stem, const char *name, const char *suffix)
{
    snprintf(stem, PATH_MAX, "%s", name);
    if (cut_ending(stem, suffix))
        return true;
    char *dot = strrchr(stem, '.');
    if (dot && !strchr(dot, '/'))
        *dot = '\0';
    return cut_ending(stem, suffix);
}

/* Only half need have it, since the masks may lie among the images. */
static bool is_common_ending(const struct names *images, const char *ending)
{
    size_t count = 0;
    for (size_t i = 0; i < names_count(images); i++)
        count += name_ends_with(names_at(images, i), ending);
    return 2 * count >= names_count(images);
}

/* Lists what follows the first `length` bytes of `image` in the names of masks. */
static bool find_mask_suffixes(const struct names *masks, const char *image, size_t length,
                               char *text, size_t size)
{
    int count = 0;
    for (size_t i = 0; i < names_count(masks) && count < MAX_SUGGESTIONS; i++) {
        const char *mask = basename(names_at(masks, i));
        if (strncmp(mask, image, length) == 0 && strspn(mask + length, SEPARATORS) &&
            strcmp(mask, image) != 0)
            text_append(text, size, "%s%.80s", count++ ? " or " : "", mask + length);
    }
    return count;
}

static bool has_name(const struct names *masks, const char *name)
{
    for (size_t i = 0; i < names_count(masks); i++)
        if (strcmp(basename(names_at(masks, i)), name) == 0)
            return true;
    return false;
}

int mask_names_refuse_suffixes(const struct names *images, const struct names *masks,
                               struct prong_error *err)
{
    const char *image = basename(names_at(images, 0));
    char stem[PATH_MAX], suffixes[480] = "", other_key[200] = "";
    name_cut_suffix(stem, image, NULL);
    for (size_t whole = strlen(stem), length = whole; length; length--) {
        if (length < whole &&
            !(strchr(SEPARATORS, image[length]) && is_common_ending(images, image + length)))
            continue;
        if (!find_mask_suffixes(masks, image, length, suffixes, sizeof suffixes))
            continue;
        /* Among the images, nothing shows which of the two names is the mask's. */
        if (length == whole && has_name(masks, image))
            text_append(suffixes, sizeof suffixes,
                        " if those are the masks, or dataset.image_suffix if they are the images");
        if (length < whole)
            snprintf(other_key, sizeof other_key, "dataset.image_suffix to %.80s, and ",
                     image + length);
        return fail_with(err,
                         "no image has a mask with its stem, but some masks start as %.200s does; "
                         "set %sdataset.mask_suffix to %s",
                         image, other_key, suffixes);
    }
    return 0;
}
