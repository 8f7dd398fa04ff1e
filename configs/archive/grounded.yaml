# A cell is won by the metric less penalties for latency and cost.
objective: grounded
