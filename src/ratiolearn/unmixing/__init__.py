"""From samples to components: prepare the data, solve, judge each fit, and choose among them."""
