def count_hops(
    const int32_t[::1] tails, const int32_t[::1] heads, const uint8_t[::1] sources
) -> np.ndarray:
    """The fewest edges from any source to each node, or -1 if there is no path."""
    cdef Py_ssize_t nodes = sources.shape[0], node, edge, done = 0, found = 0
    result = np.full(nodes, -1, np.int32)
    cdef int32_t[::1] hops = result, queue = np.empty(nodes, np.int32)
    # The edges out of each node, as linked lists.
    cdef int32_t[::1] first = np.full(nodes, -1, np.int32)
    cdef int32_t[::1] following = np.empty(tails.shape[0], np.int32)
    for edge in range(tails.shape[0]):
        following[edge] = first[tails[edge]]
        first[tails[edge]] = edge
    for node in range(nodes):
        if sources[node]:
            hops[node], queue[found] = 0, node
            found += 1
    while done < found:
        node = queue[done]
        done += 1
        edge = first[node]
        while edge >= 0:
            if hops[heads[edge]] < 0:
                hops[heads[edge]], queue[found] = hops[node] + 1, heads[edge]
                found += 1
            edge = following[edge]
    return result
