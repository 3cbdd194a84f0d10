"""A Hugging Face token classifier as the name tagger."""

from collections.abc import Iterator
from pathlib import Path

from helpers.models import hub

_OUR_WORD = {"PER": "PERSON"}


def is_one(model: str) -> bool:
    """A spaCy package has no slash in its name, and its folder no config.json."""
    folder = Path(model)
    return (folder / "config.json").is_file() if folder.is_dir() else "/" in model


def types(folder: Path) -> list[str]:
    tags = hub.read_json(folder / "config.json").get("id2label", {}).values()
    kinds = {tag.split("-", 1)[-1] for tag in tags} - {"O"}
    return sorted(_OUR_WORD.get(kind, kind) for kind in kinds)


class Tagger:
    # Its files name no language, so the texts' cannot be checked against it.
    lang = "xx"

    def __init__(self, folder: Path) -> None:
        import transformers

        from helpers.models.loading import SAFELY

        model = transformers.AutoModelForTokenClassification.from_pretrained(folder, **SAFELY)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self.pipe_labels = {"ner": types(folder)}
        self.is_uncased = tokenizer.tokenize("Jane Roe") == tokenizer.tokenize("jane roe")
        # So many never make more tokens than it can read.
        self.most_characters = hub.shape(folder).positions - 2
        self._tag = transformers.TokenClassificationPipeline(
            model=model, tokenizer=tokenizer, aggregation_strategy="first"
        )

    def spans(self, text: str) -> Iterator[tuple[str, int, int]]:
        for found in self._tag(text) if text.strip() else []:
            kind = found["entity_group"]
            yield _OUR_WORD.get(kind, kind), found["start"], found["end"]
