BUFFERS = {}


def fill(values, byte):
    word = int.from_bytes([byte] * values.itemsize, "little")
    values.view(getattr(xp, f"int{8 * values.itemsize}"))[...] = word


def tensor(dtype, shape, values=None, *, raw=False, strides=None, offset=0, device=DEVICE):
    """A tensor between guard bytes (0x7F).

    `values` are its last rows, and any rows before them are zeros. An output starts as poison (0x7E).
    """
    strides = strides or [prod(max(n, 1) for n in shape[i + 1 :]) for i in range(len(shape))]
    last = sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
    buffer, view = allocate_view(dtype, shape, strides, offset, last + 1 if all(shape) else 0, device)
    if len(buffer) <= 2**30:
        buffer[:] = 0x7F
        fill(view, 0 if values else 0x7E)
    if values:
        given = xp.asarray(values, dtype=getattr(xp, f"uint{8 * view.itemsize}") if raw else dtype)
        given = given.view(dtype).reshape(-1, *shape[1:])
        view[-len(given) :] = given
    BUFFERS[id(view)] = buffer
    return view
