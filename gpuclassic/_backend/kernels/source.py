"""Turn a kernel body, and the formulas it calls, into plain functions for one target's compiler."""

import ast
import inspect
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType
from typing import Any

from gpuclassic._backend.kernels import language
from gpuclassic._backend.kernels.language import FORMULAS, INTRINSICS, Formula

_LOOPS = {
    "team_items": "range(first_item + team(), last_item, teams())",
    "lane_items": "range(first_item + team() * lanes() + lane(), last_item, teams() * lanes())",
    "across": "range(({}) + lane(), {}, lanes())",
}
_POSITIONS = {name: getattr(language, name) for name in ("team", "teams", "lane", "lanes")}


class _Simplify(ast.NodeTransformer):
    """Expand the loop forms, and drop the compile-time arguments from calls."""

    def __init__(self, constants: Mapping[str, Any]) -> None:
        self._constants = constants

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        """``cupyx.jit`` cannot choose by a constant."""
        self.generic_visit(node)
        names = {name.id for name in ast.walk(node.test) if isinstance(name, ast.Name)}
        if not names <= self._constants.keys():
            return node
        return node.body if eval(ast.unparse(node.test), dict(self._constants)) else node.orelse

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.keywords = []
        if isinstance(node.func, ast.Name) and node.func.id in _LOOPS:
            loop = _LOOPS[node.func.id].format(*map(ast.unparse, node.args))
            return ast.parse(loop, mode="eval").body
        return node


class Source:
    """A function reduced to what both compilers accept, with its compile-time constants bound.

    A kernel gains two leading parameters, which bound the work items of one launch.
    """

    def __init__(self, function: Formula, constants: Mapping[str, Any], is_kernel: bool) -> None:
        self.function = function
        self.constants = constants
        code = function.__code__
        lines = language.text_of(code.co_filename)[code.co_firstlineno - 1 :]
        tree = ast.parse("".join(inspect.getblock(lines))).body[0]
        assert isinstance(tree, ast.FunctionDef)
        visible = _POSITIONS | function.__globals__
        bound = {a.arg: constants[a.arg] for a in tree.args.kwonlyargs}
        visible |= bound
        parameters = ["first_item", "last_item"] * is_kernel + [a.arg for a in tree.args.args]
        statements = tree.body[1:] if ast.get_docstring(tree) else tree.body

        plain = ast.parse(f"def {tree.name}({', '.join(parameters)}): pass").body[0]
        assert isinstance(plain, ast.FunctionDef)
        plain.body = [_Simplify(bound).visit(statement) for statement in statements]
        self.text = ast.unparse(plain) + "\n"
        names = [node for node in ast.walk(plain) if isinstance(node, ast.Name)]
        local = {*parameters, *(n.id for n in names if isinstance(n.ctx, ast.Store))}
        used = {n.id for n in names} - local
        self.scope = {name: visible[name] for name in sorted(used & visible.keys())}
        self.helpers = {
            name: Source(value, constants, is_kernel=False)
            for name, value in self.scope.items()
            if isinstance(value, FunctionType) and value in FORMULAS
        }

    def walk(self) -> Iterator["Source"]:
        yield self
        for helper in self.helpers.values():
            yield from helper.walk()

    def uses(self, *intrinsics: Formula) -> bool:
        return any(v is i for s in self.walk() for v in s.scope.values() for i in intrinsics)

    def fingerprint(self) -> str:
        """Everything that the compiled code depends on, as text."""
        bound = {name: getattr(value, "__name__", value) for name, value in self.scope.items()}
        helpers = [helper.fingerprint() for helper in self.helpers.values()]
        return "\n".join([self.text, repr(bound), *helpers])

    def globals_for(
        self, intrinsics: Mapping[str, Any], compile_helper: Callable[["Source"], Any]
    ) -> dict[str, Any]:
        """The function's globals, with a target's own intrinsics and compiled formulas."""
        scope = {"__name__": self.function.__module__, **self.scope}
        for name, value in self.scope.items():
            if name in self.helpers:
                scope[name] = compile_helper(self.helpers[name])
            elif isinstance(value, FunctionType) and value in INTRINSICS:
                scope[name] = intrinsics[value.__name__]
        return scope
