"""The asv suite, which tracks dmabench's own speed from commit to commit."""
