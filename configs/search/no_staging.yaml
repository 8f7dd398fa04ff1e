staging: false
