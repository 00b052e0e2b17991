"""Judgements on stored results: two runs compared, or the ranks of a cluster job."""
