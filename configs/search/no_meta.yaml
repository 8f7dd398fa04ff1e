meta: false
