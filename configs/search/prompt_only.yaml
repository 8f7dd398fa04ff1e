# Only the texts change: no demos, and the harness as it was given.
pin: [harness]
