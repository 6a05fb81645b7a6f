def weight(text):
    return len(text)
