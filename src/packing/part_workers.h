/* The threads of a rank filling one part of a pack, while the caller attends to MPI. */
#ifndef PRONG_PACKING_PART_WORKERS_H
#define PRONG_PACKING_PART_WORKERS_H

#include "mpi/rank.h"

struct part_crew;

/* The images come from `rank->dataset`. The arguments must outlive the crew. */
struct part_crew *part_crew_start(const struct rank *rank, const char *folder,
                                  const struct pack_index *index, int64_t part,
                                  struct prong_error *err);

int64_t part_crew_packed(const struct part_crew *crew);
bool part_crew_is_done(const struct part_crew *crew);

/* Stops the threads, publishes the part if it is whole, and frees the crew. */
int part_crew_finish(struct part_crew *crew, struct prong_error *err);

#endif
