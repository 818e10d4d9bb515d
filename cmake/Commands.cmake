# The command line.
prong_sources(prong
  src/commands/load_job.c
  src/commands/main.c)
