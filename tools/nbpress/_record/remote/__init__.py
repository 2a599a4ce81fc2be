"""Make recordings on another machine. The code that runs there is `_agent/remote`.

    batch -> bundle -> target (command, jupyter, kaggle, colab) -> transcript

A batch packs its jobs and the project into a bundle. A target carries that there, and passes each
line that comes back to the transcript, which delivers a result for each job that arrived whole.
"""
