file(GLOB ops CONFIGURE_DEPENDS ops/*.c)
prong_library(prong_recipe
  SOURCES
    adjust.c
    augmentation.c
    conversion.c
    convolution_settings.c
    explain_targets.c
    fold.c
    geometry.c
    instance_masks.c
    mask_map.c
    move_objects.c
    moves.c
    narrow.c
    npy.c
    objects.c
    op.c
    plan.c
    portable_math.c
    random.c
    recipe.c
    size_range.c
    step.c
    store.c
    stored_steps.c
    target_check.c
    targets.c
    timm_transforms.c
    ${ops}
  LINK prong_config prong_pixel)
target_include_directories(prong_recipe SYSTEM PUBLIC ${RANDOM123_INCLUDE_DIR})
