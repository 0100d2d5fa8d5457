"""A gallery of the explorers, each drawn by running the call that is printed above it."""

import inspect
from pathlib import Path

import tilelab as tl
from website.labs import picture

INTRODUCTION = """# Explorers

An explorer is a picture with sliders. Here is each one as it opens. To move its sliders, run its
code in a notebook, after `import tilelab as tl`. [Pictures](../docs/pictures.md) explains them.
"""
# What comes before the call, and its arguments. The other explorers need none.
NEEDS = {
    "kernel": (
        "def launch(n, tm, tn):\n"
        '    tl.relu(tl.placeholder((n, 4000), "float16"), tile=(tm, tn))\n\n\n',
        "launch, n=1000, tm=[64, 16, 4], tn=[256, 1024]",
    ),
    "player": (
        "import numpy as np\n\n"
        'with tl.record("step") as trace:\n'
        "    tl.matmul(np.ones((8, 8)), np.ones((8, 8)), tile=(4, 4, 4))\n",
        "trace",
    ),
}


def write(pages: Path) -> None:
    (folder := pages / "explorers").mkdir()
    parts = [INTRODUCTION]
    for name in tl.explore.__all__:
        before, arguments = NEEDS.get(name, ("", ""))
        call, names = f"tl.explore.{name}({arguments})", {"tl": tl}
        exec(before, names)
        explorer = eval(call, names)
        parts += [
            f"## `{name}`",
            inspect.getdoc(getattr(tl.explore, name)).splitlines()[0],
            f"```python\n{before}{call}\n```",
            picture(
                folder / f"{name}.png", explorer._repr_mimebundle_()["image/png"], repr(explorer)
            ),
            "Its controls: " + ", ".join(f"`{control}`" for control in explorer.controls) + ".",
        ]
    (folder / "index.md").write_text("\n\n".join(parts), "utf-8")
