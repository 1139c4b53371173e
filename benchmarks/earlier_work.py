"""Fits the weights that choose earlier work for a prompt, and scores each project held out.

DATA is a folder of histories, as earlier_work_replay.py describes them. The labels say, by line
number, whether a piece of work would help with a prompt. They are model-labelled.
"""

import argparse
import json
import os
import pickle
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import UTC
from functools import cache
from pathlib import Path

import numpy as np
from earlier_work_replay import Case, Replay

import byheart
from byheart.embedding import Model
from byheart.history import relevance
from byheart.history.delivery import HEADING, format_work
from byheart.history.evidence import Signals
from byheart.history.past import embed_text
from byheart.history.relevance import WEIGHTS_FILE, Piece, Rated, WorkWeights
from byheart.history.works import Scores, Work
from byheart.search.arrays import Floats
from byheart.settings.loading import read_settings

LABELS = Path(__file__).parent / "data" / "earlier_work_labels.json"
COUNTED_FILES = 5

Cases = Mapping[str, list[Case]]
Example = tuple[Signals, Sequence[float], float]
"""Rows of signals, a label for each, and their weight."""
Played = list[tuple[Case, list[Piece]]]
Ratings = list[tuple[Scores, list[Rated]]]


def load_cases(data: Path, folder: Path, *, again: bool) -> Cases:
    """Vectors and evidence are kept in the folder, since they take minutes to make."""
    folder.mkdir(parents=True, exist_ok=True)
    model = Model(read_settings(dict(os.environ)).settings)
    kept = folder / f"{model.fingerprint}.vectors"
    vectors: dict[tuple[str, bool], Floats] = (
        pickle.loads(kept.read_bytes()) if kept.exists() else {}
    )

    def embed(text: str, is_query: bool) -> Floats:
        if (text, is_query) not in vectors:
            vectors[text, is_query] = embed_text(model, text or ".", query=is_query)
        return vectors[text, is_query]

    cases = {}
    for history in sorted(data.glob("*.jsonl.xz")):
        name = history.name.removesuffix(".jsonl.xz")
        if again or not (folder / name).exists():
            (folder / name).write_bytes(pickle.dumps(Replay(embed).run(history)))
            kept.write_bytes(pickle.dumps(vectors))
        cases[name] = pickle.loads((folder / name).read_bytes())
    return cases


def regress(examples: Iterable[Example], penalty: float, without: str = "-") -> dict[str, float]:
    """Logistic regression by Newton's method, without the signals whose name holds `without`."""
    tables, labels, weights = zip(
        *(example for example in examples if example[0].keys), strict=True
    )
    names = sorted(name for name in tables[0].columns if without not in name)
    y = np.concatenate(labels).astype(float)
    weight = np.repeat(weights, list(map(len, labels)))
    # Most rows of files are negative, and a third of them says the same.
    step_size = 3 if len(y) > 30_000 else 1
    kept = (y > 0) | (np.arange(len(y)) % step_size == 0)
    columns = [np.concatenate([table.columns[name] for table in tables])[kept] for name in names]
    x = np.column_stack([*columns, np.ones(kept.sum())])
    y, weight = y[kept], (weight * np.where(y > 0, 1, step_size))[kept]
    w, ridge = np.zeros(x.shape[1]), np.diag([penalty] * len(names) + [1e-6])
    w[-1] = np.log((y @ weight) / ((1 - y) @ weight))
    for _ in range(25):
        p = 1 / (1 + np.exp(-(x @ w).clip(-30, 30)))
        curvature = (x.T * (weight * p * (1 - p))) @ x + ridge
        step = np.linalg.solve(curvature, x.T @ (weight * (y - p)) - ridge @ w)
        change = np.abs(x @ step) + 1e-9  # a long step would overshoot
        w += step * min(1, 2 / (change.std() + 1e-9), 6 / change.max())
        if np.abs(step).max() < 1e-2:
            break
    return dict(zip([*names, "bias"], w.round(3).tolist(), strict=True))


def label_file(case: Case, path: str) -> float:
    return 1.0 if path in case.edited else 0.5 if path in case.opened else 0.1 * (path in case.used)


def fit_models(cases: Cases) -> WorkWeights:
    """With no threshold yet. Each project weighs as the root of its size."""
    files = regress(
        (
            (table, [label_file(case, path) for path in table.keys], (300 / len(project)) ** 0.5)
            for project in cases.values()
            for case in project
            for table in [case.evidence.files]
        ),
        penalty=8,
    )
    labels, examples = json.loads(LABELS.read_bytes()), list[Example]()
    for name, project in cases.items():
        for case in project:
            if judged := labels.get(name, {}).get(str(case.place)):
                table = relevance.complete_table(
                    case.evidence, relevance.rate_files(case.evidence, files)
                )
                rows = [row for row, id in enumerate(table.keys) if id in judged]
                ids = [table.keys[row] for row in rows]
                chosen = Signals(ids, {key: column[rows] for key, column in table.columns.items()})
                examples.append((chosen, [judged[id] for id in ids], 1))
    return WorkWeights(files, regress(examples, 0.4, "meaning"), regress(examples, 0.4), 0)


