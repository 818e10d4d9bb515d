/* The images of one or more zip archives, seen as the one tree of folders that they would unpack
 * to. Its class folders are ImageFolder's. */
#ifndef PRONG_IO_DATASET_SOURCE_ZIP_TREE_H
#define PRONG_IO_DATASET_SOURCE_ZIP_TREE_H

#include "io/dataset/settings.h"
#include "io/dataset/source/pattern.h"
#include "io/dataset/source/zip_directory.h"

struct zip_part {
    struct zip_directory directory; /* its file is closed */
    struct buffer images;           /* of size_t: members, in ImageFolder's order */
};

/* Starts as zeros. */
struct zip_tree {
    size_t count;
    struct zip_part *parts;
    /* dataset.root, or else the deepest folder that holds all images. It is empty, or ends in a
     * slash. */
    char top[PATH_MAX];
    struct name_set classes; /* the folders in `top`, in order; none unless some hold images */
};

/* Fails if there are no images. Free the tree after a failure too. */
int zip_tree_read(struct zip_tree *tree, const struct file_set *files,
                  const struct dataset_settings *settings, struct prong_error *err);
void zip_tree_free(struct zip_tree *tree);

static inline size_t zip_image_count(const struct zip_part *part)
{
    return part->images.size / sizeof(size_t);
}

static inline size_t zip_image_member(const struct zip_part *part, size_t image)
{
    return ((const size_t *)part->images.data)[image];
}

static inline const char *zip_image_name(const struct zip_part *part, size_t image)
{
    return names_at(&part->directory.names, zip_image_member(part, image));
}

/* What follows `top` in a member's name, or NULL if it is hidden or lies elsewhere. */
const char *zip_tree_within(const struct zip_tree *tree, const char *name);

/* The class that an image lies in, or -1. */
int64_t zip_tree_class_of(const struct zip_tree *tree, const char *name);

#endif
