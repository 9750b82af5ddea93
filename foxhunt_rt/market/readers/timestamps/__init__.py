"""From a table's dates and times to nanoseconds in UTC."""
