# The command line.
prong_sources(prong
  src/commands/load_job.c
  src/commands/main.c)

# The sbatch templates look for this on PATH.
if(TARGET prong)
  configure_file(slurm/prong-slurm.sh prong-slurm.sh COPYONLY)
endif()
