prong_library(prong_render
  SOURCES
    array.c
    array_copy.c
    array_gather.c
    array_resize.c
    pass.c
    render.c
    stages.c
    taps.c
    write_view.c
  LINK prong_recipe)
