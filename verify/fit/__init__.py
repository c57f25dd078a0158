"""Working out how to call an operator folder: which op it computes, and on which inputs."""
