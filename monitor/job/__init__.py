"""One job: its log files, and what is kept of them."""
