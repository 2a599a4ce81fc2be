"""The part of the agent that runs on another machine, where nbpress is not installed.

    arrival -> host -> setup commands
                    -> runner -> supervisor -> kernel

The host reads a bundle from its standard input and writes events to its standard output, so any
pipe can carry a recording. Where a service offers a kernel and no pipe, the relay provides one.
An export has no host or runner: its first and last cells call `export`.

All of them share one temporary folder, which holds `agent/`, `project/` and `manifest.json`.
"""
