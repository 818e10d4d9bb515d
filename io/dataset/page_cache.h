/* The compressed Parquet pages that were unpacked last. Threads that go through a dataset in order,
 * as those that pack it do, share each page and so unpack it once. Thread-safe. */
#ifndef PRONG_IO_DATASET_PAGE_CACHE_H
#define PRONG_IO_DATASET_PAGE_CACHE_H

#include "io/dataset/scan.h"

struct page_cache;

struct page_cache *page_cache_create(struct prong_error *err);
void page_cache_free(struct page_cache *cache);

struct page_request {
    struct sample_location location;
    const struct coding *coding;
    const char *path; /* for a message */
    /* Reads the bytes at `location`. */
    int (*read)(const struct page_request *request, void *bytes, struct prong_error *err);
    void *context;
};

/* Copies the image in the request's row to `out`, which is left empty if that is null. */
int page_cache_read(struct page_cache *cache, const struct page_request *request,
                    struct buffer *out, struct prong_error *err);

#endif
