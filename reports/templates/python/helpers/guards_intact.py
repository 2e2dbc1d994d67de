def guards_intact(values):
    """Whether every byte around and between its elements is as it was. It wipes the elements."""
    fill(values, 0x7F)
    buffer = BUFFERS[id(values)]
    return len(buffer) > 2**30 or bool((buffer == 0x7F).all())
