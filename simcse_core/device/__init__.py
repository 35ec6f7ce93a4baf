"""Choose the device, the precision and the matrix library."""
