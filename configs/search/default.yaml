# Every mechanism is on.
{}
