# Job files, ops, and carrying them out on the CPU.
prong_sources(prong_core
  src/base/buffer.c
  src/base/error.c
  src/base/files.c
  src/base/hash.c
  src/base/image.c
  src/base/text.c
  src/job/fields.c
  src/job/node.c
  src/kernels/kernels.c
  src/kernels/plain.c
  src/plan/plan.c
  src/recipe/ops/center_crop.c
  src/recipe/ops/normalize.c
  src/recipe/ops/random_crop.c
  src/recipe/ops/random_flip.c
  src/recipe/ops/random_resized_crop.c
  src/recipe/ops/resize.c
  src/recipe/random.c
  src/recipe/recipe.c
  src/recipe/step.c
  src/render/render.c
  src/render/store.c
  src/render/taps.c)
prong_sources(prong_samples
  src/csd/settings.c
  src/csd/spool.c
  src/job/job.c
  src/job/phases.c
  src/job/yaml_tree.c
  src/render/sampler.c
  src/stream/settings.c)
prong_sources(prong
  io/output/job_description.c
  src/commands/explain.c)

prong_unit_test(job LIBRARIES prong_samples)
prong_unit_test(kernels_levels PORTABLE)
prong_unit_test(kernels_resize PORTABLE)
prong_unit_test(kernels_rows PORTABLE)
prong_unit_test(kernels_tiles PORTABLE)
prong_unit_test(plan PORTABLE)
prong_unit_test(random PORTABLE)
prong_unit_test(store PORTABLE)
prong_unit_test(text PORTABLE)
prong_fuzzer(job 120000)
