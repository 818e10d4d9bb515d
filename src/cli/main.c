/* The prong program: reads the command line, and runs a command. */
#include "src/cli/commands.h"

#include "io/decode/process_setup.h"
#include "io/output/hdf5_rows.h"
#include "mpi/agree.h"
#include "mpi/shared_stop.h"
#include "mpi/startup.h"
#include "src/base/text.h"
#include "src/cli/console.h"
#include "src/run/descriptor_watch.h"

#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, MAX_PREVIEWED = 1000000 };

enum command_flag {
    USES_MPI = 1,
    HANDLES_STOP = 2,     /* it stops cleanly on SIGUSR1 and SIGTERM */
    OPERAND_OPTIONAL = 4, /* the last one */
    WRITES_TOGETHER = 8,  /* ranks that do not know of each other would compete for one folder */
    FIRST_OPERAND_REPEATS = 16,
};

struct command {
    const char *name, *usage, *summary;
    int operands;
    const char *options; /* the letters of those in `options` below */
    unsigned flags;
    int (*run)(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err);
};

static const struct command commands[] = {
    {.name = "run",
     .usage = "JOB [--fresh] [--set KEY=VALUE]...",
     .summary =
         "Stages the job's batches. Run again, it resumes; --fresh discards the output first.",
     .operands = 1,
     .options = "sf",
     .flags = USES_MPI | HANDLES_STOP | WRITES_TOGETHER,
     .run = command_run},
    {.name = "explain",
     .usage = "JOB [--epoch E] [--set KEY=VALUE]...",
     .summary = "Prints what each sample of an epoch is made of, as JSON lines.",
     .operands = 1,
     .options = "se",
     .run = command_explain},
    {.name = "plan",
     .usage = "JOB [--epoch E] [--set KEY=VALUE]...",
     .summary = "Shows the compiled recipe, and the time and disk that it will take.",
     .operands = 1,
     .options = "se",
     .run = command_plan},
    {.name = "preview",
     .usage = "JOB [-o FILE.png] [--epoch E] [--count N] [--columns N] "
              "[--channels C,C...] [--slice N] [--set KEY=VALUE]...",
     .summary = "Draws a sheet of an epoch's first samples, and stages nothing.",
     .operands = 1,
     .options = "soencCz",
     .run = command_preview},
    {.name = "stats",
     .usage = "JOB [-o FOLDER] [--set KEY=VALUE]...",
     .summary =
         "Prints each channel's mean, deviation and range, for normalize; -o saves .npy files.",
     .operands = 1,
     .options = "so",
     .flags = USES_MPI | WRITES_TOGETHER,
     .run = command_stats},
    {.name = "pack",
     .usage = "SOURCE... PACK [--threads N] [--drop-missing] [--set KEY=VALUE]...",
     .summary = "Makes a pack: the same pixels, decoded several times faster. Run again, it adds\n"
                "      new images; --drop-missing lets it drop those that have gone or changed.",
     .operands = 2,
     .options = "tsd",
     .flags = USES_MPI | HANDLES_STOP | WRITES_TOGETHER | FIRST_OPERAND_REPEATS,
     .run = command_pack},
    {.name = "status",
     .usage = "OUT",
     .summary = "Shows how far a job and its trainers are, and who waits for whom.",
     .operands = 1,
     .options = "",
     .run = command_status},
    {.name = "release",
     .usage = "OUT CONSUMER",
     .summary = "Lets a job's window move on without a trainer that has gone.",
     .operands = 2,
     .options = "",
     .run = command_release},
    {.name = "verify",
     .usage = "OUT",
     .summary = "Checks an output against its checksums.",
     .operands = 1,
     .options = "",
     .flags = USES_MPI,
     .run = command_verify},
    {.name = "doctor",
     .usage = "[JOB | FOLDER] [--set KEY=VALUE]...",
     .summary =
         "Tries MPI, binding, the file system, the GPU and the CSD, and says what to change.",
     .operands = 1,
     .options = "s",
     .flags = USES_MPI | OPERAND_OPTIONAL,
     .run = command_doctor},
};

