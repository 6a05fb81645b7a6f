allow_duplicates: true
