def capture(launch):
    """Warms the kernel up, as an engine does, and captures it in a CUDA graph."""
    launch()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch()
    return graph
