/* How a sample is stored: a slot of `sample_bytes`. It holds the views one after the other, then
 * any semantic mask, and then its tail: the draws of the erasing that is left to the reader and,
 * where sizes vary, the sample's own size and with buckets its bucket's. Objects have no bound, so
 * they lie outside the slot.
 *
 * Where sizes vary there is one view. It and the mask lie compact at the start of their parts,
 * which have room for the largest sample. The bytes that a sample does not use are undefined, and
 * nothing may write, hash or copy them.
 *
 * A sample of the float path has one view, or two if its target is an array. They and the mask have
 * one depth, height and width, and there is no tail. */
#ifndef PRONG_RECIPE_STORE_H
#define PRONG_RECIPE_STORE_H

#include "src/base/array.h"
#include "src/recipe/dtype.h"
#include "src/recipe/recipe.h"

enum layout { LAYOUT_NCHW, LAYOUT_NHWC };

extern const char *const dtype_names[], *const layout_names[];
extern const size_t dtype_bytes[DTYPE_COUNT];

/* One deferred erasing of one sample. All are 0 where nothing is erased. */
struct stored_erasure {
    uint32_t top, left, height, width, seed;
};

struct stored_size {
    uint32_t height, width;
};

/* Each part whose use varies is a multiple of this, so that its rows in a file share no page. */
enum { PART_ALIGNMENT = 4096 };

struct view_store {
    struct extent size;   /* zeros where sizes vary */
    int channels;         /* 1 or 3, or any number in an array or after a convolution */
    size_t offset, bytes; /* within the sample */
    /* Of `struct stored_erasure`, which may be unaligned: one for each erase in `deferred`. */
    int erasure_count;
    size_t erasure_offset;
    char deferred[1024]; /* a JSON list of the steps that are left to the reader */

    /* What the store does beyond the table: erasing and convolutions. NULL for neither. */
    const struct chain *chain;
    /* Normalisation and cast: for each channel, the bits that are stored for each of the 256 pixel
     * values. They are those of a float32 where a convolution follows. */
    uint32_t table[RGB_CHANNELS * PIXEL_VALUES];
};

struct store {
    enum dtype dtype;
    enum layout layout;
    size_t value_bytes, sample_bytes;
    int view_count;
    struct view_store view[MAX_VIEWS];
    bool is_array; /* the float path makes it */
    int depth;     /* of a volume, or else 0 */

    /* The rest is known only after `store_settle`, except `sizes_vary` and the tail. */
    bool sizes_vary, has_buckets, has_objects;
    struct target_kinds targets;
    struct size_bound bound;        /* of the first view */
    size_t mask_offset, mask_bytes; /* of uint16, height x width; 0 bytes for no mask */
    size_t tail_offset;             /* the tail ends the slot */
    size_t size_offset;             /* where sizes vary */
    int mask_fill;                  /* for the reader to pad masks with */
    size_t typical_bytes;           /* that the average sample uses; only for estimates */
};

/* What only the open dataset tells. */
struct store_contents {
    struct target_kinds targets;
    int mask_fill;
    bool has_buckets; /* sizes then vary, even if the recipe gives one */
    /* These two are needed only where sizes vary. The second may be left as 0. */
    struct size_bound bound;
    int64_t typical_pixels;
};

struct array_store_contents {
    struct array_shape shape; /* after the recipe */
    int target_channels;      /* 0 for no second view */
    bool has_mask;
};

/* Where the parts of an array sample go: into a slot, or each into an array of its own, which saves
 * the reader from copying them apart. */
enum { MAX_ARRAY_VIEWS = 2 };

struct sample_places {
    uint8_t *view[MAX_ARRAY_VIEWS], *mask;
};

/* The bytes that one sample uses of its first view, and of its mask. */
struct used_bytes {
    size_t view, mask;
};

static inline size_t store_views_bytes(const struct store *store)
{
    const struct view_store *last = &store->view[store->view_count - 1];
    return last->offset + last->bytes;
}

