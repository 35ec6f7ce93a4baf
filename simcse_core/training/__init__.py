"""The trainer, and the parts of one step: embed the views, call the method, and take the gradient."""
