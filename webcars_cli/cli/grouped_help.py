"""Help that lists a long command's flags under headings, the everyday ones first."""

from typing import Any

from typer.core import TyperCommand

from ..settings import FOR_FINETUNING, CrawlSettings, ExportSettings, RerankSettings, WebSettings

EVERYDAY = "Everyday options"
_FIRST = ("wanted", "unwanted", "builtin_unwanted", "examples")
_HEADINGS = {
    "Crawling": (*CrawlSettings.__annotations__, *WebSettings.__annotations__),
    "The cut and the export": (*RerankSettings.__annotations__, *ExportSettings.__annotations__),
    "The model": ("backbone", "precision", "method", "group_size", "attention_over", "epochs", "seed"),
    "Fine-tuning": ("preset", "finetune", *FOR_FINETUNING),
}


class GroupedHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in ("Arguments", EVERYDAY, *_HEADINGS)}
        for parameter in sorted(self.get_params(ctx), key=lambda parameter: parameter.name not in _FIRST):
            usual = "Arguments" if parameter.param_type_name == "argument" else EVERYDAY
            if record := parameter.get_help_record(ctx):
                sections[next((h for h, names in _HEADINGS.items() if parameter.name in names), usual)].append(record)
        for heading in filter(sections.get, sections):
            with formatter.section(heading):
                formatter.write_dl(sections[heading])
