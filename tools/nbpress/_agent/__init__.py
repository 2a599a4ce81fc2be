"""Code that runs in and around kernels. It needs only Python 3.10 and its standard library.

    nbpress -> supervisor -> kernel (launcher) -> whatever the notebook starts

The supervisor traces the file access of everything below it, and ends it all afterwards. Inside
each Python process the watcher adds what system calls do not show. They share a job's workspace,
a temporary folder in which `request.json` says what is wanted.

A rehearsal works in a copy of the project, which `mirror` fills. Under tracing, `copy_on_write`
leads every path there. Without it, `guard` stops what Python would do to the real files.

Paths are strings here: this code runs on every `open`, and pathlib itself is being watched.
"""
