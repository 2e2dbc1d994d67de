def sparse(count, usual, exceptions):
    return [exceptions.get(place, usual) for place in range(count)]
