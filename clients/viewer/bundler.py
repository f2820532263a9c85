"""Bundles ES modules into inline scripts, the only kind that runs from a file and on the hosted platform.

A module may use only `import { a, b } from "./path.js";` and `export` before a declaration, without cycles.
"""

import os
import re
from pathlib import Path

IMPORT = re.compile(r"""^import (\{[\w\s,]+\}) from ["']((?:\.|cogmatch/)[^"']+)["'];?$""", re.MULTILINE)
EXPORT = re.compile(r"^export ((?:async )?(?:const|function|class) (\w+))", re.MULTILINE)
UNSUPPORTED = re.compile(r"^(?:import|export)\b.*|</script|<!--", re.MULTILINE | re.IGNORECASE)
PRELUDE = "const modules = (globalThis.cogmatchModules ??= {});\n"


class Bundler:
    """Converts modules to statements that store their exports in a table, which all scripts share."""

    def __init__(self, app_directory: Path) -> None:
        self._app_directory = Path(os.path.normpath(app_directory))
        self._module_ids: dict[Path, str] = {}
        self.statements: dict[Path, str] = {}
        """By module path. Each module follows the modules that it imports."""

    def add_module(self, path: Path, importers: tuple[Path, ...] = ()) -> str:
        """Add `path` and its imports, and return the JavaScript expression for its exports."""
        path = Path(os.path.normpath(path))
        if path in importers:
            raise ValueError(f"{path}: cannot inline an import cycle")
        # An id is a number so that the page does not reveal where a plug-in is installed.
        exports = self._module_ids.setdefault(path, f"modules[{len(self._module_ids)}]")
        if path in self.statements:
            return exports

        def replace_import(statement: re.Match[str]) -> str:
            target = statement[2].removeprefix("cogmatch/")
            directory = path.parent if target == statement[2] else self._app_directory
            bindings = re.sub(r"\s+as\s+", ": ", statement[1])
            return f"const {bindings} = {self.add_module(directory / target, (*importers, path))};"

        source = path.read_text("utf-8-sig")
        names = ", ".join(name for _, name in EXPORT.findall(source))
        body = EXPORT.sub(r"\1", IMPORT.sub(replace_import, source))
        if unsupported := UNSUPPORTED.search(body):
            raise ValueError(f"{path}: cannot inline {unsupported[0]!r}")
        self.statements[path] = f"{exports} = (() => {{\n{body}\nreturn {{ {names} }};\n}})();\n"
        return exports

    def extract_statements(self, directory: Path) -> str:
        """Remove and return the statements of the modules that are under `directory` or outside the app."""
        paths = [
            path
            for path in self.statements
            if path.is_relative_to(os.path.normpath(directory))
            or not path.is_relative_to(self._app_directory)
        ]
        return "".join(self.statements.pop(path) for path in paths)
