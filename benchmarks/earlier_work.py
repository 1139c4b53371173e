"""Fits the weights that choose earlier work for a prompt, and scores each project held out.

DATA is a folder of histories, as earlier_work_replay.py describes them. The labels say, by line
number, whether a piece of work, or the likely files, would help with a prompt. They are
model-labelled.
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
from pathlib import Path

import numpy as np
from earlier_work_replay import Case, Replay, list_first_prompts

import byheart
from byheart.embedding import Model
from byheart.history import relevance
from byheart.history.delivery import HEADING, format_likely_files, format_work
from byheart.history.evidence import Signals
from byheart.history.past import embed_text
from byheart.history.relevance import LEAST_WORTH, WEIGHTS_FILE, Choice, Ratings, WorkWeights
from byheart.history.works import Work
from byheart.search.arrays import Floats
from byheart.settings.loading import read_settings

LABELS = Path(__file__).parent / "data" / "earlier_work_labels.json"
FILE_LABELS = LABELS.with_name("likely_files_labels.json")
COUNTED_FILES = 5
OFF_SUBJECT_WEIGHT = 0.1
OTHER_THRESHOLDS = (0, 0.3, 0.4)

Cases = Mapping[str, list[Case]]
Example = tuple[Signals, Sequence[float], float]
"""Rows of signals, a label for each, and their weight."""
Played = list[tuple[Case, Choice]]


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
    histories = {
        path.name.removesuffix(".jsonl.xz"): path for path in sorted(data.glob("*.jsonl.xz"))
    }
    for name, history in histories.items():
        if again or not (folder / name).exists():
            foreign = [
                (other, prompt)
                for other in histories
                if other != name
                for prompt in list_first_prompts(histories[other])
            ]
            (folder / name).write_bytes(pickle.dumps(Replay(embed, foreign).run(history)))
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
    columns = [np.concatenate([table.columns[name] for table in tables]) for name in names]
    x = np.column_stack([*columns, np.ones(len(y))])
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


def fit_ranking(examples: Iterable[Example], penalty: float) -> dict[str, float]:
    """A softmax over the rows of each example, by Newton's method."""
    tables, labels, weights = zip(*examples, strict=True)
    names, sizes = sorted(tables[0].columns), list(map(len, labels))
    x = np.column_stack([np.concatenate([t.columns[name] for t in tables]) for name in names])
    starts, groups = np.cumsum([0, *sizes[:-1]]), np.repeat(range(len(sizes)), sizes)
    y = np.concatenate(labels)
    totals = np.add.reduceat(y, starts)
    weight = np.array(weights) * np.sqrt(totals)  # a prompt that needs many files counts for more
    w = np.zeros(len(names))
    for _ in range(25):
        odds = np.exp(x @ w)
        p = odds / np.add.reduceat(odds, starts)[groups]
        means = np.add.reduceat(x * p[:, None], starts)
        curvature = (x.T * (weight[groups] * p)) @ x - (means.T * weight) @ means
        slope = x.T @ (weight[groups] * (y / totals[groups] - p)) - penalty * w
        step = np.linalg.solve(curvature + penalty * np.eye(len(w)), slope)
        w += step / max(1, (x @ step).std())  # a long step would overshoot
        if np.abs(step).max() < 1e-2:
            break
    return dict(zip(names, w.round(3).tolist(), strict=True))


def label_file(case: Case, path: str) -> float:
    return (
        1.0 if path in case.edited else 0.3 if path in case.opened else 0.15 * (path in case.used)
    )


def label_files(case: Case, paths: Iterable[str]) -> float:
    """Mostly whether the session opened any, and for the rest whether this turn edited any."""
    named = set(paths)
    return (2 * bool(named & case.used) + bool(named & case.edited)) / 3