static const struct option options[] = {
    {.name = "set", .has_arg = required_argument, .val = 's'},
    {.name = "epoch", .has_arg = required_argument, .val = 'e'},
    {.name = "threads", .has_arg = required_argument, .val = 't'},
    {.name = "output", .has_arg = required_argument, .val = 'o'},
    {.name = "count", .has_arg = required_argument, .val = 'n'},
    {.name = "columns", .has_arg = required_argument, .val = 'c'},
    {.name = "channels", .has_arg = required_argument, .val = 'C'},
    {.name = "slice", .has_arg = required_argument, .val = 'z'},
    {.name = "fresh", .has_arg = no_argument, .val = 'f'},
    {.name = "drop-missing", .has_arg = no_argument, .val = 'd'},
    {0},
};

static void print_help(const struct command *only)
{
    puts("Prong stages shuffled, augmented image batches in HDF5, with torchvision's "
         "pixels.\n\nUsage:");
    for (const struct command *command = commands; command < commands + COUNT_OF(commands);
         command++)
        if (!only || only == command)
            printf("  prong %s %s\n      %s\n", command->name, command->usage, command->summary);
    puts(
        "  prong --help | --version\n\n"
        "Start it alone, or under mpirun or srun. --set replaces a key of the job file:\n"
        "  mpirun -np 2 prong run imagenet-train.yaml --set dataset.path=photos --set "
        "output.path=out\n\n"
        "PRONG_SIMD=c, avx2, avx512, avx512icl or neon forces the kernels of one instruction set.");
}

static int read_count(const char *option, int64_t min, int64_t max, int64_t *value,
                      struct prong_error *err)
{
    char *end;
    *value = strtoll(optarg, &end, 10);
    if (end == optarg || *end || *value < min || *value > max)
        return fail_with(err, "--%s must be a whole number from %lld to %lld, not '%s'", option,
                         (long long)min, (long long)max, optarg);
    return 0;
}

static int read_option(const struct option *option, struct arguments *arguments,
                       struct prong_error *err)
{
    switch (option->val) {
    case 's':
        arguments->assignments[arguments->assignment_count++] = optarg;
        return 0;
    case 'f':
        arguments->is_fresh = true;
        return 0;
    case 'd':
        arguments->drops_missing = true;
        return 0;
    case 'o':
        arguments->output = optarg;
        return 0;
    case 'C':
        arguments->channels = optarg;
        return 0;
    case 'z':
        return read_count(option->name, 0, MAX_ARRAY_SIDE - 1, &arguments->slice, err);
    case 'e':
        return read_count(option->name, 0, MAX_EPOCHS - 1, &arguments->epoch, err);
    case 'n':
        return read_count(option->name, 1, MAX_PREVIEWED, &arguments->count, err);
    case 'c':
        return read_count(option->name, 1, MAX_PREVIEWED, &arguments->columns, err);
    default:
        if (strcmp(optarg, "auto") == 0)
            return 0;
        return read_count(option->name, 1, MAX_THREADS, &arguments->threads, err);
    }
}

/* `argv` starts with the command's name. */
static int read_arguments(const struct command *command, int argc, char **argv,
                          struct arguments *arguments, struct prong_error *err)
{
    opterr = 0;
    for (int letter; (letter = getopt_long(argc, argv, ":o:", options, NULL)) != -1;) {
        if (letter == ':')
            return fail_with(err, "%s needs a value", argv[optind - 1]);
        if (letter == '?' && optopt && argv[optind - 1][1] != '-')
            return fail_with(err, "unknown option -%c", optopt);
        if (letter == '?')
            return fail_with(err, "unknown option %s", argv[optind - 1]);
        const struct option *option = options;
        while (option->val != letter)
            option++;
        if (!strchr(command->options, letter))
            return fail_with(err, "%s takes no --%s", command->name, option->name);
        if (read_option(option, arguments, err) < 0)
            return -1;
    }
    if (command->flags & FIRST_OPERAND_REPEATS && argc - optind > command->operands) {
        arguments->middle_operands = argv + optind + 1;
        arguments->middle_count = argc - optind - command->operands;
    } else if (argc - optind > command->operands)
        return fail_with(err, "'%s' is one argument too many", argv[optind + command->operands]);
    int operands = command->operands;
    if (command->flags & OPERAND_OPTIONAL && argc - optind < operands)
        operands--;
    for (int i = 0; i < operands; i++) {
        int at = optind + i + (i ? arguments->middle_count : 0);
        if (at >= argc || !*argv[at])
            return fail_with(err, "an argument is missing");
        arguments->operands[i] = argv[at];
    }
    return 0;
}

