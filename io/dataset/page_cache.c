#include "io/dataset/page_cache.h"

#include "io/dataset/parquet_encodings.h"

#include <pthread.h>
#include <stdlib.h>

/* Pages that are in use, and the newest other one, stay whatever their size. */
enum { MAX_PAGES = 64, MAX_BYTES = 64 << 20 };

struct page {
    struct page *older;
    struct sample_location location;
    size_t size;
    int users;            /* under the cache's lock */
    pthread_mutex_t lock; /* held while it is unpacked */
    bool is_unpacked;
    struct buffer bytes, rows; /* a struct bytes for each row */
};

struct page_cache {
    pthread_mutex_t lock;
    struct page *newest;
};

struct page_cache *page_cache_create(struct prong_error *err)
{
    struct page_cache *cache = calloc(1, sizeof *cache);
    if (cache)
        pthread_mutex_init(&cache->lock, NULL);
    else
        (void)fail_memory(err);
    return cache;
}

static void remove_page(struct page **link)
{
    struct page *page = *link;
    *link = page->older;
    pthread_mutex_destroy(&page->lock);
    buffer_free(&page->bytes);
    buffer_free(&page->rows);
    free(page);
}

void page_cache_free(struct page_cache *cache)
{
    if (!cache)
        return;
    while (cache->newest)
        remove_page(&cache->newest);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

static void evict(struct page_cache *cache)
{
    size_t count = 0, bytes = 0;
    for (struct page **link = &cache->newest; *link;) {
        bytes += (*link)->size;
        if (++count > 1 && !(*link)->users && (count > MAX_PAGES || bytes > MAX_BYTES))
            remove_page(link);
        else
            link = &(*link)->older;
    }
}

static struct page *find_or_add(struct page_cache *cache, const struct page_request *request)
{
    struct page **link = &cache->newest;
    while (*link && memcmp(&(*link)->location, &request->location, sizeof request->location) != 0)
        link = &(*link)->older;
    struct page *page = *link;
    if (page) {
        *link = page->older;
    } else {
        evict(cache);
        if (!(page = calloc(1, sizeof *page)))
            return NULL;
        page->location = request->location;
        page->size = request->coding->size;
        pthread_mutex_init(&page->lock, NULL);
    }
    page->users++;
    page->older = cache->newest;
    return cache->newest = page;
}

static int find_rows(struct page *page, const struct coding *coding, struct prong_error *err)
{
    struct bytes rest = {.data = page->bytes.data, .size = page->bytes.size}, level_bytes = {0};
    if (coding->max_level && !coding->level_bytes
            ? !take_byte_array(&rest, &level_bytes)
            : !take_bytes(&rest, coding->level_bytes, &level_bytes))
        return fail_short_page(err);
    struct rle_reader levels = rle_of_levels(level_bytes, coding->max_level);
    page->rows.size = 0;
    for (uint32_t row = 0, level; row < coding->rows; row++) {
        struct bytes image = {0};
        if (!rle_next(&levels, &level) ||
            (level == coding->max_level && !take_byte_array(&rest, &image)))
            return fail_short_page(err);
        if (buffer_append(&page->rows, &image, sizeof image, err) < 0)
            return -1;
    }
    return 0;
}

static int unpack(struct page *page, const struct page_request *request, struct prong_error *err)
{
    struct buffer room = {0};
    int result = buffer_reserve(&room, request->location.size, err) < 0
                     ? fail_in(err, "%s", request->path)
                     : request->read(request, room.data, err);
    struct bytes stored = {.data = room.data, .size = request->location.size};
    if (result == 0 && (coding_unpack_page(request->coding, stored, &page->bytes, err) < 0 ||
                        find_rows(page, request->coding, err) < 0))
        result = fail_in(err, "%s, the page at byte %llu", request->path,
                         (unsigned long long)request->location.offset);
    buffer_free(&room);
    page->is_unpacked = result == 0;
    return result;
}

static int copy_row(const struct page *page, uint32_t row, struct buffer *out,
                    struct prong_error *err)
{
    if (row >= page->rows.size / sizeof(struct bytes))
        return fail_short_page(err);
    struct bytes image = ((const struct bytes *)page->rows.data)[row];
    out->size = 0;
    return buffer_append(out, image.data, image.size, err);
}

int page_cache_read(struct page_cache *cache, const struct page_request *request,
                    struct buffer *out, struct prong_error *err)
{
    pthread_mutex_lock(&cache->lock);
    struct page *page = find_or_add(cache, request);
    pthread_mutex_unlock(&cache->lock);
    if (!page)
        return fail_memory(err);
    pthread_mutex_lock(&page->lock);
    int result = page->is_unpacked ? 0 : unpack(page, request, err);
    pthread_mutex_unlock(&page->lock);
    if (result == 0)
        result = copy_row(page, request->coding->row, out, err);
    pthread_mutex_lock(&cache->lock);
    page->users--;
    pthread_mutex_unlock(&cache->lock);
    return result;
}
