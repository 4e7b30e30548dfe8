"""What the old bindings took for a string, and how to tell objects of the real first-generation package."""


def as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode()
    if not isinstance(value, str):
        # These are Boost.Python's words.
        raise TypeError(
            "No registered converter was able to produce a C++ rvalue of type "
            "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> > "
            f"from this Python object of type {type(value).__name__}"
        )
    return value


def is_real(value: object, *class_names: str) -> bool:
    """Whether it is of one of those classes of the real package, which code may have imported before the layer."""
    return any(
        kind.__module__ in ("htcondor.htcondor", "classad.classad") and kind.__name__ in class_names
        for kind in type(value).__mro__
    )
