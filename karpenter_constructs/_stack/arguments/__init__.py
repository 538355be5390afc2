"""Reading a construct's arguments into its props, and the checks that several props share."""