def rate(cases: list[Case], weights: WorkWeights) -> Ratings:
    return [relevance.rate_works(case.evidence, weights) for case in cases]


def play(cases: list[Case], weights: WorkWeights, ratings: Ratings) -> Played:
    delivered: dict[tuple[str, int], list[Work]] = defaultdict(list)
    played = []
    for case, (chances, rated) in zip(cases, ratings, strict=True):
        given, pieces = delivered[case.session, case.compactions], []
        if case.has_subject:
            pieces = relevance.select_pieces(case.evidence, weights, chances, rated, given)
            given += [piece.work for piece in pieces]
        played.append((case, pieces))
    return played


def render(pieces: list[Piece]) -> str:
    lines = [format_work(piece.work, piece.files, UTC, piece.work.outcome) for piece in pieces]
    return "\n".join([HEADING, *lines]) if lines else ""


def measure(played: Played) -> dict[str, float]:
    """Only the first files count that a delivery names and the session has not met."""
    named = []
    for case, pieces in played:
        paths = dict.fromkeys(path for piece in pieces for path in piece.files)
        named.append((case, {*[path for path in paths if path not in case.met][:COUNTED_FILES]}))
    best = [pieces[0].relevance for _, pieces in played if pieces]
    figures = {
        "pointed": np.mean([bool(files & case.edited) for case, files in named if case.edited]),
        "used": np.mean([bool(files & case.used) for case, files in named if files] or [0]),
        "deliveries": len(best),
        "mean relevance": np.mean(best or [0]),
    }
    return {name: round(float(value), 3) for name, value in figures.items()}


def fit_threshold(
    cases: Cases, weights: WorkWeights, ratings: Mapping[str, Ratings], target: float
) -> WorkWeights:
    """The lowest `least_worth` at which named files are used often enough.

    Below 0.5, deliveries read badly whatever their files. Above 0.7, few are left.
    """
    low, high = 0.5, 0.7
    for _ in range(6):
        tried = replace(weights, least_worth=round((low + high) / 2, 3))
        played = [entry for name in cases for entry in play(cases[name], tried, ratings[name])]
        is_enough = measure(played)["used"] >= target
        low, high = (low, tried.least_worth) if is_enough else (tried.least_worth, high)
    return replace(weights, least_worth=high)


def save(weights: WorkWeights, path: Path) -> None:
    path.write_text(json.dumps(asdict(weights), indent=1) + "\n", "utf-8")


def copy_product(weights: WorkWeights, folder: Path) -> None:
    """With this folder as PYTHONPATH, the installed program runs on these weights."""
    source = Path(byheart.__file__).parent
    shutil.copytree(source, folder / "byheart", dirs_exist_ok=True)
    save(weights, folder / "byheart" / WEIGHTS_FILE.relative_to(source))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="a folder for what is derived")
    parser.add_argument("--again", action="store_true", help="replay again, after a change")
    parser.add_argument("--target", type=float, default=0.555, help="`used`, in training")
    parser.add_argument("--write", action="store_true", help="ship the weights fitted on all")
    parser.add_argument("--held-out", type=Path, help="write HELD_OUT/PROJECT, for PYTHONPATH")
    parser.add_argument("--log", type=Path, help="write the held-out deliveries")
    given = parser.parse_args()
    cases = load_cases(given.data, given.cache, again=given.again)

    @cache
    def fit_without(names: frozenset[str]) -> WorkWeights:
        return fit_models({n: c for n, c in cases.items() if n not in names})

    def fit(*left_out: str) -> WorkWeights:
        """The threshold is set on each project as a model that has not seen it rates it."""
        training = {name: project for name, project in cases.items() if name not in left_out}
        ratings = {n: rate(c, fit_without(frozenset([n, *left_out]))) for n, c in training.items()}
        return fit_threshold(training, fit_without(frozenset(left_out)), ratings, given.target)

    played = {}
    for name, project in cases.items():
        weights = fit(name)
        played[name] = play(project, weights, rate(project, weights))
        print(name, measure(played[name]), "least_worth", weights.least_worth)
        if given.held_out:
            copy_product(weights, given.held_out / name)
    print("pooled", measure([entry for entries in played.values() for entry in entries]))
    if given.log:
        rows = (
            {"project": name, "place": case.place, "prompt": case.prompt, "arrived": render(pieces)}
            for name, entries in played.items()
            for case, pieces in entries
            if pieces
        )
        given.log.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")
    if given.write:
        save(fit(), WEIGHTS_FILE)


if __name__ == "__main__":
    main()
