"""The files under `output_dir`, as typed records. They are the only truth: W&B and reports are made from them."""
