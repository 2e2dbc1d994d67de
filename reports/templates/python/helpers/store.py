def representable(value, dtype):
    """Replaces what the dtype cannot hold by NaN or an extreme integer, so that no conversion repairs it."""
    if "complex" in str(value.dtype):
        value = xp.where(value.imag == 0, value.real, nan)
    if "int" not in str(dtype) or value.dtype == dtype:
        return value
    wide, limit = xp.asarray(value, dtype=xp.float64), 2.0 ** (8 * dtype.itemsize - 1)
    wide = xp.where((wide == xp.floor(wide)) & (wide >= -limit), wide, -(2**31))
    return xp.where(wide < limit, wide, 2**31 - 1)


def store(result, /, **outputs):
    """Copies what a call returned into the leading rows of its outputs."""
    if not isinstance(result, Mapping):
        result = dict(zip(outputs, result if isinstance(result, tuple) else (result,), strict=True))
    for name, output in outputs.items():
        if output is not None:
            assert result[name] is not None
            value = xp.asarray(result[name])
            assert any(kind in str(value.dtype) for kind in ("bool", "int", "float", "complex", "object"))
            if "float" in str(value.dtype) and not hasattr(result[name], "dtype"):
                value = xp.asarray(result[name], dtype=xp.float64)
            if prod(value.shape) == prod(output.shape) == 1:
                value = value.reshape(output.shape)
            assert value.ndim == output.ndim and value.shape[1:] == output.shape[1:]
            output[: len(value)] = representable(value, output.dtype)
