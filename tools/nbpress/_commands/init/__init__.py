"""Set up a folder for nbpress. All is worked out as a proposal before anything is written."""
