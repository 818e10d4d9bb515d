# Job files, ops, and carrying them out on the CPU.
file(GLOB op_sources CONFIGURE_DEPENDS src/recipe/ops/*.c)
prong_sources(prong_core
  ${op_sources}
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
  src/kernels/plain_stages.c
  src/plan/fold.c
  src/plan/narrow.c
  src/plan/plan.c
  src/plan/stage.c
  src/recipe/adjust.c
  src/recipe/augmentation.c
  src/recipe/geometry.c
  src/recipe/op.c
  src/recipe/portable_math.c
  src/recipe/random.c
  src/recipe/recipe.c
  src/recipe/step.c
  src/recipe/stored_steps.c
  src/render/pass.c
  src/render/render.c
  src/render/stages.c
  src/render/store.c
  src/render/taps.c
  src/render/write_view.c)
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
  src/commands/explain.c
  src/commands/plan.c
  src/cost/choice.c
  src/cost/division.c
  src/cost/model.c
  src/cost/show_stages.c
  src/cost/storage.c
  src/cost/strips.c)

prong_unit_test(division PORTABLE SOURCES src/cost/division.c)
prong_unit_test(job LIBRARIES prong_samples)
prong_unit_test(kernels_levels PORTABLE)
prong_unit_test(kernels_resize PORTABLE)
prong_unit_test(kernels_rows PORTABLE)
prong_unit_test(kernels_tiles PORTABLE)
prong_unit_test(plan PORTABLE)
prong_unit_test(random PORTABLE)
prong_unit_test(stages PORTABLE)
prong_unit_test(store PORTABLE)
prong_unit_test(text PORTABLE)
prong_fuzzer(job 30000)
