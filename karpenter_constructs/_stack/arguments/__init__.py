"""The checks of single arguments that several props share."""
