"""One module for each command. Each imports its machinery late, so that help is quick."""
