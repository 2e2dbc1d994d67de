def replay(graph, *pairs):
    """Puts new contents in the captured tensors, replays the graph, and copies the results back."""
    for captured, new in pairs:
        BUFFERS[id(captured)].copy_(BUFFERS[id(new)])
    graph.replay()
    for captured, new in pairs:
        BUFFERS[id(new)].copy_(BUFFERS[id(captured)])
