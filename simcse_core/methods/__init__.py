"""The methods that we ship, one a file. `base.Method` is SimCSE itself. docs/methods.md says where each departs."""
