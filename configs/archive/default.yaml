# Cost, latency and tokens, in bins that double, set around the seed.
{}
