prong_library(prong_engine
  SOURCES
    array_job.c
    array_sample.c
    bad_budget.c
    batch_check.c
    bind.c
    bucket_recipe.c
    cost_model.c
    cross_check.c
    device_split.c
    downloads.c
    engine.c
    feeder.c
    gpu_cost.c
    gpu_sample.c
    job.c
    job_accelerator.c
    kernel_paths.c
    order.c
    order_settings.c
    phases.c
    plan_choice.c
    read_ahead.c
    sampler.c
    self_test.c
    strip_size.c
    trace.c
    weights.c
    work_queue.c
    worker.c
  LINK prong_dataset prong_gpu prong_render)

# The functions of prong.h scan datasets, which the CSD's agent has no libraries for.
if(PRONG_BUILDS_LIBRARY)
  target_sources(prong_engine PRIVATE api_dataset.c
    api_describe.c api_details.c api_objects.c api_open.c api_requests.c api_suspects.c api_workers.c)
  target_link_libraries(prong_engine PUBLIC prong_packer prong_source)
  target_compile_definitions(prong_engine PRIVATE
    PRONG_INSTALLED_BACKENDS="${CMAKE_INSTALL_FULL_LIBDIR}/prong")
endif()
