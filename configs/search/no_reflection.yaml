reflection: false
