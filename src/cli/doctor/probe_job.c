#include "src/cli/doctor/doctor.h"

#include <string.h>

struct job *doctor_probe_job(struct prong_error *err)
{
    static const char text[] = "dataset: {path: none}\n"
                               "recipe: [resize: {size: [224, 224]}]\n"
                               "output: {path: none}\n";
    return job_parse("the probe job", text, strlen(text), NULL, 0, err);
}
