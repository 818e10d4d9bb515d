#include "io/dataset/default_cache.h"

#include "src/base/files.h"

#include <stdlib.h>

int default_cache_folder(char *folder, const char *source, struct prong_error *err)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && *cache == '/')
        return path_format(folder, err, "%s/prong/packs", cache);
    if (home && *home == '/')
        return path_format(folder, err, "%s/.cache/prong/packs", home);
    return fail_with(err, "%s must be packed, and there is no home folder; set dataset.cache",
                     source);
}
