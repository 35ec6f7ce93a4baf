"""Write `<output_dir>/reports/`."""

from dataclasses import dataclass
from pathlib import Path

from experiments import describe
from experiments.identity import digest
from experiments.report import page, text, vega
from experiments.report.charts import charts_of
from experiments.report.content import Content, baseline_claims, content_of
from experiments.report.view import views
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
    claims = [baseline_claims(view, baseline) for view in found]
    if baseline and not any(claims):
        names = dict.fromkeys(arm.spec["name"] for view in found for arm in view.arms if len(view.arms) > 1)
        raise InputError(f"baseline={baseline} does not name one arm. Choose from: {', '.join(list(names)[:30])}")
    studies = [(content_of(view, more), charts_of(view)) for view, more in zip(found, claims, strict=True)]
    with store.lock("reports"):
        folder = _Folder(store.root / "reports")
        written = [_write_study(folder, *study) for study in studies]
        folder.write("index.html", page.render(studies))
        folder.close()
    return folder.path / "index.html", written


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
    subtitle = describe.one_line(content.view.study)
    for chart in charts:
        stem, version = f"figures/{name}-{chart.name}", digest([chart.spec, chart.title, subtitle])
        if not (folder.keep(f"{stem}.png", version) and folder.keep(f"{stem}.pdf", version)):
            for suffix, image in vega.render(chart, subtitle).items():
                folder.write(f"{stem}.{suffix}", image, version)
        titles[f"{stem}.png"], images[chart.name] = chart.title, folder.path / f"{stem}.png"
    folder.write(f"{name}.md", text.to_markdown(content, titles))
    folder.write(f"{name}.tex", text.to_latex(content))
    folder.write(f"{name}.csv", text.to_csv(content))
    if content.claims:
        folder.write(f"{name}.claims.csv", text.claims_csv(content))
    return Written(content, images)
