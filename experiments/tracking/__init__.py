"""Mirror run folders to W&B. The folder is the record, so a failure here is a warning and never costs a run."""
