"""Write `<output_dir>/reports/`."""

from dataclasses import dataclass
from pathlib import Path

from experiments import describe, terminal
from experiments.identity import digest
from experiments.report import page, text, vega
from experiments.report.charts import charts_of
from experiments.report.content import Content, content_of, find_baseline
from experiments.report.view import View, views
from experiments.store import Store, read_record, write_record
from simcse_core.errors import InputError
from simcse_core.files import replacing


@dataclass(frozen=True)
class Written:
    content: Content
    images: dict[str, Path]  # PNG files, by the chart's name


def build(store: Store, baseline: str | None = None) -> tuple[Path, list[Written]]:
    """Returns the page, and what it holds."""
    found = views(store)
    if baseline:
        store.write_baselines({} if baseline == "null" else store.baselines() | _choose(found, baseline))
    baselines = store.baselines()
    studies = [(content_of(view, baselines.get(view.path.stem)), charts_of(view)) for view in found]
    with store.lock("reports"):
        folder = _Folder(store.root / "reports")
        written = [_write_study(folder, *study) for study in studies]
        folder.write("index.html", page.render(studies))
        folder.close()
    return folder.path / "index.html", written


def _choose(found: list[View], baseline: str) -> dict[str, str]:
    chosen = {view.path.stem: arm for view in found if (arm := find_baseline(view, baseline))}
    if not chosen:
        options = (f"{view.name} has {', '.join(repr(arm.spec['name']) for arm in view.arms[:12])}" for view in found)
        raise InputError(f"baseline={baseline} does not name one arm. Choose from: {'; '.join(options)}")
    return chosen


class _Folder:
    """Its manifest lets a figure that has not changed stand, and lets our outdated files go while the user's stay."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.before: dict[str, str] = (read_record(path / ".manifest.json") or {}).get("files", {})
        self.files: dict[str, str] = {}

    def write(self, name: str, content: str | bytes, version: str = "") -> None:
        with replacing(self.path / name) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        self.files[name] = version

    def keep(self, name: str, version: str) -> bool:
        if current := self.before.get(name) == version and (self.path / name).exists():
            self.files[name] = version
        return current

    def close(self) -> None:
        for path in self.path.rglob("*"):
            if path.relative_to(self.path).as_posix() in self.before.keys() - self.files.keys():
                path.unlink()
        write_record(self.path / ".manifest.json", {"files": self.files})


def _write_study(folder: _Folder, content: Content, charts: list[vega.Chart]) -> Written:
    name, titles, images = content.view.name, {}, {}
    subtitle = describe.one_line(content.view.study) + content.view.mark
    for chart in charts:
        stem, version = f"figures/{name}-{chart.name}", digest([chart.spec, chart.title, chart.caption, subtitle])
        if not (folder.keep(f"{stem}.png", version) and folder.keep(f"{stem}.pdf", version)):
            for suffix, image in vega.render(chart, subtitle).items():
                folder.write(f"{stem}.{suffix}", image, version)
        titles[f"{stem}.png"], images[chart.name] = chart.title, folder.path / f"{stem}.png"
    owner = content.view.path.stem
    if (former := folder.before.get(f"{name}.md", owner)) != owner:
        terminal.warn(f"reports/{name}.* now shows {owner}, and no longer {former}")
    folder.write(f"{name}.md", text.to_markdown(content, titles), owner)
    folder.write(f"{name}.tex", text.to_latex(content))
    folder.write(f"{name}.csv", text.to_csv(content))
    if content.claims:
        folder.write(f"{name}.claims.csv", text.claims_csv(content))
        folder.write(f"{name}.claims.tex", text.claims_latex(content))
    return Written(content, images)
