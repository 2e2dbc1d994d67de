xp = np  # The array library.


def allocate_view(dtype, shape, strides, offset, span, device):
    width = np.dtype(dtype).itemsize
    buffer = np.empty(512 + (offset + span) * width, np.uint8)
    return buffer, np.ndarray(shape, dtype, buffer, 256 + offset * width, [s * width for s in strides])
