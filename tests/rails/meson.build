# The suite of several rails.
