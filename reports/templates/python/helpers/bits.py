def bits(values):
    return values.view(getattr(xp, f"uint{8 * values.itemsize}"))
