"""What `watch --deep` sees of ToyKit. The values come from global variables alone."""

import sys


def look(stack):
    table_type = sys.modules["toykit"].Table
    tables = [value for value in stack.operands() if type(value) is table_type]
    if not (tables and "parse(" in stack.line and stack.passes("toykit", "no-such-folder")):
        return {}
    # These must answer. How much they see of a function's variables is not promised.
    list(stack.users_values())
    list(stack.every("toykit", "parse"))
    dict(stack.variables_of("toykit", "parse"))
    return {"kind": tables[0].kind, "shape": tables[0].shape, "traced": stack.is_traced}
