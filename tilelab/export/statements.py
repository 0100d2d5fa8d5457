"""Python's statements: assignments, branches and loops."""

import ast
import contextlib
import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from tilelab.export import joining, numbers, vocabulary
from tilelab.export.expressions import Closure, Expressions, Path
from tilelab.export.joining import conformed, facts, filled, merged
from tilelab.export.sources import CHANGE_A_LIST, assigned, without_continue
from tilelab.export.values import (
    Lost,
    NotConstant,
    Number,
    Range,
    Refusal,
    Symbol,
    Tile,
    Value,
    code_of,
    fill,
    is_natural,
    key_of,
    leaves,
    roots_of,
)
from tilelab.export.writing import Access

REMEDIES = {
    ast.Break: "Triton has no `break`. Work the last step out before the loop, or use `while`",
    ast.Continue: "Triton has no `continue`. Put the rest of the loop under an `if`",
    ast.Raise: "a kernel cannot raise an error on a GPU. Check before the launch, or use `assert`",
}
MOST_ROUNDS = 16  # of translating one loop, until its variables' types stay the same


class Statements(Expressions):
    """Each method gives True if the function has returned on every path."""

    returning: Value = None  # the pattern of what a helper returns, once that is known
    start_depth = 1
    exploring = False  # in a loop's first translation, where `total = 0` is still a number

    @cached_property
    def notes(self) -> dict[tuple[int, int], tuple[list[str], str]]:
        return self.source.notes(self.node)

    def run(self, body: list[Any]) -> bool:
        return any(map(self.statement, body))

    def statement(self, node: Any) -> bool:
        out = self.out
        if self is out.frames[0]:
            out.origin = node.lineno
        above, beside = self.notes[node.lineno, node.col_offset]
        for comment in above:
            out.emit("", comment=comment)
        first = len(out.lines)
        with self.at(node):
            if not (method := getattr(self, f"do_{type(node).__name__}", None)):
                word = ast.unparse(node).split()[0].rstrip(":")
                raise Refusal(REMEDIES.get(type(node), f"Triton has no `{word}`. Do without it"))
            returned = bool(method(node))
        if out.temporaries():  # a later statement must not take it back
            out.lines[-1] = out.lines[-1]._replace(temporary=False)
        new = [at for at in range(first, len(out.lines)) if out.lines[at].depth == out.depth]
        headers = [at for at in new if out.lines[at].code.endswith(":")]
        if beside and new and not out.lines[at := [*headers, new[-1]][0]].comment:
            out.lines[at] = out.lines[at]._replace(comment=beside)
        elif beside:
            out.emit("", comment=beside)
        return returned

    def do_Pass(self, node: ast.Pass) -> None:
        pass

    def do_FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise Refusal("a function inside a kernel cannot have a decorator")
        self.values[node.name] = Closure(node, self)

    def do_Expr(self, node: ast.Expr) -> None:
        match node.value:
            case ast.Constant(str(text)):
                self.docstring(node, text)
            case ast.Call(ast.Attribute(ast.Name(name), method), given) if method in CHANGE_A_LIST:
                values = self.values_of(given)
                if method == "insert":
                    values[0] = self.position(values[0])
                self.change_list(name, lambda items: getattr(items, method)(*values))
            case other:
                value = self.value(other)
                if isinstance(value, Tile) and [value.code] == self.out.temporaries():
                    self.out.emit(self.out.take_back())

    def docstring(self, node: ast.Expr, text: str) -> None:
        lines = [line.strip() for line in text.strip().splitlines()]
        is_first = self is self.out.frames[0] and node is self.node.body[0]
        if is_first and len(lines) == 1 and not {"\\", '"'} & set(text):
            self.out.emit(f'"""{lines[0]}"""')
        else:
            for line in lines:
                self.out.emit("", comment=f"# {line}".rstrip())

    def change_list(self, name: str, change: Callable[[Any], object]) -> None:
        """A changed list counts as a new one, so nobody else may be holding the old."""
        old = self.lookup(name)
        holders = [x for frame in self.out.frames for x in frame.values.values() if x is old]
        parameters = [x.arg for x in ast.walk(self.node.args) if isinstance(x, ast.arg)]
        if isinstance(old, Symbol):
            old.example[0] = 0  # type: ignore[attr-defined]  # for tilelab's own error
        if not isinstance(old, list | dict) or len(holders) > 1 or name in parameters:
            raise Refusal(f"{name} is shared, so Triton cannot change it. Make a new list")
        change(new := copy.copy(old))
        self.bind([(name, new)])

    def do_Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value)
            value = self.values[target.id] if isinstance(target, ast.Name) else value

    def do_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.value(node.value))

    def do_AugAssign(self, node: ast.AugAssign) -> None:
        old, other = self.value(node.target), self.value(node.value)
        if isinstance(old, list) and isinstance(node.target, ast.Name):
            new = self.operate(node.op, old, other)
            return self.change_list(node.target.id, lambda x: x.__setitem__(slice(None), new))
        self.assign(node.target, self.operate(node.op, old, other))
        if self.out.lines and isinstance(old, Symbol):  # as the student wrote it, if it still fits
            line = self.out.lines[-1]
            match ast.parse(line.code if " = " in line.code else "pass").body[0]:
                case ast.Assign([ast.Name(name) as target], ast.BinOp(ast.Name(left), op, right)):
                    if name == left == old.code:
                        code = ast.unparse(ast.AugAssign(target, op, right))
                        self.out.lines[-1] = line._replace(code=code)

    def assign(self, target: Any, value: Value) -> None:
        if isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name):
            at = self.position(self.value(target.slice))
            self.change_list(target.value.id, lambda items: items.__setitem__(at, value))
        else:
            self.bind(self.unpacked(target, value))

    def do_Assert(self, node: ast.Assert) -> None:
        test = self.test(node.test)
        if key_of(test) is None:
            self.out.emit(f"tl.device_assert({test.code}, {ast.unparse(node.test)!a})")
        elif not self.out.settle(test, ""):
            raise Refusal("this assertion fails for the example's arguments")

    def do_Return(self, node: ast.Return) -> bool:
        return self.give(self.value(node.value) if node.value else None)

    def give(self, value: Value) -> bool:
        out = self.out
        self.returns.append(value)
        if self is not out.frames[0]:
            if out.depth != self.start_depth:
                raise NotConstant(
                    "this function is written out where it is called, so it cannot return early. "
                    "Give it one `return`, at its end"
                )
        elif out.loops:
            raise NotConstant("Triton has no `return` inside a loop. Use `while`, or an `if`")
        elif out.is_kernel and value is not None:
            raise Refusal("a kernel returns nothing. Write results to an array with tl.store")
        else:
            codes = [] if self.returning is None else conformed(out, self.returning, value)
            if codes and codes == out.temporaries():
                codes = [out.take_back()]
            if codes or out.depth > 1:
                out.emit(f"return {', '.join(codes)}".strip())
        return True

    def do_If(self, node: ast.If) -> bool:
        paths = (lambda: self.run(node.body)), (lambda: self.run(node.orelse))
        test = self.test(node.test)
        if isinstance(test, Number):
            restore = self.checkpoint()
            try:
                return self.branch(test, *paths)
            except Refusal:
                if test.key is None:
                    raise
                restore()
        return bool(paths[not self.out.settle(test, "")]())

    def branch(self, test: Value, then: Path, otherwise: Path) -> bool:
        """Try both paths to see what they change, and then write them."""
        out, restore, before = self.out, self.checkpoint(), dict(self.values)
        returns, ends = [], []
        for path in (then, otherwise):
            with out.block("if:"):
                returns.append(bool(path()))
            ends.append(self.values)
            restore()
        if any(returns):
            test, (first, rest) = (
                (test, (then, otherwise)) if returns[0] else (self.negated(test), (otherwise, then))
            )
            with out.block(f"if {test.code}:"):
                first()
            self.values = before
            return bool(rest())
        names = [
            x
            for x in ends[0] | ends[1]
            if any(y.get(x, self) is not before.get(x, self) for y in ends)
        ]
        patterns = {name: self._after_if(name, test, ends) for name in names}
        pins, start = dict(self.pins), len(out.lines)
        self.values["the test"] = test
        variables = self.pin(patterns, start=False)
        del self.values["the test"]
        before, spelled, origin = self.values, dict(self.spelled), out.origin
        for header, path in ((f"if {test.code}:", then), ("else:", otherwise)):
            self.values, self.spelled, start = dict(before), dict(spelled), len(out.lines)
            with out.block(header):
                path()
                self.hand_over(patterns, variables)
            if header == "else:" and len(out.lines) == start + 1:
                out.lines.pop()
            elif header == "else:":
                out.lines[start] = out.lines[start]._replace(
                    origin=max(origin, out.lines[start + 1].origin)
                )
        self._leave(before, pins, patterns, variables)
        return False

    def _after_if(self, name: str, test: Number, ends: list[dict[str, Value]]) -> Value:
        if not all(name in end for end in ends):
            return Lost(f"{name} gets its value in one branch only. Give it one before the `if`")
        a, b = (end[name] for end in ends)
        try:
            if self.exploring and Tile in (type(a), type(b)):
                with contextlib.suppress(NotConstant):
                    return merged(self.out, a, b, widen=True)
                return merged(self.out, b, a, widen=True)
            return merged(self.out, a, b, test)
        except NotConstant as mismatch:
            if test.key is not None:
                raise
            return Lost(str(self.explained(mismatch, name)))

    def _leave(self, before: Any, pins: Any, patterns: Any, variables: Any) -> None:
        self.pins = pins
        self.values = before | {x: filled(self.out, y, variables[x]) for x, y in patterns.items()}
        self.spelled |= {x: variables[x][0] for x, y in patterns.items() if joining.is_slot(y)}

    def do_For(self, node: ast.For) -> bool:
        if node.orelse:
            raise Refusal("Triton has no `else` after a loop. Write its lines after the loop")
        steps, body = self.value(node.iter), without_continue(node.body)
        if isinstance(steps, Range) and isinstance(node.target, ast.Name):
            restore, bounds = self.checkpoint(), leaves(steps)
            try:
                return self.loop(node, body, lambda: self._count(node.target.id, steps), steps)  # type: ignore[attr-defined]
            except NotConstant:
                if None in map(key_of, bounds) or roots_of(*bounds) & self.out.module.sizes:
                    raise
                restore()
        waiting = f"the items on line {node.lineno}"
        self.values[waiting] = vocabulary.items(self.out, steps)
        for item in self.values[waiting]:
            self.bind(self.unpacked(node.target, item), aliases=True)
            if self.run(body):
                return True
        del self.values[waiting]
        return False

    def _count(self, name: str, steps: Range) -> str:
        """Bind a loop's counter, and give the loop's first line."""
        out, (start, stop, step) = self.out, leaves(steps)
        if not out.is_constant(step) and is_natural(step):
            out.rely_on_sign(step)
        else:
            out.make_constant(step, "a step that may be negative")
        lowest = start if is_natural(step) else stop
        natural = is_natural(lowest) or (key_of(step) == "-1" and key_of(stop) == "-1")
        natural = natural and (is_natural(step) or not roots_of(step))
        wide = any(numbers.is_int64(out, x) for x in (start, stop))  # the counter is as its bounds
        slot = Number("", 1, roots=roots_of(lowest, step), wide=wide, natural=natural)
        self.values[name] = slot
        self.pins.pop(name, None)
        self.values[name] = replace(slot, code=self._variable(name, slot))
        out.forget([self.values[name].code])
        bounds = [start, stop, step][key_of(start) == "0" and key_of(step) == "1" :]
        bounds = bounds[:-1] if key_of(step) == "1" else bounds
        return f"for {self.values[name].code} in range({', '.join(map(code_of, bounds))}):"

    def do_While(self, node: ast.While) -> bool:
        if node.orelse:
            raise Refusal("Triton has no `else` after a loop. Write its lines after the loop")
        restore, body = self.checkpoint(), without_continue(node.body)

        def header() -> str:
            lines, test = len(self.out.lines), self.test(node.test)
            if len(self.out.lines) != lines:
                raise Refusal("this condition is too much for Triton. Keep it in a variable")
            if self.out.is_constant(test):
                test = fill("tl.full((), {}, tl.int1)", test)
            return f"while {test if isinstance(test, str) else test.code}:"

        try:
            return self.loop(node, body, header, None)
        except NotConstant as refusal:
            restore()
            for _ in range(vocabulary.MOST_UNROLLED):
                if key_of(test := self.test(node.test)) is None:
                    break
                if not self.out.settle(test, ""):
                    return False
                if self.run(body):
                    return True
            raise refusal

    def loop(self, node: Any, body: list[Any], header: Callable[[], str], steps: Value) -> bool:
        """Write a loop again and again, until what it carries has the same types at both ends."""
        out, restore, changed = self.out, self.checkpoint(), assigned([node])
        counter = assigned([node.target]) if isinstance(node, ast.For) else {}
        patterns = {x: y for x, y in self.values.items() if x in changed and x not in counter}
        starts, earlier = dict(patterns), len(out.module.accesses)
        accesses: list[Access] = []
        first = shapes = out.module.shapes.copy()
        for attempt in range(MOST_ROUNDS):
            restore()
            out.module.accesses += accesses  # of the step before
            pins, exploring = dict(self.pins), self.exploring
            self.exploring, out.module.shapes = exploring or not attempt, set()
            self.values |= starts | {"the range": steps}
            variables = self.pin(patterns, start=True)
            del self.values["the range"]
            before = dict(self.values)
            with out.block(header(), is_loop=True):
                self.run(body)
                for name in patterns:
                    if patterns[name] is None and self._only_accumulates(name, node):
                        starts[name] = patterns[name] = 0
                ends = {name: self._next_step(name, old) for name, old in patterns.items()}
                if is_stable := attempt and facts(ends) == facts(patterns):
                    self.hand_over(patterns, variables)
            self.exploring, first = exploring, first if attempt else out.module.shapes
            if is_stable:
                break
            patterns, accesses = ends, out.module.accesses[earlier + len(accesses) :]
        else:
            raise NotConstant("the types of this loop's variables keep changing")
        if {at for at, _ in first - out.module.shapes} & dict(out.module.shapes).keys():
            raise NotConstant(
                "a tile has another shape in this loop's first step than in the rest. Start each "
                "variable with the shape that it has later, from tl.zeros or tl.full"
            )
        out.module.shapes |= shapes
        self._leave(before, pins, patterns, variables)
        for name in changed.keys() - patterns.keys():
            self.values[name] = Lost(
                f"{name} gets its value inside a loop, and in Triton it ends with the loop. "
                "Keep it in another variable, which has a value before the loop"
            )
        return False

    def _next_step(self, name: str, pattern: Value) -> Value:
        try:
            return merged(self.out, pattern, self.values[name], widen=True)
        except NotConstant:
            old, new = map(joining.described, (pattern, self.values[name]))
            return Lost(
                f"{name} is {old} before the loop and {new} after a step, and in Triton it must "
                "keep one type. Start it with that shape and dtype, from tl.zeros or tl.full"
            )

    def _only_accumulates(self, name: str, loop: Any) -> bool:
        """Whether `acc = None` is only there for `acc = tl.dot(a, b, acc)`, and so means zeros."""
        dots = [
            argument
            for x in ast.walk(loop)
            if isinstance(x, ast.Call) and ast.unparse(x.func).split(".")[-1] == "dot"
            for argument in (*x.args[2:], *(y.value for y in x.keywords))
        ]
        reads = [x for x in ast.walk(loop) if _reads(x, name)]
        tests = (x for x in ast.walk(self.node) if isinstance(x, ast.Compare))
        tested = any(_reads(x.left, name) for x in tests)
        return isinstance(self.values[name], Tile) and set(reads) <= set(dots) and not tested


def _reads(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
