"""A recipe in words: what was done, and what that leaves open."""

from helpers.settings.config import Recipe

_TRAINED = {
    "all": "Every weight was trained",
    "all_but_embeddings": "Every weight but the embeddings was trained",
    "last_layer": "Only the last layer and the classifier were trained",
    "lora": "Small adapters were trained, and merged in",
    "head": "One linear layer was trained on that frozen sentence encoder",
    "none": "The fine-tuned model got the base's word embeddings back, with no more training",
}
_TEXTS = {
    "scrub": ", on texts whose tagged names were replaced by their type",
    "pseudonyms": ", on texts whose tagged names were replaced by invented ones",
    "deduplicate": ", on one copy of each text",
}
RESTORED = (
    "That ends the attacks on the embeddings, and nothing else: the other layers and the outputs "
    "still hold what training put there. It does not help if the earlier weights are out."
)


def method_of(recipe: Recipe | None) -> str:
    if recipe is None:
        return "It was fine-tuned elsewhere, and is unchanged."
    trained = _TRAINED.get(str(recipe.trainable), "Only some of the weights were trained")
    privately = ", with differential privacy" * recipe.private
    return f"{trained}{_TEXTS.get(str(recipe.remedy), '')}{privately}."


def protections(recipe: Recipe | None) -> str:
    remedy = recipe and recipe.remedy
    if remedy in ("scrub", "pseudonyms"):
        return "Names that the tagger missed stayed in, and so did all else that a text says."
    return RESTORED if remedy == "restore" else ""
