source: own
