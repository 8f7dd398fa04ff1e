archive: false
