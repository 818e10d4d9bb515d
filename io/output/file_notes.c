#include "io/output/file_notes.h"

#include "mpi/agree.h"

int file_notes_open(struct file_notes *notes, const struct rank *rank, struct prong_error *err)
{
    *notes = (struct file_notes){0};
    if (bad_files_open(&notes->bad, rank, err) < 0)
        return -1;
    return bitset_init(&notes->oriented, rank->dataset.catalog.count, err);
}

void file_notes_close(struct file_notes *notes)
{
    bad_files_close(&notes->bad);
    bitset_free(&notes->oriented);
}

void file_notes_add_orientation(struct file_notes *notes, int64_t id, int orientation)
{
    if (orientation > ORIENTATION_UPRIGHT && id >= 0 && id < notes->bad.rank->dataset.catalog.count)
        bitset_add(&notes->oriented, id);
}

int file_notes_add_sample(struct file_notes *notes, const struct sampler *sampler,
                          struct prong_error *err)
{
    file_notes_add_orientation(notes, sampler->metadata.id, sampler->reader.decoder.orientation);
    return sampler->metadata.valid
               ? 0
               : bad_files_add(&notes->bad, sampler->bad_id, sampler->bad_reason.text, err);
}

int64_t file_notes_count_oriented(struct file_notes *notes)
{
    struct buffer *bits = &notes->oriented.bits;
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, bits->data, (int)bits->size, MPI_BYTE, MPI_BOR,
                   notes->bad.rank->comm, &request);
    wait_without_spinning(&request);
    int64_t count = 0;
    for (size_t i = 0; i < bits->size; i++)
        count += __builtin_popcount(bits->data[i]);
    return count;
}
