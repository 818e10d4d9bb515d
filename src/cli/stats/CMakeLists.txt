prong_library(prong_stats
  SOURCES
    fixed_recipe.c
    measure.c
    moments.c
    show.c
    totals.c
  LINK prong_run)
