"""The subcommands of `nbpress`, and the pytest plugin."""
