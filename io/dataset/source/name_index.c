#include "io/dataset/source/name_index.h"

#include "src/base/bulk.h"

#include <string.h>

struct ending_owners {
    int64_t whole;            /* the name that is this ending, or -1 */
    struct name_match longer; /* names that have more folders */
};

static const struct name_match no_match = {-1, -1};

static const char *next_ending(const char *name)
{
    const char *slash = strchr(name, '/');
    return slash ? slash + 1 : NULL;
}

static struct ending_owners *owners_of(const struct name_index *index, const char *ending)
{
    int64_t slot = name_set_find(&index->endings, ending);
    return slot < 0 ? NULL : (struct ending_owners *)index->owners.data + slot;
}

int name_index_add(struct name_index *index, const char *name, int64_t number,
                   struct prong_error *err)
{
    const struct ending_owners none = {.whole = -1, .longer = no_match};
    for (const char *ending = name; ending; ending = next_ending(ending)) {
        int64_t slot = name_set_add(&index->endings, ending, err);
        if (slot < 0 || ((size_t)slot == index->owners.size / sizeof none &&
                         bulk_append(&index->owners, &none, sizeof none, err) < 0))
            return -1;
        struct ending_owners *owners = (struct ending_owners *)index->owners.data + slot;
        if (ending == name && owners->whole >= 0)
            break;
        if (ending == name)
            owners->whole = number;
        else if (owners->longer.number < 0)
            owners->longer.number = number;
        else
            owners->longer.rival = number;
    }
    return 0;
}

struct name_match name_index_find(const struct name_index *index, const char *name)
{
    for (const char *ending = name; ending; ending = next_ending(ending)) {
        const struct ending_owners *owners = owners_of(index, ending);
        if (owners && owners->whole >= 0)
            return (struct name_match){.number = owners->whole, .rival = -1};
        if (owners && ending == name)
            return owners->longer;
    }
    return no_match;
}

void name_index_free(struct name_index *index)
{
    name_set_free(&index->endings);
    buffer_free(&index->owners);
}

const char *name_within_archive(const char *name)
{
    const char *mark = strcasestr(name, ".tar#");
    if (!mark)
        mark = strcasestr(name, ".zip#");
    return mark ? mark + strlen(".tar#") : name;
}
