#include "io/packer/pack_plan.h"

#include "io/pack/part.h"
#include "io/packer/old_parts.h"
#include "io/packer/source_identity.h"
#include "src/base/files.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MIN_PART_SAMPLES = 64, DEFAULT_PART_SAMPLES = 8192, PARTS_PER_RANK = 4 };
#define LARGE_PART_BYTES 4e9

/* What an earlier index says of its parts. One of format 1, or an unfinished one of an earlier
 * version, has no content stamp. */
enum match { MATCH_OTHER_FILES, MATCH_NO_CONTENT_STAMP, MATCH_SAME_FILES };

static enum match match_origin(const struct pack_planner *planner, const struct pack_header *header)
{
    uint64_t count = (uint64_t)planner->dataset->catalog.count;
    if (header->source_stamp != planner->stamps.source ||
        header->part_samples < DIVIDE_UP(count, PACK_MAX_PARTS) ||
        header->part_samples > INT64_MAX / 2)
        return MATCH_OTHER_FILES;
    /* A copy of a pack is compared record by record instead. */
    if (planner->dataset->pack || header->content_stamp == planner->stamps.content)
        return MATCH_SAME_FILES;
    return header->content_stamp ? MATCH_OTHER_FILES : MATCH_NO_CONTENT_STAMP;
}

static bool differs_from_source_pack(const struct pack_planner *planner, int64_t part)
{
    const struct pack_entry *copies = (const struct pack_entry *)planner->entries.data;
    int64_t first = part * planner->index.part_samples;
    /* With steps_ahead, a selection's record holds its target if no other record does. */
    bool has_copies = dataset_has_packs(planner->dataset) &&
                      !(planner->dataset->members && planner->dataset->arrays.steps_ahead);
    int64_t count = has_copies ? pack_index_part_count(&planner->index, part) : 0;
    for (int64_t id = first; id < first + count; id++) {
        int64_t stored_id = id;
        const struct dataset *stored = dataset_stored(planner->dataset, &stored_id);
        if (!stored->pack || copies[id].kind == PACK_KIND_SHARED)
            continue;
        struct pack_entry original = *pack_entry_of(stored->pack, stored_id);
        original.offset = copies[id].offset;
        if (memcmp(&original, &copies[id], sizeof original) != 0)
            return true;
    }
    return false;
}

/* Returns whether any part is whole, but a copy of other records. */
static bool list_missing(struct pack_planner *planner)
{
    const struct pack_index *index = &planner->index;
    struct pack_plan *plan = &planner->plan;
    struct prong_error ignored;
    bool any_differs = false;
    *plan = (struct pack_plan){.stamps = planner->stamps,
                               .earlier = planner->earlier,
                               .generation = index->generation,
                               .part_samples = index->part_samples};
    for (int64_t part = 0; part < pack_index_parts(index); part++) {
        bool is_whole =
            !planner->discards_parts &&
            part_read_entries(planner->parts_folder, index, part,
                              (struct pack_entry *)planner->entries.data, &ignored) == 0;
        if (is_whole && !differs_from_source_pack(planner, part))
            continue;
        any_differs |= is_whole;
        plan->missing[plan->missing_count++] = (int16_t)part;
        plan->missing_samples += pack_index_part_count(index, part);
    }
    return any_differs;
}

/* Ranks share a pack by its parts, and an interrupted one is lost, so large arrays get more. */
static int64_t samples_in_a_large_part(const struct dataset *dataset)
{
    const struct array_kind *input = &dataset->arrays.role[ROLE_INPUT];
    double bytes = element_bytes(input->type);
    for (int axis = 0; input->is_present && axis < ARRAY_AXES; axis++)
        bytes *= input->shape.size[axis];
    return (int64_t)(LARGE_PART_BYTES / bytes) + 1;
}

static int start_index(struct pack_planner *planner, struct prong_error *err)
{
    int64_t count = planner->dataset->catalog.count;
    int64_t for_balance = DIVIDE_UP(count, (int64_t)PARTS_PER_RANK * planner->ranks);
    planner->notes.size = 0;
    if (source_write_notes(planner->dataset, &planner->notes, err) < 0)
        return -1;
    planner->index = (struct pack_index){
        .part_samples = MAX(MIN(CLAMP(for_balance, MIN_PART_SAMPLES, DEFAULT_PART_SAMPLES),
                                samples_in_a_large_part(planner->dataset)),
                            DIVIDE_UP(count, PACK_MAX_PARTS)),
        .source_stamp = planner->stamps.source,
        .content_stamp = planner->stamps.content,
        .source = pack_source_of(planner->dataset, planner->source),
        .notes = (const char *)planner->notes.data,
        .notes_bytes = planner->notes.size,
        .catalog = planner->dataset->catalog};
    if (path_format(planner->index_path, err, "%s/" PACK_INDEX, planner->folder) < 0 ||
        path_format(planner->unfinished_path, err, "%s/" PACK_UNFINISHED, planner->folder) < 0)
        return -1;
    return buffer_reserve(&planner->entries, (size_t)count * sizeof(struct pack_entry), err);
}

static int set_generation(struct pack_planner *planner, int64_t generation, struct prong_error *err)
{
    planner->index.generation = generation;
    return pack_parts_folder(planner->parts_folder, planner->folder, generation, err);
}

