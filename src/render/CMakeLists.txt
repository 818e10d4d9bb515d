prong_library(prong_render
  SOURCES
    pass.c
    render.c
    stages.c
    taps.c
    write_view.c
  LINK prong_recipe)
