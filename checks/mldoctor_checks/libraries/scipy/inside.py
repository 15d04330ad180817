"""What `watch --deep` sees of the running solver."""

from typing import Any, Dict


def look(stack: Any) -> Dict[str, Any]:
    for method, file in (("Radau", "/_ivp/radau.py"), ("BDF", "/_ivp/bdf.py")):
        variables = stack.variables_of(file, "_step_impl")
        equations = stack.attribute(variables.get("self"), "n")
        if type(equations) is int:
            return {"implicit_solver": method, "equations": equations}
    return {}
