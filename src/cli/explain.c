/* prong explain JOB --epoch E */
#include "src/cli/commands.h"

#include "src/base/files.h"

static int explain(const struct arguments *arguments, struct prong_engine *engine,
                   struct prong_error *err)
{
    struct prong_info info;
    if (prong_describe(engine, arguments->epoch, &info, err) != PRONG_OK)
        return -1;
    for (int64_t position = 0; position < info.samples; position++) {
        const char *json;
        if (prong_explain(engine, arguments->epoch, position, &json, err) != PRONG_OK)
            return -1;
        if (puts(json) < 0)
            return fail_errno(err, "write to", "standard output");
    }
    return fflush(stdout) == 0 ? 0 : fail_errno(err, "write to", "standard output");
}

int command_explain(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err)
{
    (void)comm;
    return command_with_engine(arguments, explain, err);
}
