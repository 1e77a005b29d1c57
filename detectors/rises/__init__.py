"""Finding and tracking a rise in a series: the statistics that several kinds of alert share."""
