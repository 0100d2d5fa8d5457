"""Python's expressions."""

import ast
import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

from tilelab.export import joining, numbers, tiles, vocabulary
from tilelab.export.elementwise import apply
from tilelab.export.values import (
    Array,
    NotConstant,
    Number,
    Range,
    Refusal,
    Symbol,
    Tile,
    Value,
    fill,
    is_fixed,
    is_number,
    key_of,
    kind_of,
    plain,
)
from tilelab.export.variables import Variables

OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"},
    **{ast.FloorDiv: "floor_divide", ast.Mod: "remainder", ast.Pow: "power"},
    **{ast.BitAnd: "bitwise_and", ast.BitOr: "bitwise_or", ast.BitXor: "bitwise_xor"},
    **{ast.LShift: "left_shift", ast.RShift: "right_shift"},
    **{ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater", ast.GtE: "greater_equal"},
    **{ast.Eq: "equal", ast.NotEq: "not_equal"},
    **{ast.USub: "negative", ast.UAdd: "positive", ast.Invert: "invert"},
}
Path = Callable[[], Any]


@dataclass(frozen=True)
class Closure:
    """A lambda or a `def` inside a kernel. Triton has neither, so each call writes it out."""

    node: Any
    frame: Variables


class Expressions(Variables):
    def call(self, function: Value, arguments: list[Value], named: dict[str, Value]) -> Value:
        raise NotImplementedError

    def branch(self, test: Value, then: Path, otherwise: Path) -> bool:
        raise NotImplementedError

    @contextmanager
    def at(self, node: Any) -> Iterator[None]:
        """Whatever goes wrong in here is reported with the student's line."""
        try:
            yield
        except Exception as error:
            refusal = error if isinstance(error, Refusal) else Refusal(str(error).rstrip("."))
            refusal.place = refusal.place or self.source.place(node)
            if refusal is error:
                raise
            raise refusal from error

    def value(self, node: Any) -> Value:
        with self.at(node):
            if method := getattr(self, f"of_{type(node).__name__}", None):
                return plain(method(node))
            raise Refusal(f"Triton has nothing like `{ast.unparse(node)}`. Write it more plainly")

    def values_of(self, nodes: list[Any]) -> list[Value]:
        found: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                found += vocabulary.items(self.out, self.value(node.value))
            else:
                found.append(self.value(node))
        return found

    def test(self, node: Any) -> Value:
        if isinstance(node, ast.BoolOp):  # only the truth matters, and not which operand it was
            operands = [lambda x=x: self.test(x) for x in node.values]
            return self.logic(isinstance(node.op, ast.And), operands)
        return self.truth(self.value(node))

    def truth(self, value: Value) -> Value:
        if isinstance(value, Tile | Array):
            raise Refusal("a tile's values cannot steer Python. Use tl.where")
        if isinstance(value, Range):
            value = vocabulary.BUILTINS[len](self.out, value)
        return numbers.truth(self.out, value)

    def of_Constant(self, node: ast.Constant) -> Value:
        return node.value

    def of_Name(self, node: ast.Name) -> Value:
        return self.lookup(node.id)

    def of_Tuple(self, node: ast.Tuple) -> Value:
        return tuple(self.values_of(node.elts))

    def of_List(self, node: ast.List) -> Value:
        return self.values_of(node.elts)

    def of_Dict(self, node: ast.Dict) -> Value:
        keys = self.out.settle(self.values_of(node.keys), "a dict's key")
        return dict(zip(keys, self.values_of(node.values), strict=True))

    def of_Slice(self, node: ast.Slice) -> Value:
        return slice(*(x and self.value(x) for x in (node.lower, node.upper, node.step)))

    def of_JoinedStr(self, node: ast.JoinedStr) -> Value:
        pieces = [self.value(x.value if type(x) is ast.FormattedValue else x) for x in node.values]
        return "".join(map(str, pieces)) if is_fixed(pieces) else pieces  # for print

    def of_Lambda(self, node: ast.Lambda) -> Value:
        return Closure(node, self)

    def of_Attribute(self, node: ast.Attribute) -> Value:
        value = self.value(node.value)
        if isinstance(value, Symbol):
            return vocabulary.attribute(self.out, value, node.attr)
        return getattr(value, node.attr)

    def of_Subscript(self, node: ast.Subscript) -> Value:
        value, key = self.value(node.value), self.value(node.slice)
        if isinstance(value, Tile):
            return tiles.subscript(self.out, value, key)
        if isinstance(value, Symbol):
            return value.example[0]  # type: ignore[attr-defined]  # for tilelab's own error
        if isinstance(value, Range):
            value = vocabulary.items(self.out, value)
        return value[self.position(key)]

    def position(self, key: Value) -> Any:
        what = "an index into a list or a tuple"
        if isinstance(key, slice):
            return slice(*self.out.settle((key.start, key.stop, key.step), what))
        return self.out.settle(key, what)

    def of_Call(self, node: ast.Call) -> Value:
        function, arguments = self.value(node.func), self.values_of(node.args)
        named: dict[str, Value] = {}
        for one in node.keywords:
            value = self.value(one.value)
            named |= {one.arg: value} if one.arg else value
        return self.call(function, arguments, named)

    def of_UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return self.negated(self.test(node.operand))
        return apply(self.out, OPERATORS[type(node.op)], self.value(node.operand))

    def negated(self, test: Value) -> Value:
        return numbers.calculate(self.out, "logical_not", test)

    def of_BinOp(self, node: ast.BinOp) -> Value:
        return self.operate(node.op, self.value(node.left), self.value(node.right))

    def operate(self, operator: Any, a: Value, b: Value) -> Value:
        if isinstance(operator, ast.MatMult):
            return tiles.dot(self.out, a, b)
        name = OPERATORS[type(operator)]
        if all(is_number(x) or isinstance(x, Symbol) for x in (a, b)):
            return apply(self.out, name, a, b)
        if name in ("equal", "not_equal") and not is_fixed((a, b)):
            equal = self.equal(a, b)
            return equal if name == "equal" else self.negated(equal)
        if any(isinstance(x, Tile) for x in (a, b)):
            return apply(self.out, name, a, b)  # which says why not
        a, b = (self.out.settle(x, "this number") if is_number(x) else x for x in (a, b))
        return numbers.PYTHON[name][1](a, b)

    def equal(self, a: Value, b: Value) -> Value:
        if not isinstance(a, tuple | list) or type(a) is not type(b) or len(a) != len(b):
            return False
        tests = [self.operate(ast.Eq(), x, y) for x, y in zip(a, b, strict=True)]
        return vocabulary.all_or_any("and", self.out, tests)

    def of_Compare(self, node: ast.Compare) -> Value:
        operands = self.values_of([node.left, *node.comparators])
        steps = zip(node.ops, operands, operands[1:], strict=False)
        return self.logic(True, [lambda step=step: self.compare(*step) for step in steps])

    def compare(self, operator: Any, a: Value, b: Value) -> Value:
        if isinstance(operator, ast.Is | ast.IsNot):
            if is_number(a) and is_number(b):
                a, b = self.out.settle((a, b), "a number in `is`")
            return (a is b) == isinstance(operator, ast.Is)
        if not isinstance(operator, ast.In | ast.NotIn):
            return self.operate(operator, a, b)
        if is_fixed((a, b)) and not isinstance(b, Range):
            found = a in b
        else:
            tests = [self.operate(ast.Eq(), a, x) for x in vocabulary.items(self.out, b)]
            found = vocabulary.all_or_any("or", self.out, tests)
        return found if isinstance(operator, ast.In) else self.negated(found)

    def of_BoolOp(self, node: ast.BoolOp) -> Value:
        operands = [lambda x=x: self.value(x) for x in node.values]
        return self.logic(isinstance(node.op, ast.And), operands)

    def logic(self, is_and: bool, operands: list[Any]) -> Value:
        """`and` or `or`. Triton works both sides out, so that is used only where it is harmless."""
        first = operands[0]()
        if len(operands) == 1:
            return first
        test, restore = self.truth(first), self.checkpoint()
        paths = (lambda: self.logic(is_and, operands[1:])), (lambda: first)
        if isinstance(test, Number) and test is first:
            done = len(self.out.lines), len(self.out.module.accesses)
            try:
                rest = paths[0]()
            except Refusal:
                rest = None
            quiet = done == (len(self.out.lines), len(self.out.module.accesses))
            if quiet and is_number(rest) and kind_of(rest) is bool:
                both = vocabulary.all_or_any("and" if is_and else "or", self.out, [first, rest])
                if not isinstance(rest, Number):
                    return both
                return replace(both, code=fill("{} and {}" if is_and else "{} or {}", first, rest))
            restore()
        return self.choose(test, *paths[:: 1 if is_and else -1])

    def of_IfExp(self, node: ast.IfExp) -> Value:
        paths = (lambda: self.value(node.body)), (lambda: self.value(node.orelse))
        return self.choose(self.test(node.test), *paths)

    def choose(self, test: Value, then: Path, otherwise: Path) -> Value:
        """A conditional expression. If a side needs lines of its own, it becomes an `if`."""
        if not isinstance(test, Number):
            return then() if test else otherwise()
        out, restore, lines = self.out, self.checkpoint(), len(self.out.lines)
        try:
            a, b = then(), otherwise()
            pattern = joining.merged(out, a, b, test)
            if len(out.lines) == lines:
                pairs = zip(*(joining.conformed(out, pattern, x) for x in (a, b)), strict=True)
                codes = [fill("{} if {} else {}", x, test, y) for x, y in pairs]
                return joining.filled(out, pattern, codes)
        except Refusal as refusal:
            if key_of(test) is None:
                raise self.explained(refusal, "this value") from refusal.__cause__
            restore()
            return then() if out.settle(test, "") else otherwise()
        restore()
        name = "chosen "  # which no variable of the student's can be called
        self.branch(test, *(lambda x=x: self.bind([(name, x())]) for x in (then, otherwise)))
        self.spelled.pop(name, None)
        return self.values.pop(name)

    @staticmethod
    def explained(refusal: Refusal, what: str) -> Refusal:
        """Two values that could not be merged have no line yet, and no remedy."""
        if refusal.place:
            return refusal
        return NotConstant(
            f"{what} is {refusal}, and in Triton it must have one type. Give it the same shape "
            "and dtype on both, with tl.zeros, tl.full or .astype"
        )

    def inner(self) -> Self:
        """A scope inside this one."""
        frame = copy.copy(self)
        Variables.__init__(frame, self.out, self.source, None, self)
        return frame

    def unpacked(self, target: Any, value: Value) -> list[tuple[str, Value]]:
        if isinstance(target, ast.Name):
            return [(target.id, value)]
        if not isinstance(target, ast.Tuple | ast.List):
            raise Refusal("Triton can only assign to plain variables. Use a new one")
        values = vocabulary.items(self.out, value)
        for at, one in enumerate(target.elts):
            if isinstance(one, ast.Starred):
                stop = len(values) - (len(target.elts) - at - 1)
                values[at:stop] = [values[at:stop]]
        if len(values) != len(target.elts):
            raise Refusal(f"{len(values)} values cannot be unpacked into {len(target.elts)} names")
        targets = [x.value if isinstance(x, ast.Starred) else x for x in target.elts]
        return [x for pair in zip(targets, values, strict=True) for x in self.unpacked(*pair)]

    def of_ListComp(self, node: Any, level: int = 0) -> Value:
        if level == len(node.generators):
            return [self.value(node.elt)]
        loop, found = node.generators[level], []
        for item in vocabulary.items(self.out, self.value(loop.iter)):
            frame = self.inner()
            with frame.active():
                frame.bind(self.unpacked(loop.target, item), aliases=True)
                if all(self.out.settle(frame.test(x), "this filter") for x in loop.ifs):
                    found += frame.of_ListComp(node, level + 1)
        return found

    of_GeneratorExp = of_ListComp
