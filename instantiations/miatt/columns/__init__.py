"""From the columns of a table or a data frame to labels."""
