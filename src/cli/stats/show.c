#include "src/cli/stats/show.h"

#include "src/base/files.h"
#include "src/base/npy_header.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum figure { MEAN, STD, MINIMUM, MAXIMUM, RANGE, FIGURES };

static const char *const figure_names[FIGURES] = {"mean", "std", "min", "max", "range"};

static double figure_of(const struct moments *moments, enum figure figure)
{
    double figures[FIGURES] = {moments->mean, sqrt(moments->squares / (double)moments->count),
                               moments->min, moments->max, moments->max - moments->min};
    return moments->count ? figures[figure] : NAN;
}

/* normalize refuses NaN, and a divisor of 0. */
static double usable_figure(const struct moments *moments, enum figure figure)
{
    if (figure == STD || figure == RANGE)
        return moments->max > moments->min ? figure_of(moments, figure) : 1;
    return moments->count ? figure_of(moments, figure) : 0;
}

static void warn(const struct totals *totals, const struct fixed_recipe *recipe,
                 const struct logger *log)
{
    int constant = -1, constants = 0;
    long long left_out = 0;
    for (int c = recipe->channels - 1; c >= 0; c--) {
        left_out += totals->channel[c].nans + totals->channel[c].infinities;
        if (totals->channel[c].min == totals->channel[c].max) {
            constant = c;
            constants++;
        }
    }
    if (constants)
        log_warning(log,
                    "a channel that is constant or has no finite value gets a std and a range of "
                    "1; there are %d, and the first is %d",
                    constants, constant);
    if (left_out)
        log_warning(log,
                    "%lld values are NaN or infinite, and are left out; normalize passes them on, "
                    "so replace them with nan_to_num",
                    left_out);
}

int stats_print(const struct totals *totals, const struct fixed_recipe *recipe,
                const struct logger *log, struct prong_error *err)
{
    warn(totals, recipe, log);
    printf("# samples: %lld%s\n", (long long)totals->samples,
           recipe->is_array ? "" : ", on a scale of 0 to 1");
    if (*recipe->applied)
        printf("# applied: %s\n", recipe->applied);
    if (*recipe->left_out)
        printf("# not applied: %s\n", recipe->left_out);
    printf("# channel");
    for (enum figure figure = MEAN; figure < RANGE; figure++)
        printf(" %15s", figure_names[figure]);
    printf(" %11s %11s\n", "NaN", "infinite");
    for (int c = 0; c < recipe->channels; c++) {
        const struct moments *moments = &totals->channel[c];
        printf("# %7d", c);
        for (enum figure figure = MEAN; figure < RANGE; figure++)
            printf(" %15.9g", figure_of(moments, figure));
        printf(" %11lld %11lld\n", (long long)moments->nans, (long long)moments->infinities);
    }
    puts("- normalize:");
    for (enum figure figure = MEAN; figure <= STD; figure++) {
        printf("    %s: [", figure_names[figure]);
        /* YAML 1.1 takes a number with an exponent and no point for text. */
        for (int c = 0; c < recipe->channels; c++)
            printf("%s%#.9g", c ? ", " : "", usable_figure(&totals->channel[c], figure));
        puts("]");
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail_with(err, "cannot write to standard output: %s", strerror(errno));
    return 0;
}

static int save_figure(const struct totals *totals, int channels, enum figure figure,
                       const char *folder, struct prong_error *err)
{
    enum { PREFIX_BYTES = 10, HEADER_BYTES = 128 };
    struct {
        char header[HEADER_BYTES];
        double value[MAX_ARRAY_CHANNELS];
    } file;
    memset(file.header, ' ', HEADER_BYTES);
    int length = snprintf(file.header, HEADER_BYTES,
                          "%s%c%c%c%c{'descr': '<f8', 'fortran_order': False, 'shape': (%d,), }",
                          NPY_MAGIC, 1, 0, HEADER_BYTES - PREFIX_BYTES, 0, channels);
    file.header[length] = ' ';
    file.header[HEADER_BYTES - 1] = '\n';
    for (int c = 0; c < channels; c++)
        file.value[c] = usable_figure(&totals->channel[c], figure);
    char path[PATH_MAX];
    if (path_format(path, err, "%s/%s.npy", folder, figure_names[figure]) < 0)
        return -1;
    return file_save(path, &file, HEADER_BYTES + (size_t)channels * sizeof(double), err);
}

int stats_save(const struct totals *totals, int channels, const char *folder,
               struct prong_error *err)
{
    for (enum figure figure = MEAN; figure < FIGURES; figure++)
        if (save_figure(totals, channels, figure, folder, err) < 0)
            return -1;
    return 0;
}
