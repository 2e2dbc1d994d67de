"""The Triton softmax as a target, under an op that is defined here."""

import triton_softmax

import warpsift as ws

rows = ws.Size("rows", max=triton_softmax.MOST_ROWS)
width = ws.Size("width", max=triton_softmax.MOST_WIDTH)
op = ws.op("bench.softmax", x=ws.Floats(rows, width), returns=ws.Floats(rows, width))(
    triton_softmax.reference
)
softmax = ws.target(op, dtypes=["float32"], layouts=[])(triton_softmax.softmax)
