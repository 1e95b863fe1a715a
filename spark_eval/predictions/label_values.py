"""One value of a label or prediction column, read against the classes."""

from spark_eval.predictions.layout import UNSEEN, Layout
from spark_eval.text.labels import folded, is_number, plain_label

UNDECLARED = "not one of the classes"
NO_SLOT = "in no known slot of the scores"
SLOT_OR_CLASS = "either a slot's number or a class"
NO_PREDICTION = "missing"
LABEL_STEPS = {
    NO_SLOT: "Set `classes` to the labels in slot order, or use the label column that StringIndexer made.",
    SLOT_OR_CLASS: "Spell the labels, the predictions and `classes` alike: all as words, or all as numbers.",
    UNDECLARED: "List every class in `classes` (in slot order) or `negative_labels`, and make NULL any label "
    "that means not known. If the scores call these classes by other names, recode the column to those.",
}


def read_label(
    spelling: str | None, role: str, layout: Layout, allowed: set[str | None] | None, *, is_text: bool
) -> tuple[str | None, str | None]:
    """The class, or None if it is not known; and what is wrong with it, if anything."""
    classes, name = layout.classes, spelling if is_text or spelling is None else plain_label(spelling)
    indexes = layout.index_names.get(role)
    if name is not None and indexes is not None and is_number(name):
        if not (name := plain_label(name)).isdigit() or int(name) >= len(indexes):
            return name, UNDECLARED
        name = indexes[int(name)]
    key = classes.key(name)
    if name is None or key is None or (name == UNSEEN and indexes):
        return None, NO_PREDICTION if role == "prediction" else None
    # As a boolean column comes out of a CSV file.
    is_boolean = (
        folded(name) in ("true", "false")
        and layout.has_slot_order
        and any(score.form == "array" for score in layout.scores)
    )
    if classes.assumed and role == "label" and not (is_number(name) or is_boolean):
        return name, NO_SLOT  # Yes and No say nothing of the order of the slots
    if allowed is not None and key not in allowed:
        return name, UNDECLARED
    if layout.has_slot_order and indexes is None and key in ("0", "1") and is_number(name):
        # With the classes Yes and No, in that order, 1 is Yes as a label and No as an index.
        words = [classes.key(word) if not is_number(word) else None for word in classes.declared]
        if key in words and words.index(key) != int(key):
            return name, SLOT_OR_CLASS
    return name, None
