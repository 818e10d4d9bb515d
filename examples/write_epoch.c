/* Writes the samples of a job's first epoch to standard output, laid out as `prong_view` says.
 * usage: write_epoch JOB [KEY=VALUE]... > samples.bin */
#include <prong.h>
#include <stdio.h>
#include <stdlib.h>

static void show(void *stream, enum prong_log_level level, const char *message)
{
    fprintf(stream, "%s%s\n", level == PRONG_LOG_INFO ? "" : "warning: ", message);
}

int main(int argc, const char **argv)
{
    struct prong_options options = {.job_path = argv[1], .log = show, .log_context = stderr};
    options.overrides = argv + 2;
    options.override_count = argc - 2;
    struct prong_engine *engine;
    struct prong_info info;
    struct prong_error error;
    if (prong_open(&engine, &options, &error) || prong_describe(engine, 0, &info, &error)) {
        fprintf(stderr, "error: %s\n", error.text);
        return 1;
    }
    struct prong_batch batch = {.destination_bytes = (size_t)info.batch_size * info.sample_bytes};
    batch.destination = malloc(batch.destination_bytes);
    int failed = 0;
    for (; !failed && batch.first_position < info.samples; batch.first_position += batch.count) {
        int64_t left = info.samples - batch.first_position;
        batch.count = left < info.batch_size ? left : info.batch_size;
        struct prong_request *request;
        failed = prong_submit(engine, &batch, &request, &error) || prong_wait(request, -1, &error);
        if (failed)
            fprintf(stderr, "error: %s\n", error.text);
        else
            fwrite(batch.destination, info.sample_bytes, (size_t)batch.count, stdout);
    }
    prong_close(engine);
    free(batch.destination);
    return failed || fflush(stdout) != 0 || ferror(stdout);
}
