xp = torch  # The array library.


def allocate_view(dtype, shape, strides, offset, span, device):
    buffer = torch.empty(512 + (offset + span) * dtype.itemsize, dtype=torch.uint8, device=device)
    return buffer, buffer.view(dtype).as_strided(shape, strides, 256 // dtype.itemsize + offset)
