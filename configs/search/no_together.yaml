together: false
