"""Shows the values in a failed assertion.

As a test module is loaded, each `assert` is rewritten to note the values of its parts in a local
dictionary. When it fails, that dictionary is still in the traceback's frame.
"""
import ast
import importlib.machinery
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

VALUES = "@values"  # no variable of a test can have this name
POSITION = ("lineno", "col_offset", "end_lineno", "end_col_offset")
NOTED = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.ListComp, ast.SetComp,
         ast.DictComp)
LONGEST_VALUE = 1000


class NoteValues(ast.NodeTransformer):
    """Turns each part of an expression into `VALUES.setdefault(its position, part)`."""

    def visit(self, node):
        if isinstance(node, (ast.Lambda, ast.JoinedStr)):
            return node
        if hasattr(node, "generators"):  # the rest of a comprehension runs many times
            node.generators[0].iter = self.visit(node.generators[0].iter)
        else:
            self.generic_visit(node)
        if not isinstance(node, NOTED) or isinstance(getattr(node, "ctx", None), ast.Store):
            return node
        position = ast.Constant(tuple(getattr(node, field) for field in POSITION))
        note = ast.Attribute(ast.Name(VALUES, ast.Load()), "setdefault", ast.Load())
        return ast.copy_location(ast.Call(note, [position, node], []), node)


class RewriteAsserts(ast.NodeTransformer):
    def visit(self, node):
        return node if isinstance(node, ast.expr) else super().visit(node)

    def visit_Assert(self, node):
        node.test = NoteValues().visit(node.test)
        before = ast.Assign([ast.Name(VALUES, ast.Store())], ast.Dict([], []))
        after = ast.Delete([ast.Name(VALUES, ast.Del())])
        return [ast.fix_missing_locations(ast.copy_location(statement, node))
                for statement in (before, node, after)]


class Loader(importlib.machinery.SourceFileLoader):
    def get_code(self, name):
        tree = RewriteAsserts().visit(ast.parse(self.get_data(self.path), self.path))
        return compile(tree, self.path, "exec", optimize=0)


def rewrite_imports_from(*folders):
    for folder in map(str, folders):
        sys.path_importer_cache[folder] = importlib.machinery.FileFinder(folder, (Loader, [".py"]))


def shortened(text):
    half = LONGEST_VALUE // 2
    return text if len(text) <= LONGEST_VALUE else f"{text[:half]} ... {text[-half:]}"


def print_values(error):
    """Prints the parts of each assertion that the error came through, the outermost part first."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        lines = []
        for position, value in reversed(frame.f_locals.get(VALUES, {}).items()):
            if callable(value) or repr(value).startswith("<"):  # a function, module or the like
                continue
            source = Path(frame.f_code.co_filename).read_text(encoding="utf-8")
            part = ast.get_source_segment(source, SimpleNamespace(**dict(zip(POSITION, position))))
            lines.append(f"  {' '.join(part.split())} = {shortened(repr(value))}")
        for line in dict.fromkeys(lines):
            print(line, file=sys.stderr)
