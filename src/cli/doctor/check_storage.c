/* Checks the output's file system: its type and free space, whether the ranks share it and its
 * locks, and a file that they write together through HDF5. */
#include "src/cli/doctor/doctor.h"

#include "io/output/file_access.h"
#include "io/output/hdf5_rows.h"
#include "io/output/write_mode.h"
#include "mpi/agree.h"
#include "mpi/shared_folder.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/text.h"
#include "src/cli/doctor/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define BYTES(count) text_of_bytes((char[32]){0}, 32, count)

enum { ROW_BYTES = 1 << 20, MAX_ROWS_PER_RANK = 32, MAX_ROWS = 4096 };

/* About what a core makes from JPEG files. From a pack it is several times more. */
static const double worker_samples_per_second = 1000;

static void check_file_system_type(struct doctor *doctor, const char *folder)
{
    char type[64];
    scratch_file_system(folder, type, sizeof type);
    const char *advice = NULL;
    if (!strcmp(type, "tmpfs") || !strcmp(type, "ramfs"))
        advice = "Its files take memory, and count against a job's limit: set output.window, or "
                 "choose a disk";
    else if (!strncmp(type, "nfs", 3))
        advice = "All ranks write through one server, and readers may see a new segment a minute "
                 "late: choose a parallel file system if there is one";
    findings_add(&doctor->findings, advice ? SEVERITY_WARNING : SEVERITY_OK, "%s is on %s%s%s",
                 folder, type, advice ? ". " : "", advice ? advice : "");
}

/* Returns the free bytes. Rank 0 alone asks, so that all have the same answer. */
static double check_free_space(struct doctor *doctor, const char *folder)
{
    const struct job *job = doctor->rank.job;
    struct {
        double free, needed;
    } space = {0};
    if (doctor->rank.number == 0) {
        space.free = scratch_free_bytes(folder);
        if (doctor->output_bytes > 0)
            space.needed = MAX(0, doctor->output_bytes - scratch_used_bytes(doctor->folder));
    }
    MPI_Bcast(&space, 2, MPI_DOUBLE, 0, doctor->rank.comm);
    if (doctor->output_bytes == 0)
        findings_add(&doctor->findings, SEVERITY_OK, "%s are free, quotas aside",
                     BYTES(space.free));
    else
        findings_add(&doctor->findings, space.needed > space.free ? SEVERITY_PROBLEM : SEVERITY_OK,
                     "%s are free, quotas aside, and the job needs about %s more%s",
                     BYTES(space.free), BYTES(space.needed),
                     space.needed <= space.free  ? ""
                     : job->dtype == DTYPE_UINT8 ? ". Set a smaller output.window, or make room"
                                                 : ". Set output.dtype to uint8, set a smaller "
                                                   "output.window, or make room");
    return space.free;
}

/* Returns the lowest file size limit of any rank. */
static double check_size_limit(struct doctor *doctor)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    double bytes = (double)limit.rlim_cur;
    findings_add(&doctor->findings,
                 limit.rlim_cur == RLIM_INFINITY ? SEVERITY_NONE : SEVERITY_WARNING,
                 "no file may pass %s. Raise ulimit -f, or keep segments below that with "
                 "output.segment_samples",
                 BYTES(bytes));
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_DOUBLE, MPI_MIN, doctor->rank.comm);
    return bytes;
}

static void check_locks(struct doctor *doctor, const char *scratch)
{
    struct prong_error err;
    int held = -1, second = -1;
    int state = doctor->rank.number == 0 ? folder_try_lock(scratch, &held, &err) : LOCK_TAKEN;
    if (agree(doctor->rank.comm, state, &err) < 0 ||
        (state = folder_try_lock(scratch, &second, &err)) < 0)
        findings_add(&doctor->findings, SEVERITY_PROBLEM, "%s", err.text);
    else if (state == LOCK_BUSY)
        findings_add(&doctor->findings, SEVERITY_OK, "a lock of rank 0 keeps others out");
    else
        findings_add(
            &doctor->findings, SEVERITY_WARNING,
            "%s. Outputs are safe without them, but two jobs must not make one pack at once. Ask "
            "for Lustre's mount option flock, or for NFS without nolock and local_lock",
            state == LOCK_TAKEN ? "locks do not reach other nodes" : "there are no locks");
    if (held >= 0)
        close(held);
    if (second >= 0)
        close(second);
}

