"""Terminal, HTML and plots: they draw plain records and never compute them."""
