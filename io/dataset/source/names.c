#include "io/dataset/source/names.h"

#include "src/base/bulk.h"
#include "src/base/hash.h"
#include "src/base/numbers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool name_is_among(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

bool heading_is_among(const char *heading, const char *const *words)
{
    char normalized[32] = "";
    for (size_t used = 0; *heading && used < sizeof normalized - 1; heading++)
        if (isalnum((unsigned char)*heading) || *heading & 0x80)
            normalized[used++] = *heading;
    return name_is_among(normalized, words);
}

bool names_differ_only_in_digits(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

bool name_has_longer_number(const char *a, const char *b)
{
    size_t at = 0;
    while (a[at] && a[at] == b[at])
        at++;
    while (at > 0 && isdigit((unsigned char)a[at - 1]))
        at--;
    size_t digits = strspn(b + at, "0123456789");
    return digits && strspn(a + at, "0123456789") > digits && names_differ_only_in_digits(a, b);
}

bool name_is_folder_image(const char *name)
{
    static const char *const extensions[] = {".jpg", ".jpeg", ".png",  ".ppm",  ".bmp",
                                             ".pgm", ".tif",  ".tiff", ".webp", NULL};
    const char *dot = strrchr(name, '.');
    return dot && name_is_among(dot, extensions);
}

bool name_is_image(const char *name)
{
    static const char *const rarer[] = {".pbm", ".pnm", ".jfif", ".jpe",
                                        ".mpo", ".gif", ".avif", NULL};
    const char *dot = strrchr(name, '.');
    return dot && (name_is_folder_image(dot) || name_is_among(dot, rarer));
}

bool name_is_array(const char *name)
{
    static const char *const extensions[] = {".npy", ".h5", ".hdf5", ".hdf",
                                             ".he5", ".nc", ".nc4",  NULL};
    const char *dot = strrchr(name, '.');
    return dot && name_is_among(dot, extensions);
}

bool name_is_sample(const char *name)
{
    return name_is_image(name) || name_is_array(name);
}

bool text_mentions_image(const char *text)
{
    for (const char *dot = text; (dot = strchr(dot, '.')); dot++) {
        char extension[8] = ".";
        for (size_t i = 1; i < sizeof extension - 1 && isalnum((unsigned char)dot[i]); i++)
            extension[i] = dot[i];
        if (dot > text && isalnum((unsigned char)dot[-1]) && name_is_sample(extension))
            return true;
    }
    return false;
}

bool name_ends_with(const char *name, const char *ending)
{
    size_t length = strlen(name), wanted = strlen(ending);
    return length >= wanted && strcasecmp(name + length - wanted, ending) == 0;
}

bool name_is_hidden(const char *path)
{
    static const char macos_folder[] = "__MACOSX";
    while (*path) {
        size_t length = strcspn(path, "/");
        bool is_dot_or_dot_dot = length <= 2 && strspn(path, ".") == length;
        if ((path[0] == '.' && !is_dot_or_dot_dot) ||
            (length == strlen(macos_folder) && memcmp(path, macos_folder, length) == 0))
            return true;
        path += length + (path[length] == '/');
    }
    return false;
}

int names_add(struct names *names, const char *name, struct prong_error *err)
{
    size_t offset = names->text.size;
    if (bulk_append(&names->text, name, strlen(name) + 1, err) < 0)
        return -1;
    return bulk_append(&names->offsets, &offset, sizeof offset, err);
}

static int compare_names(const void *left, const void *right, void *text)
{
    return strcmp((const char *)text + *(const size_t *)left,
                  (const char *)text + *(const size_t *)right);
}

void names_sort(struct names *names)
{
    if (names_count(names))
        qsort_r(names->offsets.data, names_count(names), sizeof(size_t), compare_names,
                names->text.data);
}

void names_free(struct names *names)
{
    buffer_free(&names->text);
    buffer_free(&names->offsets);
}

/* The slot that has the name, or the empty one where it belongs. */
static size_t *slot_of(const struct name_set *set, const char *name)
{
    size_t *slots = (size_t *)set->slots.data, mask = set->slots.size / sizeof *slots - 1;
    size_t at = hash_bytes(name, strlen(name)) & mask;
    while (slots[at] && strcmp(names_at(&set->names, slots[at] - 1), name) != 0)
        at = (at + 1) & mask;
    return &slots[at];
}

int64_t name_set_find(const struct name_set *set, const char *name)
{
    return set->slots.size ? (int64_t)*slot_of(set, name) - 1 : -1;
}

int64_t name_set_add(struct name_set *set, const char *name, struct prong_error *err)
{
    size_t count = names_count(&set->names);
    if (2 * count * sizeof(size_t) >= set->slots.size) {
        size_t size = MAX(2 * set->slots.size, 16 * sizeof(size_t));
        buffer_free(&set->slots);
        if (buffer_append(&set->slots, NULL, size, err) < 0)
            return -1;
        for (size_t i = 0; i < count; i++)
            *slot_of(set, names_at(&set->names, i)) = i + 1;
    }
    size_t *slot = slot_of(set, name);
    if (!*slot) {
        if (names_add(&set->names, name, err) < 0)
            return -1;
        *slot = count + 1;
    }
    return (int64_t)*slot - 1;
}

void name_set_free(struct name_set *set)
{
    names_free(&set->names);
    buffer_free(&set->slots);
}
