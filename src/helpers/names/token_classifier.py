"""A Hugging Face token classifier as the name tagger."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from helpers.models import hub
from helpers.settings.config import Hardware

_OUR_WORD = {"PER": "PERSON"}


def is_named_by(model: str) -> bool:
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

    def __init__(self, folder: Path, device: Any) -> None:
        import transformers

        from helpers.models.hardware import choose_machine
        from helpers.models.loading import SAFELY

        model = transformers.AutoModelForTokenClassification.from_pretrained(folder, **SAFELY)
        self.model = model.to(choose_machine(Hardware(device=device)).device).requires_grad_(False)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, trust_remote_code=False
        )
        self.pipe_labels = {"ner": types(folder)}
        tokenize = self._tokenizer.tokenize
        self.is_uncased = tokenize("Jane Roe") == tokenize("jane roe")
        self._most = hub.shape(folder).positions

    def _words(self, text: str, offset: int = 0) -> Iterator[tuple[str, int, int]]:
        """Each word's first piece's tag, its start and its end. A long text is read in halves."""
        encoded = self._tokenizer(text, return_tensors="pt")
        if encoded.input_ids.shape[1] > self._most:
            middle = text.rfind(" ", len(text) // 4, len(text) // 2) + 1 or len(text) // 2 + 1
            yield from self._words(text[: middle - 1], offset)
            yield from self._words(text[middle - 1 :], offset + middle - 1)
            return
        chosen = self.model(**encoded.to(self.model.device)).logits[0].argmax(1).tolist()
        for word in sorted(set(encoded.word_ids()) - {None}):
            tag = self.model.config.id2label[chosen[encoded.word_to_tokens(word).start]]
            start, end = encoded.word_to_chars(word)
            if text[start:end].strip():
                yield tag, offset + start, offset + end

    def spans(self, text: str) -> list[tuple[str, int, int]]:
        """transformers' pipeline parts words only at spaces for RoBERTa, and so loses `(Jane`."""
        spans: list[tuple[str, int, int]] = []
        is_open = False
        for tag, start, end in self._words(text):
            kind = tag.split("-", 1)[-1]
            kind = _OUR_WORD.get(kind, kind)
            if tag != "O":
                goes_on = is_open and spans[-1][0] == kind and tag[:2] not in ("B-", "S-", "U-")
                spans.append((kind, spans.pop()[1] if goes_on else start, end))
            is_open = tag != "O" and tag[:2] not in ("E-", "L-", "S-", "U-")
        return spans
