def from_file(name, code):
    return array.array(code, Path(__file__).with_name(name).read_bytes()).tolist()
