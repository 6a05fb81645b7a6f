source: other
