"""One module a subcommand, each with `run(invocation) -> exit code`."""
