# The accelerator back ends.
