prong_library(prong_engine
  SOURCES
    cost_model.c
    device_split.c
    gpu_cost.c
    job.c
    phases.c
    plan_choice.c
    sampler.c
    strip_size.c
    work_queue.c
  LINK prong_dataset prong_gpu prong_render)