static inline size_t store_tail_bytes(const struct store *store)
{
    return store->sample_bytes - store->tail_offset;
}

static inline bool store_uses_whole_slot(const struct store *store)
{
    return !store->sizes_vary && !store->mask_bytes;
}

/* Whether the second view is the first one's target. */
static inline bool store_has_target_view(const struct store *store)
{
    return store->is_array && store->view_count > 1;
}

/* Whether every sample uses all of its slot for its input, and has nothing else. */
static inline bool store_is_plain(const struct store *store)
{
    return store_uses_whole_slot(store) && !store->has_objects && !store_has_target_view(store);
}

/* The axes of a view in the store's layout, or of the mask. Returns how many there are. */
enum { MASK_PART = -1 };
int store_shape(const struct store *store, int view, int shape[ARRAY_AXES]);

struct sample_places store_places_in_slot(const struct store *store, uint8_t *slot);

/* For parts in arrays of their own: the places `count` samples further on. */
struct sample_places store_places_after(const struct store *store, struct sample_places places,
                                        int64_t count);

/* Copies consecutive slots to such arrays. */
void store_copy_to_places(const struct store *store, struct sample_places to, const uint8_t *from,
                          int64_t count);

/* The size of the first view, from a sample's tail. */
struct extent store_size_in_tail(const struct store *store, const uint8_t *tail);

static inline struct extent store_size_of(const struct store *store, const uint8_t *sample)
{
    return store_size_in_tail(store, sample + store->tail_offset);
}

/* The size to which a reader pads the sample: its bucket's, or else its own. */
struct extent store_padded_size_in_tail(const struct store *store, const uint8_t *tail);

/* Writes those that the store has. */
void store_write_sizes(const struct store *store, struct extent size, struct extent bucket,
                       uint8_t *sample);

/* Whether a first view of this size has room. Check a size from a file or a CSD before using it. */
bool store_fits(const struct store *store, struct extent size);

struct used_bytes store_used(const struct store *store, struct extent size);

/* The used parts of a sample, in order: its views, its mask and its tail. Any may be empty. */
enum { PART_VIEWS, PART_MASK, PART_TAIL, SLOT_PARTS };

struct slot_parts {
    struct slot_part {
        size_t offset, bytes;
    } part[SLOT_PARTS];
};

struct slot_parts store_parts(const struct store *store, struct extent size);

/* Copies the used bytes of consecutive slots. */
void store_copy(const struct store *store, uint8_t *to, const uint8_t *from, int64_t count);

/* Whether two samples of this size have the same views and erasing. */
bool store_images_match(const struct store *store, struct extent size, const uint8_t *a,
                        const uint8_t *b);

/* A sample's `image_hash`. That of a plain store is the hash of its slot. Any other is the hash of
 * three uint64: the hashes of the used parts, even of empty ones. A view that is a target takes the
 * tail's place among them. Objects have their own. */
uint64_t store_hash(const struct store *store, uint64_t (*hash)(const void *, size_t),
                    const uint8_t *sample);
uint64_t store_hash_places(const struct store *store, uint64_t (*hash)(const void *, size_t),
                           struct sample_places places);

/* The recipe must outlive the store. It must have been read with `stores_uint8` if, and only if,
 * `dtype` is uint8. */
int store_prepare(struct store *store, const struct recipe *recipe, enum dtype dtype,
                  enum layout layout, struct prong_error *err);

/* Lays the slot out again for a dataset. Until then, a view whose size varies has no room. */
void store_settle(struct store *store, const struct recipe *recipe, struct store_contents contents);

/* Instead of those two, for the float path. */
void store_prepare_arrays(struct store *store, struct array_store_contents contents,
                          enum dtype dtype, enum layout layout);

/* For one view of three channels, with no normalisation. */
void store_prepare_plain(struct store *store, struct extent size, enum dtype dtype,
                         enum layout layout);

/* Writes the draws of a view's deferred erasing into a sample. */
void store_erasures(const struct view_store *view, const struct patch *erasures, uint8_t *sample);

#endif