static int refuse_other_pack(const struct pack_planner *planner, const struct pack_origin *origin,
                             struct prong_error *err)
{
    return fail_with(err, "%s is a pack of other files, or %s; remove it, or choose another folder",
                     planner->folder,
                     origin->identity ? "was made with other dataset keys"
                                      : "of these before they changed");
}

static int survey_update(struct pack_planner *planner, const struct pack_origin *finished,
                         struct prong_error *err)
{
    char earlier_folder[PATH_MAX];
    if (pack_parts_folder(earlier_folder, ".", finished->generation, err) < 0 ||
        set_generation(planner, finished->generation + 1, err) < 0 ||
        path_format(planner->unfinished_path, err, "%s/" PACK_UNFINISHED, planner->parts_folder) <
            0)
        return -1;
    planner->is_update = true;
    planner->earlier = earlier_pack_of(finished, earlier_folder);
    struct pack_origin begun;
    planner->discards_parts = pack_index_read_origin(&begun, planner->unfinished_path, err) < 0 ||
                              match_origin(planner, &begun.header) != MATCH_SAME_FILES;
    if (!planner->discards_parts)
        planner->index.part_samples = (int64_t)begun.header.part_samples;
    list_missing(planner);
    return 0;
}

static void warn_of_doubt(const struct pack_planner *planner, const struct pack_origin *origin,
                          enum match match)
{
    if (match == MATCH_NO_CONTENT_STAMP)
        log_warning(planner->log,
                    "%s has no content stamp, so only its files' names, sizes and times were "
                    "compared; if it may hold other images, remove it and pack again",
                    planner->folder);
    else if (!planner->is_cached && !planner->dataset->pack &&
             strcmp(origin->source, planner->source) != 0)
        log_warning(planner->log,
                    "%s was made from %s, and only a sample of the images was compared; unless %s "
                    "is a copy of that, remove the pack and pack again",
                    planner->folder, origin->source, planner->source);
}

int pack_planner_survey(struct pack_planner *planner, struct prong_error *err)
{
    if (start_index(planner, err) < 0)
        return -1;
    bool has_index = path_exists(planner->index_path);
    const char *path = has_index ? planner->index_path : planner->unfinished_path;
    struct pack_origin origin;
    bool exists = path_exists(path);
    planner->discards_parts = false;
    planner->index_is_damaged = exists && pack_index_read_origin(&origin, path, err) < 0;
    if (planner->index_is_damaged && !planner->is_cached)
        return -1;
    bool has_origin = exists && !planner->index_is_damaged;
    if (set_generation(planner, has_origin ? origin.generation : 0, err) < 0)
        return -1;
    if (!has_origin) {
        list_missing(planner);
        return 0;
    }

    enum match match = match_origin(planner, &origin.header);
    if (has_index && match == MATCH_OTHER_FILES && !planner->is_cached &&
        origin.identity == source_identity(planner->dataset))
        return survey_update(planner, &origin, err);
    if (match != MATCH_OTHER_FILES)
        planner->index.part_samples = (int64_t)origin.header.part_samples;
    bool any_differs = list_missing(planner);
    if (has_index && (match == MATCH_OTHER_FILES || (any_differs && !planner->is_cached)))
        return refuse_other_pack(planner, &origin, err);
    planner->plan.is_complete = has_index && !planner->plan.missing_count;
    if (match == MATCH_SAME_FILES || planner->plan.is_complete) {
        warn_of_doubt(planner, &origin, match);
        /* The parts that are kept are of the first folder, so the doubt remains. */
        if (!planner->is_cached && !planner->dataset->pack)
            planner->index.source = memcpy(planner->source, origin.source, sizeof planner->source);
        return 0;
    }
    /* A part's own checksum covers only the source's names, sizes and times. */
    planner->discards_parts = true;
    list_missing(planner);
    return 0;
}

static int remove_if_partial(void *folder, const char *name, unsigned char type,
                             struct prong_error *err)
{
    (void)type;
    char path[PATH_MAX];
    if (fnmatch("part-*.prong" PARTIAL_SUFFIX, name, 0) == 0 &&
        path_format(path, err, "%s/%s", (const char *)folder, name) == 0)
        unlink(path);
    return 0;
}

int pack_planner_begin(const struct pack_planner *planner, struct prong_error *err)
{
    if (planner->index_is_damaged)
        log_warning(planner->log, "the cached pack %s has a damaged index, and is made again",
                    planner->folder);
    const char *parts = planner->parts_folder;
    /* A run that has lost the lease, and wakes, then has nothing to publish. */
    if (folder_make(parts, err) < 0 ||
        folder_visit(parts, remove_if_partial, (void *)parts, err) < 0)
        return -1;
    if (planner->is_update)
        log_info(planner->log, "the source has changed, so %s is updated", planner->folder);
    else if (planner->discards_parts)
        log_info(planner->log, "%s may hold other images than these, so it is made from the start",
                 planner->folder);
    if (planner->discards_parts)
        pack_remove_parts(parts, 0);
    if (pack_index_save(&planner->index, planner->unfinished_path, err) < 0)
        return -1;
    if (planner->is_update)
        folder_sync(planner->folder);
    else
        unlink(planner->index_path);
    return 0;
}
