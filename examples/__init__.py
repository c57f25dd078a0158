"""The files that the manual's commands use. `strideproof init --examples` copies them out."""