static struct write_mode check_write_mode(struct doctor *doctor, const char *scratch)
{
    struct write_mode mode;
    struct prong_error err;
    const struct job *job = doctor->rank.job;
    if (write_mode_choose(&mode, doctor->rank.comm, scratch, job, &err) < 0) {
        findings_add(&doctor->findings, SEVERITY_PROBLEM, "%s", err.text);
        return (struct write_mode){.method = WRITE_HDF5};
    }
    findings_add(&doctor->findings, SEVERITY_OK, "samples are written with %s, as %s%s",
                 write_method_names[mode.method], mode.reason,
                 !job->window.size_node ? ""
                 : mode.recycles        ? "; the window recycles its segments"
                                        : "; the window deletes its segments");
    return mode;
}

struct probe_file {
    MPI_Comm comm;
    char path[PATH_MAX];
    struct access_name name;
    int rows; /* of each rank */
    haddr_t offset;
    struct buffer row;
};

/* No two rows are alike, and a file system that compresses gains nothing. */
static void fill_row(uint64_t *words, int64_t row)
{
    uint64_t state = (uint64_t)row;
    for (size_t i = 0; i < ROW_BYTES / sizeof *words; i++)
        words[i] = state = state * 6364136223846793005U + 1442695040888963407U;
}

static int write_local_rows(struct probe_file *probe, hid_t dataset, struct prong_error *err)
{
    for (int i = 0; i < probe->rows; i++) {
        int64_t row = (int64_t)comm_rank(probe->comm) * probe->rows + i;
        fill_row((uint64_t *)probe->row.data, row);
        if (hdf5_write_rows(dataset, H5T_NATIVE_UINT8, row, 1, probe->row.data, probe->path, err) <
            0)
            return -1;
    }
    return 0;
}

static int sync_file(const char *path, struct prong_error *err)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    int result = fd < 0 || fsync(fd) < 0 ? fail_errno(err, "write", path) : 0;
    if (fd >= 0)
        close(fd);
    return result;
}

static int write_collectively(struct probe_file *probe, const struct job *job,
                              struct prong_error *err)
{
    hid_t access =
        file_access_make(probe->comm, &(struct striping){.count = job->stripe_count,
                                                         .bytes = job->stripe_mib << 20});
    errno = 0;
    hid_t file = H5Fcreate(probe->name.text, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    int result = file < 0 ? fail_hdf5(err, "create", probe->path) : 0;
    H5Pclose(access);
    if (agree(probe->comm, result, err) < 0)
        return -1;
    hsize_t shape[] = {(hsize_t)comm_size(probe->comm) * (hsize_t)probe->rows, ROW_BYTES};
    hid_t space = H5Screate_simple(2, shape, NULL), settings = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_fill_time(settings, H5D_FILL_TIME_NEVER);
    hid_t rows = H5Dcreate2(file, "rows", H5T_STD_U8LE, space, H5P_DEFAULT, settings, H5P_DEFAULT);
    result = rows < 0 ? fail_hdf5(err, "lay out", probe->path) : write_local_rows(probe, rows, err);
    result = agree(probe->comm, result, err);
    probe->offset = H5Dget_offset(rows);
    H5Pclose(settings);
    H5Sclose(space);
    H5Dclose(rows);
    if (H5Fclose(file) < 0 && result == 0)
        result = fail_hdf5(err, "close", probe->path);
    return agree(probe->comm, result < 0 ? -1 : sync_file(probe->path, err), err);
}

/* Reads another rank's row without MPI, as a trainer would. Ranks half the job apart are usually on
 * different nodes. */
static int read_remote_row(struct probe_file *probe, struct prong_error *err)
{
    int ranks = comm_size(probe->comm), writer = (comm_rank(probe->comm) + ranks / 2) % ranks;
    int64_t row = (int64_t)(writer + 1) * probe->rows - 1;
    uint8_t *expected = probe->row.data, *found = expected + ROW_BYTES;
    fill_row((uint64_t *)expected, row);
    int fd = open(probe->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "open", probe->path);
    int result = file_read_at(fd, probe->path, found, ROW_BYTES,
                              probe->offset + (uint64_t)row * ROW_BYTES, err);
    close(fd);
    if (result == 0 && memcmp(expected, found, ROW_BYTES) != 0)
        return fail_with(err, "what rank %d wrote and synced reads back otherwise", writer);
    return result;
}

static void report_speed(struct doctor *doctor, const struct write_mode *mode, double bytes,
                         double seconds)
{
    const struct rank *rank = &doctor->rank;
    int workers = placement_threads(rank->placement);
    MPI_Allreduce(MPI_IN_PLACE, &workers, 1, MPI_INT, MPI_SUM, rank->comm);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, rank->comm);
    double sample_bytes = (double)rank->job->pipeline.store.typical_bytes;
    double samples_per_second = bytes / seconds / sample_bytes;
    /* One thread of each rank has written, which says little of many that fill a mapping. */
    bool is_parallel = write_mode_is_parallel(mode);
    bool is_slow = !is_parallel && samples_per_second < workers * worker_samples_per_second;
    char advice[160] = "";
    if (is_slow)
        text_append(advice, sizeof advice,
                    ". The workers may well make more: use %s%sa faster file system",
                    rank->job->dtype == DTYPE_UINT8 ? "" : "output.dtype uint8, or ",
                    mode->method == WRITE_HDF5 ? "more ranks, or " : "");
    if (is_parallel)
        text_append(advice, sizeof advice,
                    ". That is through HDF5; a job's workers write in parallel, and faster");
    findings_add(&doctor->findings, is_slow ? SEVERITY_WARNING : SEVERITY_OK,
                 "%s were written and synced at %s/s: %.0f samples/s of %s%s", BYTES(bytes),
                 BYTES(bytes / seconds), samples_per_second, BYTES(sample_bytes), advice);
}

