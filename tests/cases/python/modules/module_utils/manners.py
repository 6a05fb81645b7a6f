def polite(name):
    return f"Dear {name}. "
