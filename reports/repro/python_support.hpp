// The functions that a pytest repro has before its test, for each array library.
#pragma once

#include "reports/repro/source.hpp"

namespace warpsift::repro {

// `xp` stands for the library's name.
inline constexpr Helper python_helpers[] = {{"sparse(", R"(

def sparse(count, usual, exceptions):
    return [exceptions.get(place, usual) for place in range(count)]
)"},
                                            {"from_file(", R"(

def from_file(name, code):
    return array.array(code, Path(__file__).with_name(name).read_bytes()).tolist()
)"},
                                            {"bits(", R"(

def bits(values):
    return values.view(getattr(xp, f"uint{8 * values.itemsize}"))
)"},
                                            {"store(", R"(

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
)"},
                                            {"= capture(", R"(

def capture(launch):
    """Warms the kernel up, as an engine does, and captures it in a CUDA graph."""
    launch()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch()
    return graph
)"},
                                            {"  replay(", R"(

def replay(graph, *pairs):
    """Puts new contents in the captured tensors, replays the graph, and copies the results back."""
    for captured, new in pairs:
        BUFFERS[id(captured)].copy_(BUFFERS[id(new)])
    graph.replay()
    for captured, new in pairs:
        BUFFERS[id(new)].copy_(BUFFERS[id(captured)])
)"},
                                            {"guards_intact(", R"(

def guards_intact(values):
    """Whether every byte around and between its elements is as it was. It wipes the elements."""
    fill(values, 0x7F)
    buffer = BUFFERS[id(values)]
    return len(buffer) > 2**30 or bool((buffer == 0x7F).all())
)"}};

inline constexpr const char* python_tensors = R"(

BUFFERS = {}


def fill(values, byte):
    values.view(getattr(xp, f"int{8 * values.itemsize}"))[...] = int.from_bytes([byte] * values.itemsize, "little")


def tensor(dtype, shape, values=None, *, raw=False, strides=None, offset=0, device=DEVICE):
    """A tensor between guard bytes (0x7F). `values` follow any rows of zeros; an output starts as poison (0x7E)."""
    strides = strides or [prod(max(n, 1) for n in shape[i + 1 :]) for i in range(len(shape))]
    span = offset + (1 + sum((n - 1) * s for n, s in zip(shape, strides)) if all(shape) else 0)
@ALLOCATE@
    if len(buffer) <= 2**30:
        buffer[:] = 0x7F
        fill(view, 0 if values else 0x7E)
    if values:
        given = xp.asarray(values, dtype=getattr(xp, f"uint{8 * dtype.itemsize}") if raw else dtype)
        given = given.view(dtype).reshape(-1, *shape[1:])
        view[-len(given) :] = given
    BUFFERS[id(view)] = buffer
    return view
)";

inline constexpr const char* torch_allocation =
    R"(    buffer = torch.empty(512 + span * dtype.itemsize, dtype=torch.uint8, device=device)
    view = buffer.view(dtype).as_strided(shape, strides, 256 // dtype.itemsize + offset))";

inline constexpr const char* numpy_allocation = R"(    dtype = np.dtype(dtype)
    buffer = np.empty(512 + span * dtype.itemsize, np.uint8)
    view = np.ndarray(shape, dtype, buffer, 256 + offset * dtype.itemsize, [s * dtype.itemsize for s in strides]))";

}  // namespace warpsift::repro