def fit_models(cases: Cases) -> WorkWeights:
    """Each project weighs as the root of its size."""
    weighted = [
        (name, case, (300 / len(project)) ** 0.5)
        for name, project in cases.items()
        for case in project
    ]
    files = fit_ranking(
        (
            (table, [label_file(case, path) for path in table.keys], weight)
            for _, case, weight in weighted
            if case.opened.intersection((table := case.evidence.files).keys)
        ),
        penalty=5,
    )
    labels, examples = json.loads(LABELS.read_bytes()), list[Example]()
    for name, case, _ in weighted:
        if judged := labels.get(name, {}).get(str(case.place)):
            table = relevance.complete_table(
                case.evidence, relevance.rank_files(case.evidence, files)
            )
            rows = [row for row, id in enumerate(table.keys) if id in judged]
            ids = [table.keys[row] for row in rows]
            chosen = Signals(ids, {key: column[rows] for key, column in table.columns.items()})
            examples.append((chosen, [judged[id] for id in ids], 1))
    weights = WorkWeights(files, regress(examples, 0.4, "meaning"), regress(examples, 0.4), {}, {})

    labels, uses, helps = json.loads(FILE_LABELS.read_bytes()), list[Example](), list[Example]()
    for name, case, weight in weighted:
        rated = relevance.rate(case.evidence, weights)
        if paths := relevance.list_likely_files(rated.shares):
            uses.append((rated.summary, [label_files(case, paths)], weight))
        if (label := labels.get(name, {}).get(str(case.place))) is not None:
            helps.append((rated.summary, [label], 1))
        # Real first prompts are nearly all on a known subject, and teach no silence.
        helps += [
            (relevance.rate(evidence, weights).summary, [0], OFF_SUBJECT_WEIGHT)
            for project, evidence in case.off_subject.items()
            if project in cases
        ]
    return replace(weights, use=regress(uses, 5, "best_work"), help=regress(helps, 2))


def rate(cases: list[Case], weights: WorkWeights) -> list[Ratings]:
    return [relevance.rate(case.evidence, weights) for case in cases]


def play(cases: list[Case], ratings: list[Ratings], least_worth: float) -> Played:
    given: dict[tuple[str, int], tuple[list[Work], set[str]]] = defaultdict(lambda: ([], set()))
    played = []
    for case, rated in zip(cases, ratings, strict=True):
        delivered, suggested = given[case.session, case.compactions]
        choice = Choice({}, 0, [])
        if case.has_subject:
            choice = relevance.choose(case.evidence, rated, delivered, suggested, least_worth)
            delivered += [piece.work for piece in choice.pieces]
            suggested.update(choice.files)
        played.append((case, choice))
    return played


def render(choice: Choice) -> str:
    sources = {path: work.id for path, work in choice.files.items()}
    lines = [format_likely_files(sources)] if sources else []
    lines += [format_work(p.work, p.files, UTC, p.work.outcome) for p in choice.pieces]
    return "\n".join([HEADING, *lines]) if lines else ""


def measure(played: Played) -> dict[str, float]:
    """Only the first files count that a delivery names and the session has not met."""
    named = []
    for case, choice in played:
        paths = dict.fromkeys([*choice.files, *(path for p in choice.pieces for path in p.files)])
        named.append((case, {*[path for path in paths if path not in case.met][:COUNTED_FILES]}))
    figures = {
        "pointed": np.mean([bool(files & case.edited) for case, files in named if case.edited]),
        "used": np.mean([bool(files & case.used) for case, files in named if files] or [0]),
        "deliveries": sum(bool(choice.files or choice.pieces) for _, choice in played),
        "with work quoted": sum(bool(choice.pieces) for _, choice in played),
    }
    return {name: round(float(value), 3) for name, value in figures.items()}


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
    parser.add_argument("--write", action="store_true", help="ship the weights fitted on all")
    parser.add_argument("--held-out", type=Path, help="write HELD_OUT/PROJECT, for PYTHONPATH")
    parser.add_argument("--log", type=Path, help="write the held-out deliveries")
    given = parser.parse_args()
    cases = load_cases(given.data, given.cache, again=given.again)

    ratings, played, off_subject = {}, {}, list[float]()
    for name, project in cases.items():
        weights = fit_models({other: cases[other] for other in cases if other != name})
        ratings[name] = rate(project, weights)
        played[name] = play(project, ratings[name], LEAST_WORTH)
        foreign = (evidence for case in project for evidence in case.off_subject.values())
        off_subject += [relevance.rate(evidence, weights).worth for evidence in foreign]
        print(name, measure(played[name]))
        if given.held_out:
            copy_product(weights, given.held_out / name)
    for least in (LEAST_WORTH, *OTHER_THRESHOLDS):
        pooled = [entry for name in cases for entry in play(cases[name], ratings[name], least)]
        wrong = round(float(np.mean(np.array(off_subject) >= least)), 3)
        print("pooled, from a worth of", least, measure(pooled) | {"off subject": wrong})
    if given.log:
        rows = (
            {"project": name, "place": case.place, "prompt": case.prompt, "arrived": render(choice)}
            for name, entries in played.items()
            for case, choice in entries
            if choice.files or choice.pieces
        )
        given.log.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")
    if given.write:
        save(fit_models(cases), WEIGHTS_FILE)


if __name__ == "__main__":
    main()
