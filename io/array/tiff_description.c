#include "io/array/tiff_description.h"

#include "src/base/array.h"

#include <stdlib.h>
#include <string.h>

#define SAVE_AGAIN "read it with tifffile, and save what you want as .npy"

enum { MAX_SIZES = 16 };

/* The sizes above 1 of the axes that pages lie along, from the outermost. */
struct page_axes {
    int count;
    int64_t size[MAX_SIZES];
};

static void add_axis(struct page_axes *axes, int64_t size)
{
    if (size > 1 && axes->count < MAX_SIZES)
        axes->size[axes->count++] = size;
}

static double product(const struct page_axes *axes)
{
    double result = 1;
    for (int i = 0; i < axes->count; i++)
        result *= (double)axes->size[i];
    return result;
}

static const char *after(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at ? at + strlen(key) : "";
}

static int64_t number_after(const char *text, const char *key)
{
    return strtoll(after(text, key), NULL, 10);
}

/* tifffile gives the whole shape. A program that crops the image may copy that unchanged, so it
 * counts only if it ends in the sizes of a page. */
static struct page_axes axes_of_shape(const char *text, double page_elements)
{
    struct page_axes axes = {0};
    char *end;
    for (const char *at = after(text, "\"shape\": ["); *at; at = *end == ',' ? end + 1 : "")
        add_axis(&axes, strtoll(at, &end, 10));
    double elements = 1;
    while (axes.count && elements < page_elements)
        elements *= (double)axes.size[--axes.count];
    return elements == page_elements ? axes : (struct page_axes){0};
}

static struct page_axes axes_of_imagej(const char *text)
{
    struct page_axes axes = {0};
    add_axis(&axes, number_after(text, "\nframes="));
    add_axis(&axes, number_after(text, "\nslices="));
    add_axis(&axes, number_after(text, "\nchannels="));
    return axes;
}

/* OME's order starts with the innermost axis, and its channels include the bands. */
static struct page_axes axes_of_ome(const char *text, int bands)
{
    struct page_axes axes = {0};
    const char *order = after(text, " DimensionOrder=\"XY");
    for (size_t i = MIN(strspn(order, "CZT"), 3); i-- > 0;) {
        char key[] = " Size?=\"";
        *strchr(key, '?') = order[i];
        add_axis(&axes, number_after(text, key) / (order[i] == 'C' ? bands : 1));
    }
    return axes;
}

int tiff_page_groups(const char *text, struct tiff_pages pages, struct prong_error *err)
{
    bool is_imagej = strncmp(text, "ImageJ=", strlen("ImageJ=")) == 0;
    bool is_ome = strstr(text, "<OME");
    /* ImageJ beyond 4 GB, and tifffile if asked, write the directory of only the first page. */
    if (pages.count == 1 &&
        ((is_imagej && number_after(text, "\nimages=") > 1) || strstr(text, "\"truncated\": true")))
        return fail_with(err, "it lists only the first of its pages; " SAVE_AGAIN);
    struct page_axes axes = is_imagej ? axes_of_imagej(text)
                            : is_ome  ? axes_of_ome(text, pages.bands)
                                      : axes_of_shape(text, pages.elements);
    if (pages.count == 1 || !axes.count)
        return 1;
    /* OME describes the whole of a set of files, such as one for each channel, in each of them. */
    for (int i = 0; is_ome && i < axes.count; i++)
        if (axes.size[i] == pages.count)
            return 1;
    char sizes[128];
    sizes_text(axes.size, axes.count, sizes, sizeof sizes);
    if (product(&axes) != pages.count)
        return fail_with(err,
                         "it has %d pages, and describes an array of %s of them, so it holds "
                         "several arrays or part of one; " SAVE_AGAIN,
                         pages.count, sizes);
    if (axes.count + (pages.bands > 1) > 2)
        return fail_with(err,
                         "its pages form an array of %s, and a sample has at most four axes in "
                         "all; " SAVE_AGAIN,
                         sizes);
    return axes.count > 1 ? (int)axes.size[0] : 1;
}