static void check_hdf5(struct doctor *doctor, const char *scratch, const struct write_mode *mode,
                       double max_bytes)
{
    MPI_Comm comm = doctor->rank.comm;
    int ranks = comm_size(comm);
    /* Half of the space stays free for other writers. */
    double rows = MIN(max_bytes / 2 / ROW_BYTES, MAX_ROWS) / ranks;
    struct probe_file probe = {
        .comm = comm, .name = {.folder_fd = -1}, .rows = (int)CLAMP(rows, 1, MAX_ROWS_PER_RANK)};
    struct prong_error err;
    int result = path_format(probe.path, &err, "%s/trial.h5", scratch);
    if (result == 0)
        result = access_name_open(&probe.name, probe.path, &err);
    result = agree(comm, result < 0 ? -1 : buffer_reserve(&probe.row, (size_t)2 * ROW_BYTES, &err),
                   &err);
    double start = clock_now();
    if (result == 0)
        result = write_collectively(&probe, doctor->rank.job, &err);
    double seconds = clock_now() - start;
    if (result == 0)
        result = agree(comm, read_remote_row(&probe, &err), &err);
    access_name_close(&probe.name);
    buffer_free(&probe.row);
    unsigned major, minor, release;
    H5get_libversion(&major, &minor, &release);
    if (result < 0) {
        findings_add(&doctor->findings, SEVERITY_PROBLEM,
                     "%u.%u.%u: %s. Choose another file system, or another MPI-IO (in Open MPI, "
                     "--mca io ^ompio)",
                     major, minor, release, err.text);
        return;
    }
    findings_add(&doctor->findings, SEVERITY_OK,
                 "%u.%u.%u: all ranks wrote one file through MPI-IO, and it reads back", major,
                 minor, release);
    report_speed(doctor, mode, (double)ranks * probe.rows * ROW_BYTES, seconds);
}

void doctor_check_storage(struct doctor *doctor)
{
    struct findings *findings = &doctor->findings;
    MPI_Comm comm = doctor->rank.comm;
    bool is_root = doctor->rank.number == 0;
    char folder[PATH_MAX], scratch[PATH_MAX] = "";
    struct prong_error err;
    findings_begin_topic(findings, "storage", doctor->timeout);
    if (agree(comm, scratch_nearest_folder(folder, doctor->folder, &err), &err) < 0 ||
        shared_folder_check(comm, folder, &err) < 0 ||
        agree(comm, is_root ? scratch_make(scratch, folder, &err) : 0, &err) < 0) {
        findings_add(findings, SEVERITY_PROBLEM, "%s", err.text);
        return;
    }
    /* Each rank may have its own path to the folder. */
    MPI_Bcast(scratch, sizeof scratch, MPI_CHAR, 0, comm);
    char local_scratch[PATH_MAX] = "";
    path_format(local_scratch, &err, "%s%s", folder, strrchr(scratch, '/'));

    check_file_system_type(doctor, folder);
    findings_add(findings, comm_size(comm) > 1 ? SEVERITY_OK : SEVERITY_NONE,
                 "all ranks see the same folder");
    double free_bytes = check_free_space(doctor, folder), largest_file = check_size_limit(doctor);
    check_locks(doctor, local_scratch);
    struct write_mode mode = check_write_mode(doctor, local_scratch);
    findings_begin_topic(findings, "hdf5", doctor->timeout);
    check_hdf5(doctor, local_scratch, &mode, MIN(free_bytes, largest_file));
    if (is_root)
        scratch_remove(scratch);
}