static const struct command *find_command(const char *name, struct prong_error *err)
{
    const char *names[COUNT_OF(commands) + 1] = {NULL};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
        names[i] = commands[i].name;
    }
    char help[256];
    error_set(err, PRONG_ERROR_OTHER, "unknown command '%s'; %s", name,
              text_suggest(help, sizeof help, name, names));
    return NULL;
}

static bool has_argument(int argc, char **argv, const char *argument)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], argument) == 0)
            return true;
    return false;
}

static int exit_with(int status, bool prints, const struct prong_error *err)
{
    if (status != EXIT_SUCCESS && prints)
        log_error(&console, "%s", err->text);
    return status;
}

/* The exit status for what a command returned. */
static int exit_with_result(int result, bool prints, const struct prong_error *err)
{
    if (result <= 0)
        return exit_with(result < 0 ? EXIT_FAILURE : EXIT_SUCCESS, prints, err);
    if (prints)
        log_info(&console, "%s", err->text);
    return result;
}

/* `status` is the result of reading the arguments, which the ranks have yet to agree on. */
static int run_with_mpi(const struct command *command, const struct arguments *arguments,
                        int status, struct prong_error *err)
{
    MPI_Comm comm;
    /* MPI takes seconds to start, and a signal may come meanwhile. */
    if (command && command->flags & HANDLES_STOP)
        shared_stop_catch_signals();
    hdf5_begin();
    struct descriptor_watch watch;
    if (descriptor_watch_start(&watch, MAX(startup_launcher_rank(), 0), &console, err) < 0)
        return exit_with(EXIT_FAILURE, true, err);
    if (startup_begin(&comm, err) < 0) {
        descriptor_watch_stop(&watch);
        return exit_with(EXIT_FAILURE, true, err);
    }
    /* No error, since each process may have been given a job of its own. */
    struct prong_error mismatch;
    if (command && command->flags & WRITES_TOGETHER && startup_check_launcher(comm, &mismatch) < 0)
        log_warning(&console, "%s. As it is, each process does all the work of its command alone",
                    mismatch.text);
    bool prints = comm_rank(comm) == 0;
    if (agree(comm, -status, err) < 0)
        status = exit_with(EXIT_USAGE, prints, err);
    else
        status = exit_with_result(command->run(arguments, comm, err), prints, err);
    startup_end(&comm);
    descriptor_watch_stop(&watch);
    return status;
}

int main(int argc, char **argv)
{
    decoder_set_up_process();
    struct prong_error err;
    bool prints = startup_launcher_rank() <= 0;
    const struct command *command = find_command(argc > 1 ? argv[1] : "", &err);
    if (argc == 1 || has_argument(argc, argv, "--help") || has_argument(argc, argv, "-h") ||
        !strcmp(argv[1], "help")) {
        if (prints)
            print_help(command);
        return argc == 1 ? EXIT_USAGE : EXIT_SUCCESS;
    }
    if (has_argument(argc, argv, "--version"))
        return prints && puts("prong " PRONG_VERSION) < 0;

    /* Exceeding a file size limit should make write fail, and not kill the process. */
    signal(SIGXFSZ, SIG_IGN);
    const char **assignments = calloc((size_t)argc, sizeof *assignments);
    struct arguments arguments = {.assignments = assignments, .slice = -1};
    int status = EXIT_SUCCESS;
    if (!command ||
        (arguments.assignments ? read_arguments(command, argc - 1, argv + 1, &arguments, &err)
                               : fail_memory(&err)) < 0)
        status = EXIT_USAGE;
    if (command && status != EXIT_SUCCESS)
        text_append(err.text, sizeof err.text, "; usage: prong %s %s", command->name,
                    command->usage);

    if (!command || command->flags & USES_MPI)
        status = run_with_mpi(command, &arguments, status, &err);
    else if (status == EXIT_SUCCESS && prints)
        status = exit_with_result(command->run(&arguments, MPI_COMM_NULL, &err), true, &err);
    else
        exit_with(status, prints, &err);
    free((void *)assignments);
    return status;
}
