"""A route through an MDP that has no map to draw it on, as a table of its moves."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gridworlds.model import Model
from gridworlds.render.theme import styled
from gridworlds.support.errors import printable
from gridworlds.support.tables import table_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_AT_EACH_END = 6


def route_text(model: Model, outcomes: Sequence[int], loop_start: int | None = None) -> str:
    """A line for each move. The middle of a long route is left out."""
    rows = [("move", "from", "action", "to", "reward", "")]
    for move, outcome in enumerate(outcomes):
        is_near_loop = loop_start is not None and 0 <= move - loop_start < _SHOWN_AT_EACH_END
        if min(move, len(outcomes) - 1 - move) >= _SHOWN_AT_EACH_END and not is_near_loop:
            rows += [("…",) + ("",) * 5] * (rows[-1][0] != "…")
            continue
        prob, ending = model.prob[outcome], model.events[model.event[outcome]].also
        notes = [*[f"probability {prob:.3g}"] * int(prob < 1), *ending]
        if loop_start is not None and move == len(outcomes) - 1:
            notes.append(f"and again from move {loop_start + 1}")
        before, after = model.place(model.state[outcome]), model.place(model.next_state[outcome])
        action, reward = printable(model.actions[model.action[outcome]]), model.reward[outcome]
        rows.append((str(move + 1), before, action, after, f"{reward:z.4g}", ", ".join(notes)))
    return "\n".join(line.rstrip() for line in table_lines(rows, left_aligned=len(rows[0])))


@styled
def draw_route(text: str, title: str | None = None, ax: Any = None) -> "Figure":
    """`route_text` as a picture, under its title."""
    from gridworlds.render.figures import figure_of, literal, panels

    n_lines = f"{title}\n{text}".count("\n") + 1
    width = max(6.4, 0.085 * max(map(len, text.split("\n"))))
    ax = ax or panels(size=(width, 0.4 + 0.22 * n_lines))[1][0]
    ax.set_axis_off()
    ax.set_title(literal(title or ""))
    ax.text(0.5, 0.95, literal(text), family="monospace", size=9, ha="center", va="top", ma="left")
    return figure_of(ax)
